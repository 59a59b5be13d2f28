"""From the summed evidence of a sequence's words to the probabilities of classes."""

import numpy as np

# Past about this many bases, more of the same gene adds less than its words suggest.
INDEPENDENT_BASES = 130


def tempered(log_odds: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(rows, classes) evidence, scaled down for long rows."""
    return log_odds * (1 / np.sqrt(1 + lengths / INDEPENDENT_BASES)).astype(np.float32)[:, None]


def log_posterior(log_odds: np.ndarray, lengths: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    scores = tempered(log_odds, lengths)
    scores += log_prior.astype(np.float32)
    return normalised(scores)


def normalised(scores: np.ndarray) -> np.ndarray:
    """Shift each row of `scores`, in place, so that its exponentials sum to 1."""
    scores -= scores.max(axis=1, keepdims=True)
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
    return scores
