"""From a model's scores to the chance that a call is right, by read length.

A class `gap` below the best weighs `(1 + slope * gap / tail) ** -tail`. That is a softmax with a temperature
when `tail` is large; a small one allows for the gene that looks, by a wide margin, like another species'.
The weights share `ceiling`, and the rest is left for classes that training never saw.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

KNOTS = 12
FARTHEST = 1e10  # bases
FAR_GROWTH = 0.5  # the power of length with which tempered evidence grows in the end
RIDGE = 0.1


@dataclass(frozen=True, eq=False)
class Confidence:
    lengths: np.ndarray  # (knots,)
    curves: np.ndarray  # (3, knots) log slope, log tail and logit ceiling, linear in log length between knots

    def of(self, scores: np.ndarray, best: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The chances of the (rows, top) classes `best`, given the (rows, classes) scores."""
        distinct, place = np.unique(lengths, return_inverse=True)
        at = np.array(
            [np.interp(np.log(distinct.clip(1)), np.log(self.lengths), curve) for curve in self.curves]
        )
        rate, tail, ceiling = (value.astype(np.float32)[place, None] for value in _parameters(at))
        weights = np.take_along_axis(scores, best[:, :1], axis=1) - scores
        weights *= rate
        weights += 1
        np.log(weights, out=weights)
        weights *= -tail
        np.exp(weights, out=weights)
        return np.take_along_axis(weights, best, axis=1) * (ceiling / weights.sum(axis=1, keepdims=True))

    @classmethod
    def fit(cls, gaps: np.ndarray, right: np.ndarray, lengths: np.ndarray, sequences: int) -> "Confidence":
        """Make likeliest which held-out calls were `right`. `gaps` is (reads, classes), infinite for none."""
        from scipy.optimize import minimize

        known, gaps = np.isfinite(gaps), np.where(np.isfinite(gaps), gaps, 0).astype(np.float32)
        knots = np.unique(np.geomspace(max(1, lengths.min()), max(1, lengths.max()), KNOTS).round())
        powers, knot_powers = _powers(lengths, knots), _powers(knots, knots)
        # A handful of sequences, all called right, does not show that every call will be.
        target = (right * sequences + 1) / (sequences + 2)
        start = np.zeros((3, len(powers)))
        typical_gap = np.median(np.partition(np.where(known, gaps, np.inf), 1, axis=1)[:, 1])
        start[:, 0] = -np.log(max(1.0, typical_gap / 2)), 1.5, 4

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = flat.reshape(start.shape)
            rate, tail, ceiling = _parameters(coefficients @ powers)
            stretched = 1 + gaps * rate.astype(np.float32)[:, None]
            logs = np.log(stretched)
            weights = np.exp(logs * -tail.astype(np.float32)[:, None]) * known
            total = weights.sum(axis=1)
            chance = ceiling / total
            # How the log of that chance moves with each curve.
            by_slope = tail * (1 - (weights / stretched).sum(axis=1) / total)
            by_tail = tail * (weights * logs).sum(axis=1) / total - by_slope
            gradient = (
                np.array([by_slope, by_tail, 1 - ceiling]) * (chance - target) / (1 - chance)
            ) @ powers.T
            fit = target @ np.log(chance) + (1 - target) @ np.log1p(-chance)
            away = coefficients - start
            return (RIDGE * (away**2).sum() - fit) / len(gaps), (gradient + 2 * RIDGE * away).ravel() / len(
                gaps
            )

        bounds = [(value - 6, value + 6) for value in start.ravel()]
        found = minimize(loss, start.ravel(), jac=True, bounds=bounds, options={"maxiter": 100, "ftol": 1e-7})
        return cls._extended(knots, found.x.reshape(start.shape) @ knot_powers, gaps.mean(axis=1), lengths)

    @classmethod
    def _extended(
        cls, knots: np.ndarray, curves: np.ndarray, mean_gaps: np.ndarray, lengths: np.ndarray
    ) -> "Confidence":
        """Gaps go on growing past the longest read seen. The slope falls, so length alone adds little."""
        last = curves[:, -1].copy()
        if len(knots) > 1:
            fall = (curves[0, -1] - curves[0, 0]) / np.log(knots[-1] / knots[0])
            growth = np.polyfit(np.log(lengths.clip(1)), np.log(mean_gaps + 1e-6), 1)[0]
            last[0] += np.clip(fall, -1, -np.clip(growth, 0, FAR_GROWTH)) * np.log(FARTHEST / knots[-1])
        return cls(np.append(knots, FARTHEST), np.column_stack([curves, last]))


def _parameters(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Slope over tail, tail, and ceiling."""
    return np.exp(curves[0] - curves[1]), np.exp(curves[1]), expit(curves[2])


def _powers(lengths: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """1, x and x squared, where x runs from -1 to 1 in log length."""
    x = np.interp(np.log(lengths.clip(1)), np.log(knots[[0, -1]]), [-1, 1]) * (len(knots) > 1)
    return np.array([np.ones_like(x), x, x * x])
