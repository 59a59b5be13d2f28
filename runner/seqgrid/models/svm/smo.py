"""Sequential minimal optimisation for one C, a block of rows at a time.

Each block takes the rows that are furthest from the optimum. Its steps need only its own small square of
the kernel, and their sum then reaches the other rows in one sweep. The test for the optimum is libsvm's:
no row that can rise has a residual more than the tolerance above one that can fall.
"""

from typing import NamedTuple

import numpy as np

from seqgrid.jit import kernel
from seqgrid.models.svm.blocks import (
    BARRED,
    Bench,
    Problem,
    Rows,
    choose,
    load_block,
    mark,
    room_of,
    rounded_up,
    step_within,
)
from seqgrid.models.svm.gram import (
    INNER,
    fill_columns,
    inner,
    lean,
    spread,
)
from seqgrid.models.svm.momentum import improved, leap, remember

BLOCK_GAIN = 0.45  # the share of its gap that a block is left with
SLACK = 0.3  # gaps by which a row at its bound must be on the safe side, to be set aside
WORTH_SHRINKING = 0.6  # the share of rows that are left
RECHECK = 0.03  # the share of its gap at which a shrunken problem takes all rows back
LAP = 0.4  # moves for each active row between two leaps of momentum
CALM_LAPS = 6  # before the first leap; most problems are solved by then
MOST_BLOCKS = 20_000  # before the residuals of all rows are brought up to date


@inner
def _shrink(active: Rows, count: int, top: float, bottom: float) -> int:
    """Drop the rows that sit at a bound with residuals past these, if that leaves few enough."""
    kept = 0
    for place in range(count):
        residual = active.residual[place]
        kept += (residual - active.no_rise[place] >= bottom) | (residual + active.no_fall[place] <= top)
    if kept > WORTH_SHRINKING * count:
        return count
    kept = 0
    for place in range(count):
        residual, no_rise, no_fall = active.residual[place], active.no_rise[place], active.no_fall[place]
        at = np.uint64(kept)
        active.places[at], active.residual[at] = active.places[place], residual
        active.no_rise[at], active.no_fall[at] = no_rise, no_fall
        kept += (residual - no_rise >= bottom) | (residual + no_fall <= top)
    for place in range(kept, rounded_up(kept)):
        active.no_rise[place] = active.no_fall[place] = BARRED
    return kept


class Path(NamedTuple):
    """The state of the solutions for some values of C, which ascend."""

    cost: np.ndarray
    tolerance: np.ndarray
    coef: np.ndarray  # (costs, rows)
    residual: np.ndarray  # (costs, rows)
    bias: np.ndarray
    stage: np.ndarray  # one of those below
    owed: np.ndarray  # (rows,) changes whose effect an OWING lane's residuals still lack


WAITING, STARTED, OWING, SOLVED = range(4)


@lean
def advance(path: Path, problem: Problem, bench: Bench, pause: bool) -> int:
    """Solve each C in turn. Returns -1 at the end, or a lane that is OWING or, with `pause`, STARTED.

    While one class sits wholly at its bounds, the solution is proportional to C; once no row does, it stays
    as it is. So the work starts near C = 1, and each other C starts from its neighbour.
    """
    first = 0
    for lane in range(len(path.cost)):
        first = lane if path.cost[lane] <= 1 else first
    for turn in range(len(path.cost)):
        lane = first - turn if turn <= first else turn
        if path.stage[lane] == WAITING:
            if turn:
                _borrow(path, problem.sign, lane, lane + 1 if turn <= first else lane - 1)
            path.stage[lane] = STARTED
            if pause:
                return lane
        if path.stage[lane] != SOLVED:
            path.stage[lane] = OWING
            if not _optimise(path, lane, problem, bench):
                return lane
            path.stage[lane] = SOLVED
    return -1


