"""A least-squares SVM with an RBF kernel: one linear system serves every class, and one kernel every C."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve

BLOCK = 512
# Rows x landmarks squared that a fit may cost: a few seconds. It keeps every row of up to 5,000.
WORK = 1.25e11
FEWEST_LANDMARKS = 1024


def landmark_count(rows: int, wanted: int | None) -> int:
    return min(rows, wanted or max(FEWEST_LANDMARKS, round((WORK / max(rows, 1)) ** 0.5)))


def rbf(points: np.ndarray, landmarks: np.ndarray, gamma: float) -> np.ndarray:
    kernel = points @ (2 * gamma * landmarks.T)
    kernel -= gamma * np.square(points).sum(axis=1, keepdims=True)
    kernel -= gamma * np.square(landmarks).sum(axis=1)
    return np.exp(kernel, out=kernel)


def margins(points: np.ndarray, landmarks: np.ndarray, gamma: float, weights: np.ndarray) -> np.ndarray:
    """(points, classes), before the class shares are added back."""
    starts = range(0, max(len(points), 1), BLOCK)
    return np.concatenate([rbf(points[at : at + BLOCK], landmarks, gamma) @ weights for at in starts])


def solve(
    points: np.ndarray,
    labels: np.ndarray,
    held: np.ndarray,
    landmarks: np.ndarray,
    gamma: float,
    costs: Sequence[float],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each C, the (landmarks, classes) weights, and the margins of `held` rows in a fit without them.

    The targets are class indicators less the class shares. `landmarks` are places in `points`, ascending.
    """
    shares = np.bincount(labels) / len(labels)

    def targets(rows: np.ndarray) -> np.ndarray:
        return (labels[rows, None] == np.arange(len(shares))) - shares

    def normal_equations(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        left, right = np.zeros_like(gram), np.zeros((len(gram), len(shares)))
        for part in np.array_split(rows, len(rows) // (4 * BLOCK) + 1):
            kernel = rbf(points[part], centres, gamma)
            left += kernel.T @ kernel
            right += kernel.T @ targets(part)
        return left, right

    centres, kept = points[landmarks], ~held[landmarks]
    gram = rbf(centres, centres, gamma)
    inner = np.ix_(kept, kept)
    if len(landmarks) == len(points):
        left = inner_left = None
        right = targets(landmarks)
        inner_right = right[kept]
    else:
        left, right = normal_equations(np.flatnonzero(~held))
        inner_left, inner_right = left[inner], right[kept]
        for whole, rest in zip((left, right), normal_equations(np.flatnonzero(held)), strict=True):
            whole += rest
    for cost in costs:
        inner_weights = _weights(gram[inner], inner_left, inner_right, cost)
        yield (
            _weights(gram.copy(), left, right, cost),
            margins(points[held], centres[kept], gamma, inner_weights),
        )


def _weights(gram: np.ndarray, left: np.ndarray | None, right: np.ndarray, cost: float) -> np.ndarray:
    """Solves in place of `gram`. Without normal equations on the `left`, every row is a landmark."""
    if not len(gram):
        return right
    if left is not None:
        gram /= cost
        gram += left
    # Equal landmarks make the normal equations singular.
    gram[np.diag_indices_from(gram)] += 1e-10 * gram.diagonal().max() + (1 / cost if left is None else 0)
    return cho_solve(cho_factor(gram.T, overwrite_a=True, check_finite=False), right, check_finite=False)
