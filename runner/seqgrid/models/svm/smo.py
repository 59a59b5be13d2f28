"""The end of the solving: sequential minimal optimisation, one C at a time, on the rows that can still move.

Pairs of rows are chosen by the second-order rule of Fan, Chen and Lin (2005), and the test for the
optimum is libsvm's: no row that can rise has a residual more than the tolerance above one that can fall.
"""

from typing import Any, NamedTuple

import numpy as np

from seqgrid.models.svm.descent import LANES, Dual
from seqgrid.models.svm.gram import Rbf, aligned, fill_row, fill_table, inlined, lean
from seqgrid.models.svm.simd import TILE, bits, fma, full, largest, load, lowest_bit, maximum, store, where

WIDTH = 16
BARRED = 1e30  # added to a residual to put it out of the running
CACHE_SCRATCH = 2  # rows at the start of the cache, for those that find it full


class Bench(NamedTuple):
    """Room for the working set, used again by every lane."""

    rows: np.ndarray  # places in the dual
    slot: np.ndarray  # where the cache holds a row, or -1
    residual: np.ndarray  # sign - field
    no_rise: np.ndarray  # BARRED at the upper bound, else 0
    no_fall: np.ndarray  # BARRED at the lower bound, else 0
    lanes: np.ndarray  # (WIDTH,) scratch
    table: np.ndarray
    cache: np.ndarray  # kernel rows; its size changes only the speed
    stats: np.ndarray

    @classmethod
    def beside(cls, table: np.ndarray, cache: np.ndarray) -> "Bench":
        rows = len(table) * TILE
        residual, no_rise, no_fall, lanes = aligned((4, rows), np.float32)
        indices = np.empty((2, rows), np.int64)
        return cls(
            indices[0],
            indices[1],
            residual,
            no_rise,
            no_fall,
            lanes,
            aligned(table.shape, np.uint8),
            cache,
            np.zeros(4),
        )


@inlined
def _room(dual: Dual, row: int, lane: int) -> tuple[float, float]:
    """How far a coefficient can rise, and fall. What rounding leaves of a step to a bound is no room."""
    limit = dual.cost[lane] * (dual.sign[row] * dual.copies[row])
    rise, fall = max(limit, 0.0) - dual.coef[row, lane], dual.coef[row, lane] - min(limit, 0.0)
    dust = 1e-12 * abs(limit)
    return rise if rise > dust else 0.0, fall if fall > dust else 0.0


@lean
def balance(dual: Dual, changes: np.ndarray) -> None:
    """Make each lane's coefficients sum to zero, at the expense of free rows if they suffice."""
    for lane in range(LANES):
        excess = 0.0
        for row in range(len(dual.sign)):
            excess += dual.coef[row, lane]
        for attempt in range(2):
            for row in range(len(dual.sign)):
                if abs(excess) <= 1e-9 * dual.cost[lane]:
                    break
                rise, fall = _room(dual, row, lane)
                if attempt or min(rise, fall) > 0:
                    change = max(-fall, min(rise, -excess))
                    dual.coef[row, lane] += change
                    changes[row, lane] += change
                    excess += change


@inlined
def _mark(bench: Bench, place: int, dual: Dual, lane: int) -> None:
    rise, fall = _room(dual, bench.rows[place], lane)
    bench.no_rise[place] = 0.0 if rise else BARRED
    bench.no_fall[place] = 0.0 if fall else BARRED


@inlined
def _winner(bench: Bench, best: Any, starts: Any) -> int:
    """The place of the largest of `best`, whose lanes came from the vectors at `starts`."""
    lane = lowest_bit(bits(largest(best) <= best))
    store(bench.lanes, 0, starts)
    return int(bench.lanes[lane]) + lane


@inlined
def _extremes(bench: Bench, count: int) -> tuple[float, float]:
    """The highest residual that can rise, and the lowest that can fall."""
    top = bottom = full(-BARRED, np.float32, WIDTH)
    for start in range(0, count, WIDTH):
        residual = load(bench.residual, start, WIDTH)
        top = maximum(top, residual - load(bench.no_rise, start, WIDTH))
        bottom = maximum(bottom, 0 - residual - load(bench.no_fall, start, WIDTH))
    return largest(top), -largest(bottom)


