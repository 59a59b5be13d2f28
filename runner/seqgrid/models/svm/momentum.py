"""Nesterov's momentum on top of SMO, for problems that would otherwise take hundreds of passes.

They arise where gamma is small and a large class can almost imitate a small one, so that many rows are free.
"""

import numpy as np

from seqgrid.models.svm.blocks import Bench, Problem, mark, room_of, rounded_up
from seqgrid.models.svm.gram import Columns, inner, spread


@inner
def remember(bench: Bench, count: int, coef: np.ndarray) -> None:
    for place in range(count):
        bench.past[place, 0], bench.past[place, 1] = (
            coef[bench.active.places[place]],
            bench.active.residual[place],
        )


@inner
def improved(bench: Bench, count: int, coef: np.ndarray, middle: float) -> bool:
    """Whether the objective is better than it was."""
    active, past, gain = bench.active, bench.past, 0.0
    for place in range(count):
        gain += (coef[active.places[place]] - past[place, 0]) * (
            active.residual[place] + past[place, 1] - 2 * middle
        )
    return gain > 0


@inner
def leap(
    bench: Bench, count: int, coef: np.ndarray, cost: float, problem: Problem, columns: Columns, share: float
) -> None:
    """Repeat `share` of the way come since the last leap, then return to the bounds and to a sum of zero."""
    active, past, fixes, excess = bench.active, bench.past, 0, 0.0
    for place in range(count):
        row = active.places[place]
        now, residual, limit = coef[row], active.residual[place], cost * problem.copies[row]
        wanted = now + share * (now - past[place, 0])
        active.residual[place] += share * (residual - past[place, 1])
        coef[row] = min(max(wanted, min(limit, 0.0)), max(limit, 0.0))
        past[place, 0], past[place, 1], past[place, 2] = now, residual, coef[row] - wanted
        excess += coef[row] - now
    for attempt in range(2):
        for place in range(count):
            if not excess:
                break
            row = active.places[place]
            rise, fall = room_of(coef[row], cost * problem.copies[row])
            if attempt or min(rise, fall) > 0:
                change = max(-fall, min(rise, -excess))
                coef[row] += change
                past[place, 2] += change
                excess += change
    for place in range(count):
        row = active.places[place]
        mark(active, place, *room_of(coef[row], cost * problem.copies[row]))
        bench.moved[fixes], bench.weights[fixes] = row, -past[place, 2]
        fixes += past[place, 2] != 0
    spread(
        active.residual[: rounded_up(count)],
        columns,
        problem.keys,
        bench.moved[:fixes],
        bench.weights,
        problem.rbf,
    )
