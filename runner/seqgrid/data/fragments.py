"""Cutting sequences into fragments of one length."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqgrid.data.sequences import Sequences


@dataclass(frozen=True)
class Cut:
    """Windows of `length` letters, `step` apart. A shorter tail is dropped."""

    length: int
    step: int

    @classmethod
    def overlapping(cls, length: int, overlap: float) -> "Cut":
        # Rounding first keeps 100 * 0.29 from flooring to 28.
        return cls(length, max(1, length - math.floor(round(length * overlap, 9))))

    def counts(self, lengths: np.ndarray) -> np.ndarray:
        """How many fragments each sequence gives."""
        return np.maximum((lengths - self.length) // self.step + 1, 0)

    def origins(self, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each fragment's source sequence, and its offset in that sequence."""
        counts = self.counts(lengths)
        source = np.repeat(np.arange(len(lengths), dtype=np.int32), counts)
        first = np.cumsum(counts) - counts
        return source, (np.arange(len(source)) - first[source]) * self.step

    def rows(self, sequences: Sequences, source: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """The (fragments, length) matrix of the fragments at these origins."""
        if not len(source):
            return np.empty((0, self.length), np.uint8)
        return sliding_window_view(sequences.codes, self.length)[sequences.offsets[source] + offset]
