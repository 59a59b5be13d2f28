"""Counts of words by class and codon position, in spans short enough to lie in one reading frame."""

from dataclasses import dataclass

import numpy as np

from seqgrid.data.sequences import Sequences

SPAN = 500


def first_word(letters: int) -> int:
    """Where words of this length start, in the one numbering of words of every length."""
    return (4**letters - 1) // 3


def words_of(letters: int) -> slice:
    return slice(first_word(letters), first_word(letters + 1))


def other_strand(letters: int) -> np.ndarray:
    """The reverse complement of each word of this length."""
    return np.arange(4**letters).reshape((4,) * letters).T.ravel()[::-1]


@dataclass(frozen=True, eq=False)
class Spans:
    """Stretches of `codes`, each part of the row `owners[span]`. Every row has at least one."""

    codes: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    owners: np.ndarray

    @classmethod
    def of(cls, rows: Sequences) -> "Spans":
        lengths = rows.lengths
        if lengths.max(initial=0) <= SPAN:
            return cls(rows.codes, rows.offsets[:-1], rows.offsets[1:], np.arange(len(rows)))
        # An odd number of equal parts, rounded to the nearest base, falls the same way on both strands.
        parts = -(-lengths // SPAN) | 1
        owners = np.repeat(np.arange(len(rows)), parts)
        place = np.arange(len(owners)) - (np.cumsum(parts) - parts)[owners]
        starts = rows.offsets[owners] + (2 * place * lengths[owners] + parts[owners]) // (2 * parts[owners])
        return cls(rows.codes, starts, np.append(starts[1:], rows.offsets[-1]), owners)

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, which: np.ndarray | slice) -> "Spans":
        return Spans(self.codes, self.starts[which], self.stops[which], self.owners[which])

    def count(
        self, frames: np.ndarray, slots: np.ndarray, shape: tuple[int, int], letters: int
    ) -> np.ndarray:
        """(slots, period, words) counts of words up to `letters` long, by the phase of their last base.

        Odd frames are read on the other strand. No word holds an ambiguous base.
        """
        from seqgrid.models.markov.kernels import count_words

        counts = np.zeros((*shape, first_word(letters + 1)), np.uint32)
        count_words(self.codes, self.starts, self.stops, frames, slots.astype(np.int64), letters, counts)
        for length in range(letters, 1, -1):
            longer = counts[..., words_of(length)].reshape(*shape, 4, 4 ** (length - 1))
            counts[..., words_of(length - 1)] += longer.sum(axis=2, dtype=np.uint32)
        return counts
