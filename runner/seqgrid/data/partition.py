"""A finished split, and what it means for the rows and sequences of a data set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seqgrid.data.fragments import Cut
from seqgrid.data.splits import FIT, TEST, VALIDATION

SIDES = {"fit": (FIT,), "validation": (VALIDATION,), "train": (FIT, VALIDATION), "test": (TEST,)}


@dataclass(frozen=True, eq=False)
class Partition:
    side: np.ndarray  # FIT, VALIDATION or TEST for each sequence, or under DI for each fragment
    groups: np.ndarray  # (sequences,)
    source: np.ndarray  # (rows,) the sequence that each row comes from
    by_fragment: bool
    given: int = 0  # this many sequences, the last ones, are a given test set

    @cached_property
    def row_side(self) -> np.ndarray:
        return self.side if self.by_fragment else self.side[self.source]

    def rows(self, subset: str) -> np.ndarray:
        return _on(self.row_side, subset)

    def sequences(self, subset: str) -> np.ndarray:
        """Under DI those with a fragment in the subset; otherwise all on its side, however short."""
        if self.given and subset == "test":
            return np.arange(len(self.groups) - self.given, len(self.groups))
        if self.by_fragment:
            return np.flatnonzero(np.bincount(self.source[self.rows(subset)]))
        return _on(self.side, subset)

    def row_groups(self, rows: np.ndarray) -> np.ndarray:
        """Groups for inner folds, which follow the outer split."""
        return rows if self.by_fragment else self.groups[self.source[rows]]

    def share_related(self, relatives: np.ndarray) -> float:
        """The share of test sequences with one of their `relatives` group, or themselves, in training."""
        tested = relatives[self.sequences("test")]
        return float(np.isin(tested, relatives[self.sequences("train")]).mean()) if len(tested) else 0.0

    def share_overlapping(self, cut: Cut) -> float:
        """The share of test fragments that have letters in common with a training fragment."""
        tested = self.row_side == TEST
        touched = np.zeros(len(tested), bool)
        for shift in range(1, -(-cut.length // cut.step)):
            same_source = self.source[shift:] == self.source[:-shift]
            touched[shift:] |= same_source & ~tested[:-shift]
            touched[:-shift] |= same_source & ~tested[shift:]
        return float(touched[tested].mean()) if tested.any() else 0.0


def _on(side: np.ndarray, subset: str) -> np.ndarray:
    first, last = SIDES[subset][0], SIDES[subset][-1]
    return np.flatnonzero((side >= first) & (side <= last))
