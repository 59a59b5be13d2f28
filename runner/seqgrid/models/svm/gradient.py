"""Projected gradient steps for one C, where the transform makes a product with the whole kernel cheap.

Step lengths follow Barzilai and Borwein, by the ABBmin rule of Frassoldati, Zanni and Zanghirati.
"""

import numpy as np

from seqgrid.models.svm import transform
from seqgrid.models.svm.bounds import LANES, clip, extremes, find_bias
from seqgrid.models.svm.gram import lean
from seqgrid.models.svm.simd import fma, full, largest, load, maximum, store, summed, where

MOST_STEPS = 400


def pays(rows: int, crowding: float) -> bool:
    """Whether this beats SMO. It takes about 70 * sqrt(crowding) steps for eight values of C."""
    return crowding < 200 and rows**2 > 8 * transform.COST * max(1, crowding) ** 0.5


@lean
def glide(
    coef: np.ndarray,
    residual: np.ndarray,
    limits: np.ndarray,
    tolerance: float,
    words: transform.Words,
    plan: transform.Transform,
    doubles: np.ndarray,
    singles: np.ndarray,
) -> None:
    """Step until few rows are left to move. `doubles` and `singles` are (2, rows) scratch."""
    change, effect, rows = doubles[0], doubles[1], len(coef)
    zeros = full(0, np.float64, LANES)
    bias, length, switch = 0.0, 0.1, 0.5
    loss = worst = 0.0
    recent = (np.inf, np.inf)
    for _ in range(MOST_STEPS):
        up, down = extremes(coef, residual, limits)
        if largest(up) + largest(down) < tolerance:
            break
        for at in range(0, rows, LANES):
            store(change, at, fma(load(residual, at, LANES) - bias, length, load(coef, at, LANES)))
        shift = find_bias(change, limits, zeros, zeros + 1e-5 * tolerance, True)
        bias += largest(shift) / length
        gain = square = moving = zeros
        for at in range(0, rows, LANES):
            own = clip(load(change, at, LANES) - shift, load(limits, at, LANES)) - load(coef, at, LANES)
            gain, square = fma(own, load(residual, at, LANES) - bias, gain), fma(own, own, square)
            moving = where(maximum(own, 0 - own) > length * tolerance / 2, moving + 1, moving)
            store(change, at, own)
            store(effect, at, zeros)
        if summed(moving) * rows < transform.COST:
            break
        for row in range(rows):
            singles[0, row] = change[row]
        transform.apply(effect, singles[1], words, words, singles[0], plan)
        bend = push = level = moved = zeros
        for at in range(0, rows, LANES):
            own = load(change, at, LANES)
            inside = maximum(own, 0 - own) > 0
            felt = where(inside, load(effect, at, LANES), 0)
            bend, push, level = fma(own, felt, bend), fma(felt, felt, push), level + felt
            moved = where(inside, moved + 1, moved)
        curvature = summed(bend)
        if curvature <= 0 or summed(gain) <= 0:
            break
        # Long steps may raise the loss for a while, but never above its recent mean.
        share = 1.0 if loss + curvature / 2 - summed(gain) < worst else min(1.0, summed(gain) / curvature)
        loss += share * (share * curvature / 2 - summed(gain))
        for at in range(0, rows, LANES):
            store(coef, at, fma(load(change, at, LANES), share, load(coef, at, LANES)))
            store(residual, at, fma(load(effect, at, LANES), -share, load(residual, at, LANES)))
        worst = 0.9 * worst + 0.1 * loss
        long = summed(square) / curvature
        short = curvature / max(summed(push) - summed(level) ** 2 / summed(moved), 1e-300)
        if short < switch * long:
            length, switch = min(short, recent[0], recent[1]), switch * 0.9
        else:
            length, switch = long, switch * 1.1
        length, recent = min(max(length, 1e-6), 1e4), (short, recent[0])
