"""Oja's subspace classifier."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge

from seqgrid.models.protocol import Shape
from seqgrid.models.splice.evidence import EvidenceModel
from seqgrid.models.splice.transforms import KarhunenLoeve, MahalanobisRanking, OrthonormalEncoder


class Subspace(EvidenceModel):
    """Picks the class whose `axes` principal axes hold most of a window's ranked features.

    The evidence is the squared length of the projection of a unit vector, from 0 to 1.

    >>> Subspace().fit(["AAG", "AAT", "CCG", "CCT"], list("xxyy")).predict(["CCA"]).tolist()
    ['y']
    """

    default_grid: ClassVar[Mapping[str, Sequence[Any]]] = {"axes": [1, 2, 3]}

    def __init__(self, axes: Annotated[int, Ge(1)] = 2, features: Annotated[int, Ge(1)] = 100) -> None:
        self.axes = axes
        self.features = features

    def _cost(self, shape: Shape) -> tuple[float, int]:
        rows = int(shape.class_rows.sum())
        seconds = 0.02 + (2e-7 * rows + 2e-8 * shape.scored_rows) * shape.length
        return seconds, int(rows * (32 * shape.length + 32 * self.features))

    def _learn(self, windows: np.ndarray, labels: np.ndarray) -> None:
        encoded = OrthonormalEncoder().transform(windows)
        ranking = MahalanobisRanking(self.features).fit(encoded, labels)
        units = _unit_length(ranking.transform(encoded))
        self.columns_ = ranking.columns_
        self.bases_ = np.zeros((labels.max() + 1, self.axes, len(self.columns_)))
        for label, basis in enumerate(self.bases_):
            found = KarhunenLoeve(self.axes, centre=False).fit(units[labels == label]).axes_.T
            basis[: len(found)] = found

    def _weigh(self, windows: np.ndarray) -> np.ndarray:
        units = _unit_length(OrthonormalEncoder().transform(windows)[:, self.columns_].toarray())
        return (np.einsum("rf,caf->rca", units, self.bases_) ** 2).sum(axis=2)


def _unit_length(indicators: np.ndarray) -> np.ndarray:
    return indicators / np.sqrt(np.maximum(indicators.sum(axis=1, keepdims=True, dtype=np.float64), 1))
