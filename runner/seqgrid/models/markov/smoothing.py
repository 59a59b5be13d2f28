"""From counts of words to the probability of a base, given those before it.

Each order starts from the order below. That guess is corrected by counts that are pooled, and so less noisy
than a class's own: over classes, over frames and strands, and over the inner letters of a word. A class's own
counts then have the last word, as far as they outweigh the pseudocounts.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from seqgrid.models.markov.words import other_strand, words_of

# Words this short are common enough in any class to need no pooling within it.
SHORT = 3
POOLED_WEIGHT = 0.4
# The estimated pseudocount suits fitting a class, not telling classes apart. On validation rows, unrelated
# genes did best with twice as much, and versions of one gene (estimates well below `ONE_GENE`) with far less.
CAUTION = 2.0
ONE_GENE = 50.0


def log_odds(counts: np.ndarray, letters: int, smoothing: float | None) -> Iterator[np.ndarray]:
    """For each word length, the (words, period, classes) log odds of its last base against 1 in 4."""
    classes, period, _ = counts.shape
    chances = np.full((1, period, classes), 0.25, np.float32)
    for length in range(1, letters + 1):
        seen = np.ascontiguousarray(counts[..., words_of(length)].T, np.float32)
        chances = _next_order(seen, np.tile(chances, (4, 1, 1)), length, smoothing)
        yield np.log(4 * chances)


def _next_order(seen: np.ndarray, guess: np.ndarray, length: int, smoothing: float | None) -> np.ndarray:
    shape = seen.shape
    seen, guess = (array.reshape(-1, 4, *shape[1:]) for array in (seen, guess))
    contexts = seen.sum(axis=1, keepdims=True)
    weight = smoothing or _pseudocounts(seen, guess, contexts)
    extra = POOLED_WEIGHT * weight
    for view, pool in _pools(length, *shape[1:]):
        expected = pool((guess * contexts).reshape(view))
        guess.reshape(view)[...] *= (pool(seen.reshape(view)) + extra) / (expected + extra)
        guess /= guess.sum(axis=1, keepdims=True)
    seen += weight * guess
    seen /= contexts + weight
    return np.maximum(seen, 1e-6, out=seen).reshape(shape)


def _pools(length: int, period: int, classes: int) -> Iterator[tuple[tuple[int, ...], Callable]]:
    """Shapes in which to view the counts, each with a function that pools them."""
    view = (4**length, period, classes)
    yield view, partial(np.sum, axis=2, keepdims=True)
    if length <= SHORT:
        return

    def over_frames(counts: np.ndarray) -> np.ndarray:
        pooled = counts.sum(axis=1, keepdims=True)
        return pooled + pooled[other_strand(length)]

    yield view, over_frames
    for before in range(length - 2):
        gapped = (4, 4**before, 4, 4 ** (length - 3 - before), 4, period, classes)
        yield gapped, partial(np.sum, axis=(1, 3), keepdims=True)


def _pseudocounts(seen: np.ndarray, guess: np.ndarray, contexts: np.ndarray) -> float:
    """The strength of a Dirichlet prior, from how far counts stray beyond chance (Pearson's chi-squared)."""
    chi_squared = (seen * seen / (guess * contexts.clip(1))).sum(dtype=float) - contexts.sum(dtype=float)
    excess = chi_squared - 3 * np.count_nonzero(contexts)
    spread = excess / max(1.0, 3 * (contexts - 1).clip(0).sum(dtype=float))
    strength = max(0.0, 1 / max(spread, 1e-4) - 1)
    return max(1.0, float(CAUTION * strength * strength / (strength + ONE_GENE)))
