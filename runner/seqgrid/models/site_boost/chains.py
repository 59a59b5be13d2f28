"""Markov chains over stretches of a window. Their log likelihood ratios are the learned features."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from seqgrid.models.site_boost.word_kernels import count_words, sum_words

_PSEUDOCOUNTS = 100.0  # how strongly a context leans on the next shorter one
_CODING_PSEUDOCOUNTS = 20.0
_CODING_ROUNDS = 6
STOPS = (48, 50, 56)  # TAA, TAG and TGA as words


class Chain(NamedTuple):
    """For each class, the chance of a letter after the k - 1 before it, between `start` and `stop`."""

    start: int
    stop: int
    k: int
    positional: bool = False  # a table for each position, in place of one for the stretch

    def learn(self, words: np.ndarray, members: np.ndarray) -> np.ndarray:
        """(outputs, period, 4^k) log ratios, from (classes, rows) memberships."""
        counts = np.zeros((len(members), self.stop - self.start if self.positional else 1, 4**self.k))
        count_words(words[self.start : self.stop], self.k, members, counts)
        chances = np.full((*counts.shape[:2], 1, 1, 4), 0.25)
        for order in range(self.k):
            seen = counts.reshape(*counts.shape[:2], -1, 4**order, 4).sum(axis=2)
            seen = seen.reshape(*counts.shape[:2], -1, max(1, 4**order // 4), 4)
            shorter = chances.reshape(*counts.shape[:2], 1, -1, 4)
            chances = (seen + _PSEUDOCOUNTS * shorter) / (seen.sum(axis=-1, keepdims=True) + _PSEUDOCOUNTS)
        logs = np.log(chances.reshape(counts.shape))
        return (logs[1:] - logs[:1] if len(logs) == 2 else logs - logsumexp(logs, axis=0)).astype(np.float32)

    def apply(self, words: np.ndarray, tables: np.ndarray) -> np.ndarray:
        return sum_words(words[self.start : self.stop], self.k, tables)


class CodingChain(NamedTuple):
    """How much a stretch, in its best frame, reads like the codons of each class.

    Frames are not labelled, so expectation maximisation finds them, starting from a lack of stop codons.
    """

    start: int
    stop: int

    def learn(self, words: np.ndarray, members: np.ndarray) -> np.ndarray:
        """(classes x 3 frames, 3, 64) log ratios of a periodic chain to a plain one."""
        stretch = words[self.start : self.stop]
        return np.concatenate([_learn_codons(stretch.compress(rows > 0, axis=1)) for rows in members])

    def apply(self, words: np.ndarray, tables: np.ndarray) -> np.ndarray:
        by_frame = sum_words(words[self.start : self.stop], 3, tables)
        return by_frame.reshape(-1, 3, words.shape[1]).max(axis=1)


def _learn_codons(words: np.ndarray) -> np.ndarray:
    rows = words.shape[1]
    counts = np.ones((1, 1, 64))
    count_words(words, 3, np.ones((1, rows)), counts)
    plain = _conditional(counts[0])
    ratios = np.zeros((3, 64))
    ratios[2, STOPS] = -3
    for _ in range(_CODING_ROUNDS):
        # The fourth explanation of a row, with a log ratio of zero, is that it does not code.
        explained = np.vstack([sum_words(words, 3, _in_frames(ratios)), np.zeros(rows)])
        counts = np.zeros((3, 3, 64))
        count_words(words, 3, softmax(explained, axis=0)[:3], counts)
        aligned = sum(np.roll(counts[frame], -frame, axis=0) for frame in range(3))
        ratios = np.log(_conditional(aligned + _CODING_PSEUDOCOUNTS * plain) / plain)
    return _in_frames(ratios)


def _in_frames(ratios: np.ndarray) -> np.ndarray:
    return ratios[(np.arange(3) - np.arange(3)[:, None]) % 3].astype(np.float32)


def _conditional(counts: np.ndarray) -> np.ndarray:
    by_context = counts.reshape(len(counts), -1, 4)
    return (by_context / by_context.sum(axis=2, keepdims=True)).reshape(counts.shape)
