"""Classifiers whose own measure (a margin, a distance) becomes a probability through one positive factor.

One factor keeps both the order of a row's classes and the order of rows by confidence.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_softmax
from sklearn.base import clone

from seqgrid.data.sequences import Sequences
from seqgrid.models.held_out import cross_fit
from seqgrid.models.protocol import Model, Scores, Training

FOLDS = 3
_BLOCK_LETTERS = 1 << 21


class EvidenceModel(Model):
    """Subclasses write `_learn` and `_weigh`."""

    sharpness_: float

    def evidence(self, windows: np.ndarray) -> np.ndarray:
        """The model's own (rows, classes) measure for a (rows, letters) matrix of codes."""
        step = max(1, _BLOCK_LETTERS // max(1, windows.shape[1]))
        return np.concatenate([self._weigh(windows[at : at + step]) for at in range(0, len(windows), step)])

    @property
    def held_out(self) -> np.ndarray:
        """Each training row's evidence from a fit that did not see its group. It is not exported."""
        return self._held_out

    def _fit(self, training: Training) -> None:
        windows, labels = training.rows.matrix(), training.labels

        def weigh_unseen(learning: np.ndarray, held: np.ndarray) -> np.ndarray:
            inner = clone(self)
            inner._learn(windows[learning], labels[learning])
            return inner.evidence(windows[held])

        self._held_out = cross_fit(training, FOLDS, weigh_unseen)
        self.sharpness_ = fit_sharpness(self._held_out, labels)
        self._learn(windows, labels)

    def _score(self, rows: Sequences) -> Scores:
        return Scores(log_softmax(self.sharpness_ * self.evidence(rows.matrix()), axis=1))

    def _learn(self, windows: np.ndarray, labels: np.ndarray) -> None:
        raise NotImplementedError

    def _weigh(self, windows: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def fit_sharpness(evidence: np.ndarray, labels: np.ndarray) -> float:
    """The positive factor under which softmax(factor x evidence) fits `labels` best."""
    below_best = (evidence - evidence.max(axis=1, keepdims=True)).T.copy()
    if not below_best.any():
        return 1.0
    # As in Platt's method, one row's worth of doubt keeps the factor finite when no row is wrong.
    doubt = 1 / (len(labels) + 1)
    wanted = (1 - doubt) * below_best[labels, np.arange(len(labels))].mean() + doubt * below_best.mean()

    def slope(log_factor: float) -> float:
        weights = np.exp(np.exp(log_factor) * below_best)
        return float(((weights * below_best).sum(axis=0) / weights.sum(axis=0)).mean() - wanted)

    low, high = np.log(np.array([1e-2, 1e3]) / -below_best.mean())
    if slope(low) >= 0 or slope(high) <= 0:
        return float(np.exp(low if slope(low) >= 0 else high))
    return float(np.exp(brentq(slope, low, high, xtol=1e-3)))


def confidence(evidence: np.ndarray) -> np.ndarray:
    """The gap between each row's two highest values."""
    ranked = np.sort(evidence, axis=1)
    return ranked[:, -1] - ranked[:, -2]
