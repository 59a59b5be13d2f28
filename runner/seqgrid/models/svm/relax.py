"""Solving where the kernel is nearly the identity: near neighbours only, and eight values of C at once.

Each round finds the bias at which the rows' own best steps would sum to zero, then takes those steps.
Each C has a lane of its own in the vectors.
"""

from typing import NamedTuple

import numpy as np

from seqgrid.models.svm.bounds import LANES, clip, extremes, find_bias
from seqgrid.models.svm.gram import lean
from seqgrid.models.svm.simd import bits, fma, full, item, load, maximum, store

MOST_ROUNDS = 24


class Near(NamedTuple):
    """Pairs of rows within `reach` of each other, as compressed sparse rows with the nearest first."""

    reach: int
    starts: np.ndarray
    columns: np.ndarray
    distances: np.ndarray

    @classmethod
    def of(cls, found: np.ndarray, rows: int, reach: int) -> "Near":
        """From a triangle listed by `find_near`."""
        hits = 2 * len(found)
        near = cls(reach, np.zeros(rows + 2, np.int64), np.empty(hits, np.uint32), np.empty(hits, np.uint8))
        _link(near, found, np.argsort(found[:, 2].astype(np.uint8), kind="stable"))
        return near


@lean
def _link(near: Near, found: np.ndarray, order: np.ndarray) -> None:
    starts = near.starts
    for hit in range(len(found)):
        starts[found[hit, 0] + 2] += 1
        starts[found[hit, 1] + 2] += 1
    for row in range(len(starts) - 2):
        starts[row + 2] += starts[row + 1]
    for hit in order:
        for side in range(2):
            row = found[hit, side] + 1
            near.columns[starts[row]], near.distances[starts[row]] = found[hit, 1 - side], found[hit, 2]
            starts[row] += 1


@lean
def relax(
    coefs: np.ndarray,
    residuals: np.ndarray,
    copies: np.ndarray,
    cost: np.ndarray,
    tolerances: np.ndarray,
    near: Near,
    decay: np.ndarray,
    work: np.ndarray,
) -> None:
    """Move (lanes, rows) `coefs` towards the optimum for the kernel that is `decay` at each distance, then 0.

    `copies` is signed, `cost` and `tolerances` fill all LANES, and `work` is (4, rows * LANES).
    """
    coef, residual, targets, limits, rows = work[0], work[1], work[2], work[3], len(copies)
    costs, tolerance = load(cost, 0, LANES), load(tolerances, 0, LANES)
    for row in range(rows):
        store(limits, row * LANES, costs * copies[row])
        for lane in range(LANES):
            source, place = min(lane, len(coefs) - 1) * rows + row, np.uint64(row * LANES + lane)
            coef[place], residual[place] = item(coefs, source), item(residuals, source)
    bias, together = full(0, np.float64, LANES), True
    for attempt in range(MOST_ROUNDS):
        for at in range(0, rows * LANES, LANES):
            store(targets, at, load(coef, at, LANES) + load(residual, at, LANES))
        bias = find_bias(targets, limits, bias, tolerance * 1e-4, False)
        # Steps taken in turn converge better, but only steps taken together sum to exactly zero.
        together |= attempt == MOST_ROUNDS - 1
        longest = full(0, np.float64, LANES)
        for row in range(rows):
            at = row * LANES
            old, own = load(coef, at, LANES), load(residual, at, LANES)
            new = clip((load(targets, at, LANES) if together else old + own) - bias, load(limits, at, LANES))
            store(coef, at, new)
            store(residual, at, own + (old - new))
            longest = maximum(longest, maximum(old - new, new - old))
            for hit in range(near.starts[row], near.starts[row + 1]):
                distance, other = item(near.distances, hit), item(near.columns, hit) * LANES
                if distance >= len(decay):
                    break
                store(residual, other, fma(old - new, item(decay, distance), load(residual, other, LANES)))
        if together:
            up, down = extremes(coef, residual, limits)
            if not bits(up + down > tolerance):
                break
        together = not together and not bits(longest > tolerance * 0.5)
    for row in range(rows):
        for lane in range(len(coefs)):
            coefs[lane, row], residuals[lane, row] = (
                item(coef, row * LANES + lane),
                item(residual, row * LANES + lane),
            )
