"""Many sequences in two flat arrays: what readers produce and models take."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqgrid.data import alphabet
from seqgrid.errors import DataError


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence `i` is `codes[offsets[i]:offsets[i + 1]]`.

    >>> Sequences.of(["ACGT", "GG"]).reverse_complement().strings()
    ['ACGT', 'CC']
    """

    codes: np.ndarray  # (bases,) uint8, contiguous
    offsets: np.ndarray  # (sequences + 1,) int64, from 0

    @classmethod
    def of(cls, rows: Any) -> "Sequences":
        """From strings, or from a (rows, length) matrix of alphabet codes."""
        if isinstance(rows, Sequences):
            return rows
        if isinstance(rows, str):
            raise DataError("Expected a list of sequences, not one string.")
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "iuf":
            return cls._from_matrix(rows)
        return cls._from_strings(rows)

    @classmethod
    def from_lengths(cls, codes: np.ndarray, lengths: np.ndarray) -> "Sequences":
        return cls(codes, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @classmethod
    def _from_matrix(cls, matrix: np.ndarray) -> "Sequences":
        highest = len(alphabet.LETTERS) - 1
        outside = matrix.size and (matrix.min() < 0 or matrix.max() > highest)
        if matrix.ndim != 2 or matrix.dtype.kind == "f" or outside:
            raise DataError(f"Expected strings, or a matrix of integer codes from 0 to {highest}.")
        codes = np.ascontiguousarray(matrix, np.uint8).reshape(-1)
        return cls(codes, np.arange(len(matrix) + 1, dtype=np.int64) * matrix.shape[1])

    @classmethod
    def _from_strings(cls, strings: Iterable[str]) -> "Sequences":
        texts = list(strings)
        try:
            joined = "".join(texts)
        except TypeError:
            odd = next(place for place, text in enumerate(texts) if not isinstance(text, str))
            raise DataError(f"Sequence {odd + 1} is {type(texts[odd]).__name__}, not text.") from None
        rows = cls.from_lengths(alphabet.encode(joined), np.fromiter(map(len, texts), np.int64, len(texts)))
        if rows.codes.max(initial=0) == alphabet.INVALID:
            position = int(rows.codes.argmax())
            raise DataError(
                f"Sequence {rows.owner(position) + 1} holds {joined[position]!r}, which is not DNA."
            )
        return rows.without_gaps()

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        return self.codes[self.offsets[index] : self.offsets[index + 1]]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def width(self) -> int | None:
        """The length that all sequences share, if they do."""
        lengths = self.lengths
        return int(lengths[0]) if len(lengths) and lengths.min() == lengths.max() else None

    def owner(self, position: int) -> int:
        """The sequence that holds `codes[position]`."""
        return int(np.searchsorted(self.offsets, position, side="right")) - 1

    def matrix(self) -> np.ndarray:
        """A (sequences, length) view of the codes."""
        lengths = self.lengths
        width = int(lengths[0]) if len(lengths) else 0
        if (lengths != width).any():
            odd = int(np.argmax(lengths != width))
            raise DataError(f"Sequence {odd + 1} has {lengths[odd]} letters, but the first has {width}.")
        return self.codes.reshape(len(self), width)

    def block(self, start: int, stop: int) -> "Sequences":
        """Sequences `start` to `stop`, without copying their codes."""
        offsets = self.offsets[start : stop + 1]
        return Sequences(self.codes[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, indices: np.ndarray) -> "Sequences":
        """A copy of the sequences at `indices` (integers, or a mask)."""
        if self.width:
            return Sequences.of(self.matrix()[indices])
        starts, stops = self.offsets[:-1][indices], self.offsets[1:][indices]
        parts = [self.codes[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]
        return Sequences.from_lengths(np.concatenate([self.codes[:0], *parts]), stops - starts)

    def without_gaps(self) -> "Sequences":
        if self.codes.max(initial=0) < alphabet.GAP:
            return self
        kept = self.codes != alphabet.GAP
        return Sequences(
            self.codes[kept], self.offsets - np.searchsorted(np.flatnonzero(~kept), self.offsets)
        )

    def reverse_complement(self) -> "Sequences":
        """Each sequence's other strand, in the same order."""
        flipped = Sequences(alphabet.COMPLEMENT[self.codes[::-1]], self.offsets[-1] - self.offsets[::-1])
        return flipped.take(np.arange(len(self))[::-1])

    def strings(self) -> list[str]:
        text, offsets = alphabet.decode(self.codes), self.offsets.tolist()
        return [text[offsets[index] : offsets[index + 1]] for index in range(len(self))]