@kernel(**INNER, fastmath={"reassoc"})
def _borrow(path: Path, sign: np.ndarray, lane: int, solved: int) -> None:
    """Take the best multiple of a solved lane, if that is better than what this lane has."""
    coef, residual = path.coef[lane], path.residual[lane]
    other, other_residual = path.coef[solved], path.residual[solved]
    own = linear = square = 0.0
    for row in range(len(sign)):
        own += coef[row] * (sign[row] + residual[row]) / 2
        linear += other[row] * sign[row]
        square += other[row] * (sign[row] - other_residual[row])
    scale = min(path.cost[lane] / path.cost[solved], linear / max(square, 1e-300))
    if scale * (linear - scale * square / 2) > own:
        for row in range(len(sign)):
            coef[row] = scale * other[row]
            residual[row] = sign[row] - scale * (sign[row] - other_residual[row])


@inner
def _optimise(path: Path, lane: int, problem: Problem, bench: Bench) -> bool:
    """Whether the lane is now at its optimum. If not, rows were set aside, and changes are owed to them."""
    coef, residual, owed = path.coef[lane], path.residual[lane], path.owed
    cost, tolerance = path.cost[lane], path.tolerance[lane]
    copies, columns, rbf = problem.copies, problem.columns, problem.rbf
    # Overshooting pays where each step is partly undone by those of many similar rows.
    boost = min(max(0.9 + 0.11 * np.log(problem.crowding + 1), 1.0), 1.75)
    active, block, room, count = bench.active, bench.block, bench.room, len(coef)
    for row in range(count):
        active.places[row], active.residual[row] = row, residual[row]
        mark(active, row, *room_of(coef[row], cost * copies[row]))
    middle, moves, goal, shrunk = 0.0, count, tolerance, False
    top = bottom = 0.0
    laps, progress = 0, 0
    for _ in range(MOST_BLOCKS):
        size, top, bottom = choose(bench, count, middle)
        middle = (top + bottom) / 2
        if top - bottom < goal:
            break
        if moves * 8 >= count:
            slack = SLACK * (top - bottom)
            moves = 0
            if not shrunk:  # `owed` keeps the coefficients that these residuals belong to
                for row in range(count):
                    residual[row], owed[row] = active.residual[row], coef[row]
            kept = _shrink(active, count, middle + slack, middle - slack)
            if kept < count:
                # Aiming a little lower leaves room for rounding, which would otherwise cost another round.
                goal = goal if shrunk else max(0.9 * tolerance, RECHECK * (top - bottom))
                count, columns, shrunk = kept, active.columns, True
                fill_columns(columns, problem.codes, active.places[:count])
                remember(bench, count, coef)
                continue

        whole = size == count
        target = max(0.8 * goal, (0.01 if whole else BLOCK_GAIN) * (top - bottom))
        load_block(bench, size, middle, coef, cost, problem)
        step_within(bench, size, 1 - rbf.level, target, size * (100 if whole else 1), boost)
        moved = 0
        for place in range(size):
            row, change = block.places[place], room[place, 2]
            coef[row] += change
            mark(active, bench.chosen[place], *room_of(coef[row], cost * copies[row]))
            bench.moved[np.uint64(moved)], bench.weights[np.uint64(moved)] = row, -change
            moved += change != 0
        spread(
            active.residual[: rounded_up(count)],
            columns,
            problem.keys,
            bench.moved[:moved],
            bench.weights,
            rbf,
        )
        moves, progress = moves + moved, progress + moved
        if progress >= LAP * count:
            laps, progress = laps + 1, 0
            if laps > CALM_LAPS and improved(bench, count, coef, middle):
                run = laps - CALM_LAPS
                leap(bench, count, coef, cost, problem, columns, min(run / (run + 3), 0.95))
            else:
                laps = min(laps, CALM_LAPS)
                remember(bench, count, coef)

    for row in range(len(coef)):
        owed[row] = coef[row] - owed[row] if shrunk else 0.0
    if shrunk:
        return False
    free, total = 0, 0.0
    for row in range(count):
        residual[row] = active.residual[row]
        inside = active.no_rise[row] + active.no_fall[row] == 0
        free, total = free + inside, total + inside * residual[row]
    path.bias[lane] = total / free if free else middle
    return top - bottom < goal
