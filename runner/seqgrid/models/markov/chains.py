"""One Markov chain for each class, side by side in a table of 16-bit log odds against uniform DNA."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from seqgrid.data.sequences import Sequences
from seqgrid.models.markov.smoothing import log_odds
from seqgrid.models.markov.words import Spans, first_word, other_strand, words_of

UNITS = 256  # to a nat
LARGEST = 4095  # so that the kernel can add eight entries in 16 bits
BLOCK = 1 << 18  # sums held at once, which stay in a core's cache
EXP_UNITS = 1024
LANES = 32


@dataclass(frozen=True, eq=False)
class Chains:
    """`table[word, phase, strand, class]`, flattened to (words, columns) and padded to whole vectors.

    A word of `letters` holds the odds of its last base. A shorter one holds the odds of all its bases: on
    the given strand where it opens a run of unambiguous bases, and in a second set of rows, on the other
    strand where it closes one.
    """

    table: np.ndarray
    letters: int
    period: int
    classes: int

    @classmethod
    def fit(cls, counts: np.ndarray, letters: int, smoothing: float | None = None) -> "Chains":
        """From the (classes, period, words) counts of `Spans.count`, which may go on to longer words."""
        classes, period, _ = counts.shape
        tails = first_word(letters + 1)
        table = np.zeros((tails + first_word(letters), period, 2, classes), np.int16)
        odds = np.zeros((1, period, classes), np.float32)
        for length, last_base in enumerate(log_odds(counts, letters, smoothing), 1):
            whole = length == letters
            odds = last_base if whole else np.repeat(np.roll(odds, 1, axis=1), 4, axis=0) + last_base
            units = np.rint(odds * UNITS).clip(-LARGEST, LARGEST).astype(np.int16)
            table[words_of(length), :, 0] = units
            # Phases run backwards on the other strand, from the word's far end. A closing word is
            # looked up one base after its last.
            phases = (length - whole - np.arange(period)) % period
            table[0 if whole else tails :][words_of(length), :, 1] = units[other_strand(length)][:, phases]
        return cls(aligned(table.reshape(len(table), -1)), letters, period, classes)

    @classmethod
    def stored(cls, table: np.ndarray, letters: Any, period: Any, classes: Any) -> "Chains":
        """From a file. The kernels check no index, so the table must be just what they expect."""
        letters, period, classes = int(letters), int(period), int(classes)
        sane = 1 <= letters <= 15 and period in (1, 3) and classes > 0
        rows, columns = first_word(letters + 1) + first_word(letters) if sane else -1, 2 * period * classes
        if table.dtype != np.int16 or table.shape != (rows, _padded(columns)):
            raise ValueError("a table of Markov chains has the wrong shape")
        return cls(aligned(table), letters, period, classes)

    def frame_sums(self, spans: Spans) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of spans with their (spans, frames, classes) log odds in `UNITS`. Odd frames are turned."""
        from seqgrid.models.markov.kernels import sum_frames

        step = max(1, BLOCK // self.table.shape[1])
        for start in range(0, len(spans), step):
            block = slice(start, start + step)
            part = spans.take(block)
            sums = np.empty((len(part), self.period, 2 * self.classes), np.int32)
            sum_frames(part.codes, part.starts, part.stops, self.table, self.letters, sums)
            yield block, sums.reshape(len(part), -1, self.classes)

    def log_odds(self, rows: Sequences) -> np.ndarray:
        """(rows, classes) nats, with each span's strand and frame unknown."""
        spans = Spans.of(rows)
        totals = np.zeros((len(rows), self.classes), np.int64)
        for block, sums in self.frame_sums(spans):
            add_mixed(sums, spans.owners[block], totals)
        return in_nats(totals)


def _padded(columns: int) -> int:
    return -(-columns // LANES) * LANES


def aligned(table: np.ndarray) -> np.ndarray:
    """A copy whose rows are whole cache lines, so that no vector load straddles two."""
    width = _padded(table.shape[1])
    space = np.zeros(len(table) * width + LANES, np.int16)
    padded = space[-space.ctypes.data // 2 % LANES :][: len(table) * width].reshape(-1, width)
    padded[:, : table.shape[1]] = table
    return padded


def add_mixed(sums: np.ndarray, owners: np.ndarray, totals: np.ndarray) -> None:
    """Add each span's log odds, averaged over its frames, to its row of `totals`."""
    from seqgrid.models.markov.kernels import mix_frames

    mix_frames(sums, owners, *_exp_and_log(sums.shape[1]), totals)


def in_nats(totals: np.ndarray) -> np.ndarray:
    return np.multiply(totals, 1 / UNITS, dtype=np.float32)


@cache
def _exp_and_log(frames: int) -> tuple[np.ndarray, np.ndarray]:
    exp = np.rint(EXP_UNITS * np.exp(-np.arange(8 * UNITS) / UNITS)).astype(np.uint16)
    mean = np.arange(frames * EXP_UNITS + 1).clip(1) / (frames * EXP_UNITS)
    return exp, np.rint(UNITS * np.log(mean)).astype(np.int16)
