"""95% bootstrap intervals that resample groups of sequences, never fragments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from seqgrid.store.folder import RunFolder
from seqgrid.store.records import read_arrays

RESAMPLES = 2000
# More groups than this are dealt at random into this many hands, which are as independent as they were.
HANDS = 500
FEW_GROUPS = 100


@dataclass(frozen=True, eq=False)
class Hits:
    """Top-1 hits out of tries for each test sequence of each repeat.

    A sequence tested in several repeats is in one group, so repeats do not pass for new data.
    """

    groups: np.ndarray
    hits: np.ndarray
    tries: np.ndarray

    @classmethod
    def read(cls, folder: RunFolder, keys: Sequence[str], subset: str, tally: str) -> "Hits":
        parts = []
        for key in keys:
            stored = read_arrays(folder.record("results", key))
            if tally == "rows":
                hits, tries = stored[f"{subset}.hits"], stored[f"{subset}.rows"]
            else:
                hits = stored[f"{subset}.rank.{tally}"] == 0
                tries = np.ones(len(hits))
            parts.append(np.stack([stored[f"{subset}.group"], hits, tries]).astype(np.int64))
        return cls(*np.concatenate(parts, axis=1))


def accuracy_interval(sample: Hits) -> tuple[float, float]:
    groups = np.unique(sample.groups[sample.tries > 0])
    if len(groups) < 2:
        return 0.0, 1.0
    accuracies = _resampled(sample, groups)
    if np.ptp(accuracies) < 1e-6:
        return _binomial_interval(sample.hits.sum() / sample.tries.sum(), len(groups))
    return _middle(accuracies, _effective_groups(sample), least=0)


def difference_interval(first: Hits, second: Hits) -> tuple[float, float]:
    """For the first accuracy minus the second, with both resampled on the same groups."""
    groups = np.union1d(first.groups[first.tries > 0], second.groups[second.tries > 0])
    if len(groups) < 2:
        return -1.0, 1.0
    differences = _resampled(first, groups) - _resampled(second, groups)
    if np.ptp(differences) < 1e-6:
        # Another group may yet differ, as often as a count of none allows.
        doubt, seen = _binomial_interval(0, len(groups))[1], float(differences[0])
        return round(seen - doubt * (1 + seen), 6), round(seen + doubt * (1 - seen), 6)
    return _middle(differences, min(map(_effective_groups, (first, second))), least=-1)


def _binomial_interval(share: float, count: int) -> tuple[float, float]:
    """Clopper and Pearson's, for groups that all score alike, in which resampling sees no spread."""
    from scipy.special import betaincinv

    right, wrong = share * count, (1 - share) * count
    low = betaincinv(right, wrong + 1, 0.025) if right else 0
    high = betaincinv(right + 1, wrong, 0.975) if wrong else 1
    return round(float(low), 6), round(float(high), 6)


def _effective_groups(sample: Hits) -> float:
    """As many groups of one size as would say as much."""
    sizes = np.bincount(sample.groups, sample.tries)
    return max(2.0, sizes.sum() ** 2 / max(1, sizes @ sizes))


def _resampled(sample: Hits, groups: np.ndarray) -> np.ndarray:
    hands = min(len(groups), HANDS)
    place = np.searchsorted(groups, sample.groups).clip(
        max=len(groups) - 1
    )  # any will do where there is no try
    hand = (np.random.default_rng(0).permutation(len(groups)) % hands)[place]
    totals = np.stack([np.bincount(hand, column, hands) for column in (sample.hits, sample.tries)], axis=1)
    hits, tries = (_draws(hands) @ totals.astype(np.float32)).T
    return hits / np.maximum(tries, 1)


@lru_cache(maxsize=8)
def _draws(hands: int) -> np.ndarray:
    """(resamples, hands): how often each resample draws each hand."""
    drawn = np.random.default_rng(1).integers(hands, size=(RESAMPLES, hands))
    drawn += hands * np.arange(RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float32)


def _middle(values: np.ndarray, groups: float, least: float) -> tuple[float, float]:
    ends = np.quantile(values, [0.025, 0.975])
    if groups < FEW_GROUPS:
        from scipy.special import stdtrit

        # A few groups understate their own spread, so the interval is widened to Student's.
        width = 2 * stdtrit(groups - 1, 0.975) * values.std() * np.sqrt(groups / (groups - 1))
        ends = values.mean() + (ends - values.mean()) * max(1, width / max(np.ptp(ends), 1e-9))
    low, high = ends.clip(least, 1).tolist()
    return round(low, 6), round(high, 6)
