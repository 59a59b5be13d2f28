"""The nearest neighbour by edit distance."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from seqgrid.models.protocol import Shape
from seqgrid.models.site_layout import check_junction, find_junction
from seqgrid.models.splice.evidence import EvidenceModel

_BLOCK_PAIRS = 1 << 21


class EditNearestNeighbour(EvidenceModel):
    """The class of the nearest training window, by edit distance within `reach` letters of the junction.

    A class's evidence is minus its least distance, plus less than one for the neighbours that are as near.

    >>> EditNearestNeighbour().fit(["ACGTAC", "TTGGTT"], ["x", "y"]).predict(["CGTACA"]).tolist()
    ['x']
    """

    default_grid: ClassVar[Mapping[str, Sequence[Any]]] = {"reach": [5, 10, 30]}

    def __init__(
        self, reach: Annotated[int, Ge(1)] = 5, junction: Annotated[int, Ge(0)] | None = None
    ) -> None:
        self.reach = reach
        self.junction = junction

    def check(self, classes: Sequence[str], width: int | None) -> None:
        check_junction(self.junction, width)

    def _cost(self, shape: Shape) -> tuple[float, int]:
        rows, letters = int(shape.class_rows.sum()), min(2 * self.reach, shape.length)
        seconds = 0.02 + rows * (rows + shape.scored_rows) * (3e-9 + 3e-10 * letters * (1 + letters // 64))
        return seconds, int(16 * _BLOCK_PAIRS + 4 * rows * shape.length)

    def _learn(self, windows: np.ndarray, labels: np.ndarray) -> None:
        junction = find_junction(windows, labels) if self.junction is None else self.junction
        self.start_ = max(0, junction - self.reach)
        order = np.argsort(labels, kind="stable")
        self.references_ = windows[order, self.start_ : junction + self.reach]
        self.sizes_ = np.bincount(labels)

    def _weigh(self, windows: np.ndarray) -> np.ndarray:
        stretches = windows[:, self.start_ : self.start_ + self.references_.shape[1]]
        distinct, place = np.unique(_as_bytes(stretches), return_inverse=True)
        evidence = np.empty((len(distinct), len(self.sizes_)))
        for label, members in enumerate(np.split(_as_bytes(self.references_), np.cumsum(self.sizes_)[:-1])):
            references, step = members.tolist(), max(1, _BLOCK_PAIRS // len(members))
            for at in range(0, len(distinct), step):
                queries = distinct[at : at + step].tolist()
                distances = cdist(queries, references, scorer=Levenshtein.distance, dtype=np.int32)
                least = distances.min(axis=1)
                as_near = np.count_nonzero(distances == least[:, None], axis=1)
                evidence[at : at + step, label] = 1 - as_near**-0.5 - least
        return evidence[place]


def _as_bytes(windows: np.ndarray) -> np.ndarray:
    """A string for each row. Codes move up by one, because numpy drops trailing zero bytes."""
    return np.ascontiguousarray(windows + 1).view(f"S{windows.shape[1]}").ravel()
