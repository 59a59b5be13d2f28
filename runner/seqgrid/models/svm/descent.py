"""The bulk of the solving: randomised coordinate descent on the dual, for eight values of C at once.

Coefficients are signed (libsvm's `y * alpha`) and must sum to zero. Descent moves one at a time, so it
keeps that constraint with an augmented Lagrangian, and centres the kernel so that steps stay long when
gamma is small. Each C has a lane of its own, and no lane's arithmetic depends on another's.
"""

from typing import Any, NamedTuple

import numpy as np

from seqgrid.jit import kernel
from seqgrid.models.svm.gram import BLOCK, SWEEP, Rbf, fill_row, inlined, lean, spread
from seqgrid.models.svm.simd import TILE, bits, cast, fma, full, load, maximum, minimum, store, where

LANES = 8
import os

TUNE = np.array([float(x) for x in os.environ.get("TUNE", "8,0.05,0.5,0.7,16,0.3,1.0,0.03").split(",")])


class Dual(NamedTuple):
    """One pair of classes, and the state of its solution. Rows are padded to whole blocks."""

    sign: np.ndarray  # (rows,) +1 or -1
    copies: np.ndarray  # (rows,) training fragments that each row stands for; 0 if held out, or padding
    centre: np.ndarray  # (rows,) the kernel between each row and the centre of all of them
    cost: np.ndarray  # (LANES,) C; 0 in a spare lane
    tolerance: np.ndarray  # (LANES,)
    coef: np.ndarray  # (rows, LANES)
    field: np.ndarray  # (LANES, rows) kernel @ coef: the margins without the bias
    multiplier: np.ndarray  # (LANES,) of the constraint; at the optimum, the margin of the centre
    tune: np.ndarray


class Neighbours(NamedTuple):
    """The kernel off its diagonal, as compressed sparse rows. With no `starts`, the kernel is dense."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


@kernel()
def link(found: np.ndarray, rows: int, decay: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Neighbours`, from a triangle listed by `find_near`."""
    starts = np.zeros(rows + 2, np.int64)
    for hit in range(len(found)):
        starts[found[hit, 0] + 2] += 1
        starts[found[hit, 1] + 2] += 1
    for row in range(rows):
        starts[row + 2] += starts[row + 1]
    columns, values = np.empty(2 * len(found), np.uint32), np.empty(2 * len(found), np.float32)
    for hit in range(len(found)):
        for side in range(2):
            row = found[hit, side] + 1
            columns[starts[row]], values[starts[row]] = found[hit, 1 - side], decay[found[hit, 2]]
            starts[row] += 1
    return starts, columns, values


@inlined
def _bounds(dual: Dual, row: int) -> tuple[Any, Any]:
    limit = load(dual.cost, 0, LANES) * (dual.sign[row] * dual.copies[row])
    return minimum(limit, 0), maximum(limit, 0)


# Rows of the (4, LANES) array that steers a pass.
TOTAL, CENTRAL, PENALTY, THRESHOLD = 0, LANES, 2 * LANES, 3 * LANES


@inlined
def _step(dual: Dual, row: int, field: Any, steer: np.ndarray, mean: float, level: float) -> Any:
    """Move one row to its best coefficients, and return the change."""
    centre = dual.centre[row]
    total, central = load(steer, TOTAL, LANES), load(steer, CENTRAL, LANES)
    penalty, threshold = load(steer, PENALTY, LANES), load(steer, THRESHOLD, LANES)
    bias = fma(penalty + (level + mean - centre), total, load(dual.multiplier, 0, LANES) - central)
    curvature = penalty + (1 + mean - 2 * centre)
    slope = dual.sign[row] - field - bias
    slope = where(maximum(slope, 0 - slope) > threshold, slope, 0)
    low, high = _bounds(dual, row)
    old = load(dual.coef, row * LANES, LANES)
    new = minimum(maximum(fma(slope, 1 / curvature, old), low), high)
    store(dual.coef, row * LANES, new)
    store(steer, TOTAL, total + (new - old))
    store(steer, CENTRAL, fma(new - old, centre, central))
    return new - old


@inlined
def _shuffle(order: np.ndarray, state: int) -> int:
    for place in range(len(order)):
        state = state * 6364136223846793005 + 1442695040888963407
        other = ((state >> 33) & 0x7FFFFFFF) * (place + 1) >> 31
        order[place] = order[other]
        order[other] = place
    return state


