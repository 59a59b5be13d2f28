"""The `markov` estimator."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from annotated_types import Ge, Gt, Le

from seqgrid.data.sequences import Sequences
from seqgrid.models.evidence import log_posterior
from seqgrid.models.markov.chains import Chains
from seqgrid.models.markov.frames import find_frames
from seqgrid.models.markov.words import Spans
from seqgrid.models.protocol import Arrays, Batch, Model, Scores, Shape, Training
from seqgrid.models.sharing import places_by

# Past this, the table of order 6 outgrows a processor's cache, and gains too little to be worth it.
FEW_CLASSES = 64


class Markov(Model):
    """An interpolated Markov chain for each class, summed over both strands and every reading frame.

    `order` is the number of bases that predict the next: by default 6, or 5 for more than 64 classes. A
    `periodic` chain has a table for each codon position, and finds the frames of its training rows itself.
    `smoothing` is the pseudocount that draws each order towards the one below; by default it is estimated
    for each order. No word spans an ambiguous base.

    >>> model = Markov(order=2).fit(["GCCGGCGCGGCC" * 5, "ATTAAATATTTA" * 5], ["high", "low"])
    >>> model.predict(["TTTATATTAA", "CCGCGG"]).tolist()
    ['low', 'high']
    """

    equal_length = False
    both_strands = True
    default_grid: ClassVar[Mapping[str, Sequence[Any]]] = {"periodic": [True, False]}

    order_: int
    table_: np.ndarray

    def __init__(
        self,
        order: Annotated[int, Ge(0), Le(10)] | None = None,
        periodic: bool = True,
        smoothing: Annotated[float, Gt(0)] | None = None,
    ) -> None:
        self.order = order
        self.periodic = periodic
        self.smoothing = smoothing

    @property
    def period(self) -> int:
        return 3 if self.periodic else 1

    @property
    def chains(self) -> Chains:
        return Chains(self.table_, self.order_ + 1, self.period, len(self.classes_))

    def _order_for(self, classes: int) -> int:
        return 5 + (classes <= FEW_CLASSES) if self.order is None else self.order

    @classmethod
    def plan(cls, cells: Sequence[Self], shape: Shape) -> list[Batch]:
        classes, rows = len(shape.class_rows), int(shape.class_rows.sum())
        batches = []
        for period, places in places_by(cell.period for cell in cells).items():
            entries = [classes * period * 4 ** (cells[place]._order_for(classes) + 1) for place in places]
            scoring = len(places) * shape.scored_rows * shape.length * (2e-9 + 1e-10 * classes * period)
            seconds = 3e-8 * rows * shape.length + 5e-8 * sum(entries) + scoring
            batches.append(Batch(tuple(places), seconds, 28 * max(entries) + 7 * sum(entries)))
        return batches

    @classmethod
    def _fit_cells(cls, cells: Sequence[Self], training: Training, pieces: Sequence[Arrays]) -> None:
        spans, classes = Spans.of(training.rows), len(training.classes)
        for cell in cells:
            cell.order_ = cell._order_for(classes)
        for period, places in places_by(cell.period for cell in cells).items():
            frames = find_frames(training.rows, training.labels, period)
            letters = max(cells[place].order_ for place in places) + 1
            counts = spans.count(frames, training.labels[spans.owners], (classes, period), letters)
            for cell in (cells[place] for place in places):
                cell.table_ = Chains.fit(counts, cell.order_ + 1, cell.smoothing).table

    def load_arrays(self, arrays: Arrays) -> Self:
        super().load_arrays(arrays)
        self.table_ = Chains.stored(**vars(self.chains)).table
        return self

    def log_odds(self, rows: Sequences) -> np.ndarray:
        """(rows, classes) nats, against uniform DNA."""
        return self.chains.log_odds(rows)

    def _score(self, rows: Sequences) -> Scores:
        return Scores(log_posterior(self.log_odds(rows), rows.lengths, self.log_prior_))
