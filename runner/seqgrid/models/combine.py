"""From the scores of fragments to the scores of the sequences they came from."""

from typing import Literal

import numpy as np
from scipy.sparse import csr_array

Rule = Literal["sum", "mean", "vote"]

# One fragment may make a class very unlikely, but may not rule it out for its whole sequence.
LOG_FLOOR = -80.0


class Combiner:
    """Gathers blocks of fragment scores, then gives (sequences, classes) scores under one rule.

    - `sum`: summed log probabilities, with the prior counted once.
    - `mean`: the log of the mean probability.
    - `vote`: the log of the share of fragments that put the class first.

    A sequence with no fragment gets the prior under `sum`, and equal scores otherwise.
    """

    def __init__(self, rule: Rule, sequences: int, log_prior: np.ndarray, tie_order: np.ndarray) -> None:
        self.rule, self.log_prior, self.tie_order = rule, log_prior, tie_order
        self.totals = np.zeros((sequences, len(log_prior)))

    def add(self, log_proba: np.ndarray, source: np.ndarray) -> None:
        """Take (fragments, classes) scores. `source`, the sequence of each, is ascending."""
        if not len(source):
            return
        owners, starts = np.unique(source, return_index=True)
        rows = len(source)
        members = csr_array((np.ones(rows), np.arange(rows), np.append(starts, rows)))
        self.totals[owners] += members @ self._evidence(log_proba)

    def _evidence(self, log_proba: np.ndarray) -> np.ndarray:
        if self.rule == "sum":
            return np.maximum(log_proba, LOG_FLOOR) - self.log_prior
        if self.rule == "mean":
            return np.exp(log_proba)
        first = self.tie_order[log_proba[:, self.tie_order].argmax(axis=1)]
        return first[:, None] == np.arange(log_proba.shape[1])

    def log_proba(self) -> np.ndarray:
        scores = self.totals + self.log_prior if self.rule == "sum" else np.log(self.totals + 1e-30)
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