@inlined
def _survey(dual: Dual, fields: np.ndarray) -> tuple[Any, Any, Any]:
    """For each lane: libsvm's gap from the optimum, the free rows, and the rows that may still move."""
    top, bottom = full(-np.inf, np.float64, LANES), full(np.inf, np.float64, LANES)
    free = unsettled = full(0, np.float64, LANES)
    for row in range(len(dual.sign)):
        low, high = _bounds(dual, row)
        coef = load(dual.coef, row * LANES, LANES)
        residual = dual.sign[row] - load(fields, row * LANES, LANES)
        top = maximum(top, where(high > coef, residual, -np.inf))
        bottom = minimum(bottom, where(coef > low, residual, np.inf))
        free = where(minimum(high - coef, coef - low) > 0, free + 1, free)
    for row in range(len(dual.sign)):
        low, high = _bounds(dual, row)
        coef = load(dual.coef, row * LANES, LANES)
        residual = dual.sign[row] - load(fields, row * LANES, LANES)
        room = maximum(where(high > coef, residual - bottom, -1), where(coef > low, top - residual, -1))
        unsettled = where(room > 0, unsettled + 1, unsettled)
    return top - bottom, free, unsettled


@lean
def _transpose(out: np.ndarray, source: np.ndarray, first: int, count: int) -> None:
    for row in range(first, first + count):
        for lane in range(LANES):
            out[np.uint64(row), lane] = source[lane, np.uint64(row)]


@kernel()
def descend(
    dual: Dual, table: np.ndarray, keys: np.ndarray, near: Neighbours, rbf: Rbf, mean: float, state: int
) -> np.ndarray:
    """Pass over the rows until each lane has converged, or would finish sooner by SMO."""
    rows, sparse = len(dual.sign), len(near.starts) > 0
    size = rows if sparse else BLOCK if rows < 4096 else SWEEP
    blocks, order = np.empty((rows + size - 1) // size, np.int64), np.empty(size, np.int64)
    fields, changes = np.empty((rows, LANES)), np.empty((size, LANES), np.float32)
    values, lanes = np.empty(SWEEP, np.float32), np.arange(LANES)
    steer, survey = np.zeros((4, LANES)), np.zeros((4, LANES))
    stats = np.zeros(2)
    total = central = full(0, np.float64, LANES)
    for row in range(rows):
        coef = load(dual.coef, row * LANES, LANES)
        total, central = total + coef, fma(coef, dual.centre[row], central)
    store(steer, TOTAL, total)
    store(steer, CENTRAL, central)
    for lane in range(LANES):
        steer[2, lane] = (1 - mean + 1e-6) * min(dual.tune[1], dual.tune[0] / rows)
        steer[3, lane] = dual.tolerance[lane] * dual.tune[5]
    _transpose(fields, dual.field, 0, rows)
    previous, running = np.full(LANES, np.inf), dual.cost > 0

    for sweep in range(200):
        moves = full(0, np.float64, LANES)
        state = _shuffle(blocks, state)
        for block in blocks:
            first = block * size
            count = min(size, rows - first)
            state = _shuffle(order[:count], state)
            if not sparse:
                _transpose(fields, dual.field, first, count)
            for place in range(count):
                row = first + order[place]
                change = _step(dual, row, load(fields, row * LANES, LANES), steer, mean, rbf.level)
                store(changes, order[place] * LANES, cast(change, np.float32))
                moved = maximum(change, 0 - change) > 0
                if not bits(moved):
                    continue
                stats[1] += 1 / rows
                moves = where(moved, moves + 1, moves)
                if sparse:
                    store(fields, row * LANES, load(fields, row * LANES, LANES) + change)
                    for hit in range(np.uint64(near.starts[row]), np.uint64(near.starts[row + 1])):
                        at = near.columns[hit] * LANES
                        store(fields, at, fma(change, near.values[hit], load(fields, at, LANES)))
                else:
                    fill_row(values, table[first // TILE :], count // TILE, keys, row, rbf)
                    for other in range(count):
                        at = (first + other) * LANES
                        store(fields, at, fma(change, values[other], load(fields, at, LANES)))
            if not sparse:
                spread(dual.field, lanes, table, keys[first : first + count], changes[:count], rbf)
        if not sparse:
            _transpose(fields, dual.field, 0, rows)
        stats[0] += 1

        gaps, frees, unsettleds = _survey(dual, fields)
        store(survey, 0, gaps)
        store(survey, LANES, frees)
        store(survey, 2 * LANES, unsettleds)
        store(survey, 3 * LANES, moves)
        busy = False
        for lane in range(LANES):
            if not running[lane]:
                continue
            gap, free, unsettled, steps = survey[0, lane], survey[1, lane], survey[2, lane], survey[3, lane]
            dual.multiplier[lane] += steer[2, lane] * steer[0, lane]
            steer[2, lane] = (1 - mean + 1e-6) * min(dual.tune[1], dual.tune[0] / (free + 1))
            slow = sweep > 1 and gap > dual.tune[3] * previous[lane]
            few = unsettled < dual.tune[2] * rows or steps * dual.tune[4] < rows
            if gap < dual.tolerance[lane] or (steps < 16 if sparse else slow or few):
                running[lane], steer[3, lane] = False, np.inf
            previous[lane] = gap
            busy |= running[lane]
        if not busy:
            break
    for lane in range(LANES):
        for row in range(rows):
            dual.field[lane, row] = fields[row, lane]
    return stats
