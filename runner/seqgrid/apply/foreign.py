"""Which reads get no call: those too short or too ambiguous to score, and those unlike all training DNA."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seqgrid.data.sequences import Sequences

RUN = 10  # unambiguous bases in a row that are worth scoring
PLENTY = 100  # usable bases that are enough, however long the read
VARIED = 16  # different triplets that show a read to be no simple repeat
RANDOM_REJECTED = 0.95
MATCH_MARGIN = 1.5  # unrelated DNA shares more words than random DNA does
REAL_LOST = 0.005
# The share of real reads that it may cost to reject random DNA of any composition, and not only uniform.
SKEW_COST = 0.1
REPEAT_COST = 0.02  # likewise, to reject simple repeats
LENGTHS = np.array([1, 5, 10, 20, 35, 50, 75, 100, 150, 250, 400, 700, 1200, 2500, 5000])


class Content(NamedTuple):
    """What each read's own letters show, whatever the model."""

    usable: np.ndarray  # bases in unambiguous runs
    skew: np.ndarray  # log odds against uniform DNA that its own base frequencies explain
    too_ambiguous: np.ndarray
    repetitive: np.ndarray  # such as poly-G or a microsatellite

    @classmethod
    def of(cls, rows: Sequences) -> "Content":
        from seqgrid.apply.read_kernels import count_bases, count_triplets

        bases, (usable, triplets) = np.empty((4, len(rows)), np.float32), np.empty((2, len(rows)), np.int64)
        count_bases(rows.codes, rows.offsets, RUN, bases, usable)
        count_triplets(rows.codes, rows.offsets, VARIED, triplets)
        a, c, g, t = bases * np.log(4 * bases.clip(1) / bases.sum(axis=0).clip(1))
        # Pairing each base with its complement rounds the same way on both strands.
        skew = (a + t) + (c + g)
        too_ambiguous = usable < np.minimum(rows.lengths / 2, PLENTY)
        return cls(usable, skew, too_ambiguous, triplets < np.minimum(usable // 4, VARIED))

    def take(self, which: np.ndarray | slice) -> "Content":
        return Content(*(measure[which] for measure in self))


class Familiarity(NamedTuple):
    """How much each read resembles the training set."""

    odds: np.ndarray  # log odds against uniform DNA, under the Markov chain that fits it best
    matches: np.ndarray  # evidence a base from long words that it shares with one class, or 0


@dataclass(frozen=True, eq=False)
class ForeignTest:
    """A read is foreign if neither measure of familiarity is over the bar for its length.

    So is a simple repeat, unless the training set is itself repetitive.
    """

    lengths: np.ndarray
    bars: np.ndarray  # for the odds, less `skew_weight` times the skew
    skew_weight: float
    match_bars: np.ndarray
    rejects_repeats: bool

    def rejects(self, familiarity: Familiarity, content: Content) -> np.ndarray:
        def under(measure: np.ndarray, bars: np.ndarray) -> np.ndarray:
            return measure <= np.interp(content.usable, self.lengths, bars)

        unlike = under(familiarity.odds - self.skew_weight * content.skew, self.bars)
        unmatched = under(familiarity.matches, self.match_bars)
        return unlike & unmatched | content.repetitive & self.rejects_repeats

    @classmethod
    def fit(
        cls, familiarity_of: Callable[[Sequences], Familiarity], familiarity: Familiarity, content: Content
    ) -> "ForeignTest":
        """From random reads, and the measures of real held-out ones."""
        random = np.random.default_rng(0)
        plain, strict, match_bars = np.array([_bars(familiarity_of, length, random) for length in LENGTHS]).T
        judged = content.usable >= min(100, content.usable.max())
        varied = bool(content.repetitive[judged].mean() <= REPEAT_COST)
        tests = []
        for bars, weight in ((plain, 0.0), (strict, 1.0)):
            rise = _free_rise(familiarity.odds - weight * content.skew, content.usable)
            tests.append(cls(LENGTHS, np.maximum(bars, rise), weight, match_bars, varied))
        lost = [test.rejects(familiarity, content)[judged].mean() for test in tests]
        # Classes that differ in little but base frequencies would lose most reads to the strict test.
        return tests[int(lost[1] - lost[0] <= SKEW_COST)]


def _bars(
    familiarity_of: Callable[[Sequences], Familiarity], length: int, random: np.random.Generator
) -> tuple[float, float, float]:
    """What random reads seldom pass: the odds of uniform ones, any one's odds less its skew, and matches."""
    count = int(np.clip(600_000 // length, 200, 4000))
    reads = _random_reads(random, np.append(np.full(count, 0.5), np.linspace(0.3, 0.7, count)), length)
    odds, matches = familiarity_of(reads)
    unskewed = (odds - Content.of(reads).skew).reshape(2, count)
    return (
        np.quantile(odds[:count], RANDOM_REJECTED),
        np.quantile(unskewed, RANDOM_REJECTED, axis=1).max(),
        MATCH_MARGIN * np.quantile(matches, 0.99),
    )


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
