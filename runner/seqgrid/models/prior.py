"""The baseline beside every table."""

import numpy as np

from seqgrid.data.sequences import Sequences
from seqgrid.models.protocol import Model, Scores, Shape, Training


class Prior(Model):
    """Ranks classes by their training size, whatever the sequence says."""

    equal_length = False
    both_strands = True

    def _cost(self, shape: Shape) -> tuple[float, int]:
        return 1e-8 * shape.scored_rows * len(shape.class_rows), 0

    def _fit(self, training: Training) -> None:
        """`log_prior_` is all there is to learn."""

    def _score(self, rows: Sequences) -> Scores:
        return Scores(np.tile(self.log_prior_, (len(rows), 1)))
