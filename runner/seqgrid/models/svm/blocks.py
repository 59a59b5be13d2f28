"""One block of SMO: choosing its rows, and stepping among them with their own square of the kernel."""

from typing import NamedTuple

import numpy as np

from seqgrid.models.svm.bounds import DUST
from seqgrid.models.svm.gram import (
    BLOCK,
    Columns,
    Rbf,
    aligned,
    fill_columns,
    fill_square,
    inlined,
    inner,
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
STRETCH = 3000  # rows; more stretches make a larger block
ALL_AT_ONCE = 256  # so few rows make one block
MOST = 512  # rows in a block


class Problem(NamedTuple):
    """A pair of classes and a gamma. Rows are padded to whole blocks."""

    sign: np.ndarray
    copies: np.ndarray  # the fragments that each row stands for, with its sign; 0 if held out, or padding
    codes: np.ndarray
    keys: np.ndarray
    columns: Columns
    rbf: Rbf
    crowding: float  # the sum of a typical row's kernel values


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
    moved: np.ndarray  # rows whose changes are to be spread
    weights: np.ndarray  # minus those changes
    past: np.ndarray  # (active rows, 3) coefficient and residual at the last leap, and scratch
    picks: np.ndarray  # (2 * GROUPS,) scratch

    @classmethod
    def room_for(cls, count: int, codes: int) -> "Bench":
        return cls(
            Rows.room_for(count, codes, np.float64),
            Rows.room_for(MOST, codes, np.float32),
            np.empty(MOST, np.int64),
            aligned((MOST * MOST,), np.float32),
            np.empty((MOST, 3)),
            np.empty(count, np.int64),
            np.empty(count, np.float32),
            np.empty((count, 3)),
            aligned((2 * GROUPS,), np.float32),
        )


@inlined
def room_of(coef: float, limit: float) -> tuple[float, float]:
    """How far a coefficient can rise, and fall."""
    rise, fall, dust = max(limit, 0.0) - coef, coef - min(limit, 0.0), DUST * abs(limit)
    return rise if rise > dust else 0.0, fall if fall > dust else 0.0


@inlined
def mark(rows: Rows, place: int, rise: float, fall: float) -> None:
    rows.no_rise[np.uint64(place)] = np.float32(BARRED) * np.float32(rise <= 0)
    rows.no_fall[np.uint64(place)] = np.float32(BARRED) * np.float32(fall <= 0)


@inlined
def rounded_up(count: int) -> int:
    return (count + BLOCK - 1) // BLOCK * BLOCK


@inner
def choose(bench: Bench, count: int, middle: float) -> tuple[int, float, float]:
    """Choose a block. Returns its size, the highest residual that can rise and the lowest that can fall."""
    active, size = bench.active, 0
    stretches = min(MOST // (2 * GROUPS), 1 + count // STRETCH)
    length = rounded_up((count + stretches - 1) // stretches)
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
def step_within(bench: Bench, size: int, diagonal: float, goal: float, steps: int, boost: float) -> None:
    """Take steps in the block until its gap is below `goal`."""
    block, square, room, stride = bench.block, bench.square, bench.room, rounded_up(size)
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
        curvature = 2 * max(diagonal - item(square, at_i + np.int64(j)), 1e-12)
        step = boost * (residual[i] - residual[j]) / curvature
        step = min(max(step, 0.0), room[i, 0], room[j, 1])
        room[i, 0], room[i, 1], room[i, 2] = room[i, 0] - step, room[i, 1] + step, room[i, 2] + step
        room[j, 0], room[j, 1], room[j, 2] = room[j, 0] + step, room[j, 1] - step, room[j, 2] - step
        mark(block, i, room[i, 0], room[i, 1])
        mark(block, j, room[j, 0], room[j, 1])


@inner
def load_block(
    bench: Bench, size: int, middle: float, coef: np.ndarray, cost: float, problem: Problem
) -> None:
    active, block, room = bench.active, bench.block, bench.room
    for place in range(size):
        chosen = np.uint64(bench.chosen[place])
        row = np.uint64(active.places[chosen])
        block.places[place], block.residual[place] = row, active.residual[chosen] - middle
        rise, fall = room_of(coef[row], cost * problem.copies[row])
        room[place, 0], room[place, 1], room[place, 2] = rise, fall, 0.0
        mark(block, place, rise, fall)
    for place in range(size, rounded_up(size)):
        block.residual[place] = 0
        mark(block, place, 0.0, 0.0)
    fill_columns(block.columns, problem.codes, block.places[:size])
    fill_square(
        bench.square, block.columns, rounded_up(size) // TILE, problem.keys, block.places[:size], problem.rbf
    )
