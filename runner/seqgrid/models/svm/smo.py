"""Sequential minimal optimisation for one C, a block of rows at a time.

Each block takes the rows that are furthest from the optimum. Its steps need only its own small square of
the kernel, and their sum then reaches the other rows in one sweep. The test for the optimum is libsvm's:
no row that can rise has a residual more than the tolerance above one that can fall.
"""

from typing import NamedTuple

import numpy as np

from seqgrid.jit import kernel
from seqgrid.models.svm.bounds import DUST
from seqgrid.models.svm.gram import (
    INNER,
    Columns,
    Rbf,
    aligned,
    fill_columns,
    fill_square,
    inlined,
    inner,
    lean,
    spread,
)
from seqgrid.models.svm.simd import (
    REGISTER,
    TILE,
    cast,
    fma,
    full,
    item,
    largest,
    load,
    maximum,
    store,
    tag,
    tagged,
    where,
)

BARRED = 1e30  # taken from a residual to put it out of the running
GROUPS = 32  # a stretch of rows gives the best to rise and the best to fall from each of so many groups
STRETCH = 3000
ALL_AT_ONCE = 256  # so few rows make one block
BLOCK_GAIN = 0.45  # the share of its gap that a block is left with
SLACK = 0.4  # gaps by which a row at its bound must be on the safe side, to be set aside
WORTH_SHRINKING = 0.6  # the share of rows that are left
RECHECK = 0.03  # the share of its gap at which a shrunken problem takes all rows back
MOST_BLOCKS = 20_000  # before the residuals of all rows are brought up to date
MOST = 512  # rows in a block


class Rows(NamedTuple):
    """Some of a pair's rows. Coefficients are signed (libsvm's `y * alpha`), and sum to zero."""

    places: np.ndarray  # in the pair
    residual: np.ndarray  # sign - kernel @ coef; at the optimum, the bias in every free row
    no_rise: np.ndarray  # BARRED at the upper bound, else 0
    no_fall: np.ndarray  # BARRED at the lower bound, else 0
    columns: Columns

    @classmethod
    def room_for(cls, count: int, codes: int, dtype: type) -> "Rows":
        no_rise, no_fall = aligned((2, count), np.float32)
        return cls(
            np.empty(count, np.int64),
            aligned((count,), dtype),
            no_rise,
            no_fall,
            Columns.room_for(count, codes),
        )


class Bench(NamedTuple):
    """Room that every solution of a pair uses in turn."""

    active: Rows  # those that may still move
    block: Rows
    chosen: np.ndarray  # the block's places among the active rows
    square: np.ndarray  # the block's kernel
    room: np.ndarray  # (MOST, 3) how far each of the block's coefficients can rise and fall, and has moved
    weights: np.ndarray  # of the block's rows that moved
    picks: np.ndarray  # (2 * GROUPS,) scratch

    @classmethod
    def room_for(cls, count: int, codes: int) -> "Bench":
        return cls(
            Rows.room_for(count, codes, np.float64),
            Rows.room_for(MOST, codes, np.float32),
            np.empty(MOST, np.int64),
            aligned((MOST * MOST,), np.float32),
            np.empty((MOST, 3)),
            np.empty(MOST, np.float32),
            aligned((2 * GROUPS,), np.float32),
        )


@inlined
def _room(coef: float, limit: float) -> tuple[float, float]:
    """How far a coefficient can rise, and fall."""
    rise, fall, dust = max(limit, 0.0) - coef, coef - min(limit, 0.0), DUST * abs(limit)
    return rise if rise > dust else 0.0, fall if fall > dust else 0.0


@inlined
def _mark(rows: Rows, place: int, rise: float, fall: float) -> None:
    rows.no_rise[np.uint64(place)] = np.float32(BARRED) * np.float32(rise <= 0)
    rows.no_fall[np.uint64(place)] = np.float32(BARRED) * np.float32(fall <= 0)


