"""Which reads get no call: those too short or too ambiguous to score, and those unlike all training DNA."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from seqgrid.data.sequences import Sequences

RUN = 10  # unambiguous bases in a row that are worth scoring
PLENTY = 100  # usable bases that are enough, however long the read
RANDOM_REJECTED = 0.95
REAL_LOST = 0.005
# The share of real reads that it may cost to reject random DNA of any composition, and not only uniform.
SKEW_COST = 0.1
LENGTHS = np.array([1, 5, 10, 20, 35, 50, 75, 100, 150, 250, 400, 700, 1200, 2500, 5000])


@dataclass(frozen=True, eq=False)
class Content:
    usable: np.ndarray  # (rows,) bases in unambiguous runs
    skew: np.ndarray  # (rows,) log odds against uniform DNA that a row's own base frequencies explain
    too_ambiguous: np.ndarray

    @classmethod
    def of(cls, rows: Sequences) -> "Content":
        from seqgrid.apply.read_kernels import count_bases

        bases, usable = np.empty((4, len(rows)), np.float32), np.empty(len(rows), np.int64)
        count_bases(rows.codes, rows.offsets, RUN, bases, usable)
        a, c, g, t = bases * np.log(4 * bases.clip(1) / bases.sum(axis=0).clip(1))
        # Pairing each base with its complement rounds the same way on both strands.
        return cls(usable, (a + t) + (c + g), usable < np.minimum(rows.lengths / 2, PLENTY))


@dataclass(frozen=True, eq=False)
class ForeignTest:
    """A read is foreign if its familiarity, less `skew_weight` times its skew, is under its length's bar."""

    lengths: np.ndarray
    bars: np.ndarray
    skew_weight: float

    def rejects(self, familiarity: np.ndarray, skew: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return familiarity - self.skew_weight * skew <= np.interp(lengths, self.lengths, self.bars)

    @classmethod
    def fit(
        cls,
        familiarity_of: Callable[[Sequences], np.ndarray],
        familiarity: np.ndarray,
        skew: np.ndarray,
        lengths: np.ndarray,
    ) -> "ForeignTest":
        """From random reads, and the measures of real held-out ones."""
        random = np.random.default_rng(0)
        plain, strict = np.empty((2, len(LENGTHS)))
        for place, length in enumerate(LENGTHS):
            count = int(np.clip(600_000 // length, 200, 4000))
            kinds = [
                _random_reads(random, gc, length)
                for gc in (np.full(count, 0.5), np.linspace(0.3, 0.7, count))
            ]
            fits = [familiarity_of(reads) for reads in kinds]
            plain[place] = np.quantile(fits[0], RANDOM_REJECTED)
            strict[place] = max(
                np.quantile(fit - Content.of(reads).skew, RANDOM_REJECTED)
                for fit, reads in zip(fits, kinds, strict=True)
            )
        tests = [
            cls(LENGTHS, np.maximum(bars, _free_rise(familiarity - weight * skew, lengths)), weight)
            for bars, weight in ((plain, 0.0), (strict, 1.0))
        ]
        judged = lengths >= min(100, lengths.max())
        lost = [test.rejects(familiarity, skew, lengths)[judged].mean() for test in tests]
        # Classes that differ in little but base frequencies would lose most of their reads to the strict test.
        return tests[int(lost[1] - lost[0] <= SKEW_COST)]


def _random_reads(random: np.random.Generator, gc: np.ndarray, length: int) -> Sequences:
    strong = random.random((len(gc), length), np.float32) < gc[:, None]
    second = random.integers(2, size=strong.shape, dtype=np.uint8)
    return Sequences.of(np.where(strong, 1 + second, 3 * second))


def _free_rise(margins: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Bars that cost next to no real reads. Long random reads fall far below them, but other DNA may not."""
    nearest = np.abs(np.log(lengths.clip(1))[:, None] - np.log(LENGTHS)).argmin(axis=1)
    seen = np.unique(nearest)
    lows = [np.quantile(margins[nearest == place], REAL_LOST) for place in seen]
    return np.interp(LENGTHS, LENGTHS[seen], lows).clip(max=0)
