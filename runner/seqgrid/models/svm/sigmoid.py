"""From a pair's margins to its probabilities: Platt's sigmoid, with a slope that is always positive."""

import math

import numpy as np

from seqgrid.models.svm.gram import lean
from seqgrid.models.svm.powers import exp2
from seqgrid.models.svm.simd import full, load, maximum, minimum, store

WIDTH = 16

# Slopes are in log odds for each gap between the two classes' mean training margins.
SLOPE_SPREAD = 50.0  # of a normal prior, so that differences within the solver's tolerance decide nothing
MEMORISED = 4.0  # the slope, beyond the prior log odds, where held-out rows say nothing against it


def fit_sigmoids(
    margins: np.ndarray,
    positive: np.ndarray,
    copies: np.ndarray,
    sizes: tuple[float, float],
    gaps: np.ndarray,
) -> np.ndarray:
    """(2, models): `slope * margin + offset` is the log odds of the positive class.

    `margins` is (models, rows), for rows that the models did not see, measured from a typical row's.
    `positive` and `copies` give each row's class and weight. `sizes` are the positive and negative
    classes' training rows, whose ratio the sigmoids keep, and `gaps` are the models' units of slope.
    """
    prior = math.log(sizes[0] / sizes[1])
    gaps = np.maximum(gaps, 1e-6)
    seen = copies[positive].sum(), copies[~positive].sum()
    if not min(seen):
        return np.array([(abs(prior) + MEMORISED) / gaps, np.full(len(gaps), prior)])
    # Platt's targets allow for one row of the other class.
    count = len(copies)
    rows = np.zeros((3, -(-count // WIDTH) * WIDTH), np.float32)
    scale = sum(seen) / sum(sizes)
    rows[1, :count] = copies * np.where(positive, sizes[0] / seen[0], sizes[1] / seen[1]) * scale
    rows[2, :count] = np.where(positive, (sizes[0] + 1) / (sizes[0] + 2), 1 / (sizes[1] + 2))
    fitted, scratch = np.empty((2, len(gaps))), np.empty((5, WIDTH), np.float32)
    for model, gap in enumerate(gaps):
        rows[0, :count] = margins[model] / gap
        slope, offset = _newton(rows, prior, scratch)
        fitted[:, model] = slope / gap, offset
    return fitted


@lean
def _derivatives(
    rows: np.ndarray, slope: float, offset: float, sums: np.ndarray
) -> tuple[float, float, float, float, float]:
    """The log posterior's gradient in (slope, offset), and its curvature in slope, in both and in offset."""
    count = rows.shape[1]
    a = b = aa = ab = bb = full(0, np.float32, WIDTH)
    for start in range(0, count, WIDTH):
        margin, weight = load(rows, start, WIDTH), load(rows, count + start, WIDTH)
        odds = exp2(minimum(maximum(margin * slope + offset, -30), 30), -math.log2(math.e), 0)
        p = 1 / (1 + odds)
        error, variance = weight * (load(rows, 2 * count + start, WIDTH) - p), weight * p * p * odds
        a, b = a + error * margin, b + error
        aa, ab, bb = aa + variance * margin * margin, ab + variance * margin, bb + variance
    store(sums, 0, a)
    store(sums, WIDTH, b)
    store(sums, 2 * WIDTH, aa)
    store(sums, 3 * WIDTH, ab)
    store(sums, 4 * WIDTH, bb)
    s, o, ss, so, oo = -slope / SLOPE_SPREAD**2, 0.0, 1 / SLOPE_SPREAD**2, 0.0, 1e-9
    for lane in range(WIDTH):
        s, o = s + sums[0, lane], o + sums[1, lane]
        ss, so, oo = ss + sums[2, lane], so + sums[3, lane], oo + sums[4, lane]
    return s, o, ss, so, oo


@lean
def _newton(rows: np.ndarray, prior: float, scratch: np.ndarray) -> tuple[float, float]:
    """The best slope and offset for (margins, weights, targets)."""
    slope, offset = 0.0, prior
    s, o, ss, so, oo = _derivatives(rows, slope, offset, scratch)
    # A slope of one standard error fits the held-out rows as well as none, and keeps the order of margins.
    least = min(abs(prior) + MEMORISED, max(ss - so * so / oo, 1e-9) ** -0.5)
    for iteration in range(100):
        to_slope = max((s - so * o / oo) / max(ss - so * so / oo, 1e-9), least - slope)
        to_offset = (o - so * to_slope) / oo
        promise = s * to_slope + o * to_offset
        for _ in range(30):
            s, o, ss, so, oo = _derivatives(rows, slope + to_slope, offset + to_offset, scratch)
            if s * to_slope + o * to_offset > -0.5 * abs(promise) - 1e-6 or not iteration:
                break
            to_slope, to_offset, promise = to_slope / 2, to_offset / 2, promise / 2
        slope, offset = slope + to_slope, offset + to_offset
        if iteration and abs(promise) < 1e-5:
            break
    return slope, offset