@inlined
def _whole(count: int) -> int:
    return (count + 63) // 64 * 64


@inner
def _choose(bench: Bench, count: int, middle: float) -> tuple[int, float, float]:
    """Choose a block. Returns its size, the highest residual that can rise and the lowest that can fall."""
    active, size = bench.active, 0
    stretches = min(MOST // (2 * GROUPS), 1 + count // STRETCH)
    length = _whole((count + stretches - 1) // stretches)
    top = bottom = -BARRED
    for first in range(0, count, length):
        up = down = up_at = down_at = full(-BARRED / 2, np.float32, GROUPS)
        for start in range(first, min(first + length, count), GROUPS):
            residual = cast(load(active.residual, start, GROUPS) - middle, np.float32)
            value = residual - load(active.no_rise, start, GROUPS)
            up, up_at = maximum(value, up), where(value > up, start, up_at)
            value = 0 - residual - load(active.no_fall, start, GROUPS)
            down, down_at = maximum(value, down), where(value > down, start, down_at)
        top, bottom = max(top, largest(up)), max(bottom, largest(down))
        store(bench.picks, 0, up_at)
        store(bench.picks, GROUPS, down_at)
        for group in range(GROUPS):
            rising, falling = max(bench.picks[group], -1), max(bench.picks[GROUPS + group], -1)
            bench.chosen[np.uint64(size)] = int(rising) + group
            size += rising >= 0
            bench.chosen[np.uint64(size)] = int(falling) + group
            size += (falling >= 0) & (falling != rising)
    if count <= ALL_AT_ONCE:
        size = count
        for place in range(count):
            bench.chosen[place] = place
    return size, middle + top, middle - bottom


@inner
def _step_within(bench: Bench, size: int, diagonal: float, goal: float, steps: int, boost: float) -> None:
    """Take steps in the block until its gap is below `goal`."""
    block, square, room, stride = bench.block, bench.square, bench.room, _whole(size)
    residual = block.residual
    i = j = np.uint64(0)
    step = 0.0
    for _ in range(steps):
        up = down = full(-BARRED, np.float32, REGISTER)
        at_i, at_j = np.int64(i) * stride, np.int64(j) * stride
        for start in range(0, size, REGISTER):
            change = load(square, at_j + start, REGISTER) - load(square, at_i + start, REGISTER)
            value = fma(change, step, load(residual, start, REGISTER))
            store(residual, start, value)
            up = maximum(up, tagged(value - load(block.no_rise, start, REGISTER), start))
            down = maximum(down, tagged(0 - value - load(block.no_fall, start, REGISTER), start))
        top, bottom = largest(up), largest(down)
        if top + bottom < goal:
            return
        i, j = tag(top), tag(bottom)
        at_i = np.int64(i) * stride
        step = (
            boost
            * (residual[i] - residual[j])
            / (2 * max(diagonal - item(square, at_i + np.int64(j)), 1e-12))
        )
        step = min(max(step, 0.0), room[i, 0], room[j, 1])
        room[i, 0], room[i, 1], room[i, 2] = room[i, 0] - step, room[i, 1] + step, room[i, 2] + step
        room[j, 0], room[j, 1], room[j, 2] = room[j, 0] + step, room[j, 1] - step, room[j, 2] - step
        _mark(block, i, room[i, 0], room[i, 1])
        _mark(block, j, room[j, 0], room[j, 1])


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
    for place in range(kept, _whole(kept)):
        active.no_rise[place] = active.no_fall[place] = BARRED
    return kept


class Problem(NamedTuple):
    """A pair of classes and a gamma. Rows are padded to whole blocks."""

    sign: np.ndarray
    copies: np.ndarray  # the fragments that each row stands for, with its sign; 0 if held out, or padding
    codes: np.ndarray
    keys: np.ndarray
    columns: Columns
    rbf: Rbf
    crowding: float  # the sum of a typical row's kernel values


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
    """Solve each C in turn. Returns -1 when all are done, or a lane that is OWING, or with `pause` just STARTED.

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
def _load_block(
    bench: Bench, size: int, middle: float, coef: np.ndarray, cost: float, problem: Problem
) -> None:
    active, block, room = bench.active, bench.block, bench.room
    for place in range(size):
        chosen = np.uint64(bench.chosen[place])
        row = np.uint64(active.places[chosen])
        block.places[place], block.residual[place] = row, active.residual[chosen] - middle
        rise, fall = _room(coef[row], cost * problem.copies[row])
        room[place, 0], room[place, 1], room[place, 2] = rise, fall, 0.0
        _mark(block, place, rise, fall)
    for place in range(size, _whole(size)):
        block.residual[place] = 0
        _mark(block, place, 0.0, 0.0)
    fill_columns(block.columns, problem.codes, block.places[:size])
    fill_square(
        bench.square, block.columns, _whole(size) // TILE, problem.keys, block.places[:size], problem.rbf
    )


@inner
def _optimise(path: Path, lane: int, problem: Problem, bench: Bench) -> bool:
    """Whether the lane is now at its optimum. If not, rows were set aside, and changes are owed to them."""
    coef, residual, owed = path.coef[lane], path.residual[lane], path.owed
    cost, tolerance = path.cost[lane], path.tolerance[lane]
    copies, codes, keys, columns, rbf = (
        problem.copies,
        problem.codes,
        problem.keys,
        problem.columns,
        problem.rbf,
    )
    # Overshooting pays where each step is partly undone by those of many similar rows.
    boost = min(max(0.9 + 0.11 * np.log(problem.crowding + 1), 1.0), 1.75)
    active, block, room, count = bench.active, bench.block, bench.room, len(coef)
    for row in range(count):
        active.places[row], active.residual[row], owed[row] = row, residual[row], 0.0
        _mark(active, row, *_room(coef[row], cost * copies[row]))
    middle, moves, goal, shrunk = 0.0, count, tolerance, False
    top = bottom = 0.0
    for _ in range(MOST_BLOCKS):
        size, top, bottom = _choose(bench, count, middle)
        middle = (top + bottom) / 2
        if top - bottom < goal:
            break
        if moves * 8 >= count:
            slack = SLACK * (top - bottom)
            moves = 0
            if not shrunk:
                for row in range(count):
                    residual[row] = active.residual[row]
            kept = _shrink(active, count, middle + slack, middle - slack)
            if kept < count:
                # Aiming a little lower leaves room for rounding, which would otherwise cost another round.
                goal = goal if shrunk else max(0.9 * tolerance, RECHECK * (top - bottom))
                count, columns, shrunk = kept, active.columns, True
                fill_columns(columns, codes, active.places[:count])
                continue

        whole = size == count
        target = max(0.8 * goal, (0.01 if whole else BLOCK_GAIN) * (top - bottom))
        _load_block(bench, size, middle, coef, cost, problem)
        _step_within(bench, size, 1 - rbf.level, target, size * (100 if whole else 1), boost)
        moved = 0
        for place in range(size):
            row, change = np.uint64(block.places[place]), room[place, 2]
            coef[row] += change
            owed[row] += change * shrunk
            _mark(active, bench.chosen[place], *_room(coef[row], cost * copies[row]))
            block.places[np.uint64(moved)], bench.weights[np.uint64(moved)] = row, -change
            moved += change != 0
        spread(active.residual[: _whole(count)], columns, keys, block.places[:moved], bench.weights, rbf)
        moves += moved

    if shrunk:
        return False
    free, total = 0, 0.0
    for row in range(count):
        residual[row] = active.residual[row]
        inside = active.no_rise[row] + active.no_fall[row] == 0
        free, total = free + inside, total + inside * residual[row]
    path.bias[lane] = total / free if free else middle
    return top - bottom < goal
