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
    groups = np.unique(sample.groups)
    if len(groups) < 2:
        return 0.0, 1.0
    if sample.hits.sum() in (0, sample.tries.sum()):
        # Resampling sees no spread where all are right or all wrong; the exact binomial bound does.
        bound = 0.025 ** (1 / len(groups))
        return (bound, 1.0) if sample.hits.any() else (0.0, 1 - bound)
    return _middle(_resampled(sample, groups))


def difference_interval(first: Hits, second: Hits) -> tuple[float, float]:
    """For the first accuracy minus the second, with both resampled on the same groups."""
    groups = np.union1d(first.groups, second.groups)
    if len(groups) < 2:
        return -1.0, 1.0
    return _middle(_resampled(first, groups) - _resampled(second, groups))


def _resampled(sample: Hits, groups: np.ndarray) -> np.ndarray:
    hands = min(len(groups), HANDS)
    hand = (np.random.default_rng(0).permutation(len(groups)) % hands)[np.searchsorted(groups, sample.groups)]
    totals = np.stack([np.bincount(hand, column, hands) for column in (sample.hits, sample.tries)], axis=1)
    hits, tries = (_draws(hands) @ totals.astype(np.float32)).T
    return hits / np.maximum(tries, 1)


@lru_cache(maxsize=8)
def _draws(hands: int) -> np.ndarray:
    """(resamples, hands): how often each resample draws each hand."""
    drawn = np.random.default_rng(1).integers(hands, size=(RESAMPLES, hands))
    drawn += hands * np.arange(RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float32)


def _middle(values: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(values, [0.025, 0.975])
    return round(float(low), 6), round(float(high), 6)