@inlined
def _shrink(bench: Bench, count: int, top: float, bottom: float) -> int:
    """Drop the rows that sit at a bound and form no violating pair."""
    kept = 0
    for place in range(count):
        residual, no_rise, no_fall = bench.residual[place], bench.no_rise[place], bench.no_fall[place]
        at = np.uint64(kept)
        bench.rows[at], bench.residual[at] = bench.rows[place], residual
        bench.no_rise[at], bench.no_fall[at] = no_rise, no_fall
        kept += (residual - no_rise >= bottom) | (residual + no_fall <= top)
    for place in range(kept, (kept + TILE - 1) // TILE * TILE):
        bench.no_rise[place] = bench.no_fall[place] = BARRED
    return kept


@lean
def _optimise(
    bench: Bench, count: int, dual: Dual, lane: int, keys: np.ndarray, rbf: Rbf, goal: float
) -> None:
    """Step until the working set's gap is below `goal`, or it is time to shrink again."""
    tiles = (count + TILE - 1) // TILE
    stride, filled = tiles * TILE, CACHE_SCRATCH * tiles * TILE
    residual, cache = bench.residual, bench.cache
    for place in range(count):
        bench.slot[place] = -1
    i = j = at_i = at_j = 0
    step = 0.0
    for iteration in range(20 * count + 1000):
        best, starts = full(-BARRED, np.float32, WIDTH), full(0, np.float32, WIDTH)
        for start in range(0, count, WIDTH):
            value = load(residual, start, WIDTH)
            if iteration:
                value = fma(load(cache, at_j + start, WIDTH) - load(cache, at_i + start, WIDTH), step, value)
                store(residual, start, value)
            value -= load(bench.no_rise, start, WIDTH)
            best, starts = maximum(value, best), where(value > best, start, starts)
        if iteration == 20 * count + 999:
            return
        i = _winner(bench, best, starts)
        top = largest(best)

        at_i = bench.slot[i]
        if at_i < 0:
            at_i = 0
            if filled + stride <= len(cache):
                at_i = bench.slot[i] = filled
                filled += stride
            fill_row(cache[at_i:], bench.table, tiles, keys, bench.rows[i], rbf)
            bench.stats[2] += count
        best = gap = full(0, np.float32, WIDTH)
        for start in range(0, count, WIDTH):
            gain = maximum(top - load(residual, start, WIDTH) - load(bench.no_fall, start, WIDTH), 0)
            gap = maximum(gap, gain)
            value = gain * gain / maximum((1 - rbf.level) - load(cache, at_i + start, WIDTH), 1e-7)
            best, starts = maximum(value, best), where(value > best, start, starts)
        if largest(gap) < goal:
            return
        j = _winner(bench, best, starts)
        at_j = bench.slot[j]
        if at_j < 0:
            at_j = stride
            if filled + stride <= len(cache):
                at_j = bench.slot[j] = filled
                filled += stride
            fill_row(cache[at_j:], bench.table, tiles, keys, bench.rows[j], rbf)
            bench.stats[2] += count
        bench.stats[0] += 1
        bench.stats[1] += count

        step = (top - residual[j]) / (2 * max(1 - rbf.level - cache[at_i + j], 1e-7))
        step = min(step, _room(dual, bench.rows[i], lane)[0], _room(dual, bench.rows[j], lane)[1])
        dual.coef[bench.rows[i], lane] += step
        dual.coef[bench.rows[j], lane] -= step
        _mark(bench, i, dual, lane)
        _mark(bench, j, dual, lane)


@lean
def polish(
    dual: Dual, lane: int, bench: Bench, letters: np.ndarray, keys: np.ndarray, rbf: Rbf
) -> tuple[bool, float]:
    """Whether a balanced lane is at the optimum, and if so its bias.

    If not, solve its working set. `dual.field` is then out of date.
    """
    count, free, total = len(dual.sign), 0, 0.0
    for row in range(count):
        bench.rows[row], bench.residual[row] = row, dual.sign[row] - dual.field[lane, row]
        _mark(bench, row, dual, lane)
        inside = bench.no_rise[row] + bench.no_fall[row] == 0
        free += inside
        total += inside * (dual.sign[row] - dual.field[lane, row])
    top, bottom = _extremes(bench, count)
    tolerance = dual.tolerance[lane]
    if top - bottom < tolerance:
        return True, total / free if free else (top + bottom) / 2
    # Aiming a little lower leaves room for rounding, which would otherwise cost another round.
    while top - bottom >= 0.95 * tolerance:
        count = _shrink(bench, count, top, bottom)
        fill_table(bench.table, letters, bench.rows, count)
        _optimise(bench, count, dual, lane, keys, rbf, max(0.9 * tolerance, (top - bottom) * dual.tune[7]))
        top, bottom = _extremes(bench, count)
    return False, 0.0
