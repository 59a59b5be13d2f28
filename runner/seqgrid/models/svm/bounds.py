"""The dual's constraints: each coefficient lies between zero and its signed limit, and they sum to zero.

Arrays are read `LANES` numbers at a time. The lanes are separate problems, or if `pooled`, rows of one.
"""

from typing import Any

import numpy as np

from seqgrid.models.svm.gram import inlined, inner
from seqgrid.models.svm.simd import bits, full, load, maximum, minimum, summed, where

LANES = 8
DUST = 1e-12  # of a limit: what rounding leaves of a step to a bound, which is no room


@inlined
def clip(value: Any, limit: Any) -> Any:
    return minimum(maximum(value, minimum(limit, 0)), maximum(limit, 0))


@inner
def find_bias(targets: np.ndarray, limits: np.ndarray, bias: Any, slack: Any, pooled: bool) -> Any:
    """The bias that makes `targets - bias`, clipped, sum to zero, by Newton's method in a bracket."""
    low, high = full(-np.inf, np.float64, LANES), full(np.inf, np.float64, LANES)
    stride = full(0.25, np.float64, LANES)
    for _ in range(200):
        total = free = full(0, np.float64, LANES)
        for at in range(0, len(targets), LANES):
            wanted = load(targets, at, LANES) - bias
            value = clip(wanted, load(limits, at, LANES))
            total, free = total + value, where(maximum(value - wanted, wanted - value) > 0, free, free + 1)
        if pooled:
            total, free = full(summed(total), np.float64, LANES), full(summed(free), np.float64, LANES)
        off = maximum(total, 0 - total) > slack
        if not bits(off):
            break
        low, high = where(total > 0, bias, low), where(total > 0, high, bias)
        newton = bias + minimum(maximum(total / maximum(free, 1e-9), 0 - stride), stride)
        better = where(minimum(newton - low, high - newton) > 0, newton, (low + high) * 0.5)
        bias, stride = where(off, better, bias), stride * 2
    return bias


@inner
def extremes(coef: np.ndarray, residual: np.ndarray, limits: np.ndarray) -> tuple[Any, Any]:
    """The highest residual that can rise, and minus the lowest that can fall. Their sum is the gap."""
    up = down = full(-1e30, np.float64, LANES)
    for at in range(0, len(coef), LANES):
        value, own, limit = load(coef, at, LANES), load(residual, at, LANES), load(limits, at, LANES)
        dust = maximum(limit, 0 - limit) * DUST
        up = maximum(up, where(maximum(limit, 0) - value > dust, own, -1e30))
        down = maximum(down, where(value - minimum(limit, 0) > dust, 0 - own, -1e30))
    return up, down
