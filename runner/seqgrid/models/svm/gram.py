"""Values of the RBF kernel, computed as they are needed and never stored as a square matrix.

Letters are the numbers 0 to 3, and a *code* stands for two of them. For a tile of *columns*, a *table*
holds the squared distance of each code to all 16 possible ones. A *row* is a list of *keys*,
and its distances to a tile are the sum of the table's vectors of bytes that its keys point to.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from seqgrid.jit import kernel
from seqgrid.models.svm.powers import HAS_LOOKUP, TABLE_SIZE, digit_tables, exp2, look_up, unweave, woven
from seqgrid.models.svm.simd import (
    TILE,
    bits,
    cast,
    fma,
    full,
    item,
    load,
    lowest_bit,
    minimum,
    saturating_add,
    store,
)

BLOCK = 64  # rows summed in float32 before the sum moves to float64; a multiple of TILE
SWEEP = 512  # rows that share one table
FAR = 65535  # no distance is larger
DROPPED = 2e-4  # the most that the kernel's tail past its reach may add to a margin
RUN = 5  # codes added up without a loop; rows are padded to whole runs
HALF = TILE if TILE == 64 else TILE // 2  # columns whose four sums fit in the registers

# Kernels that allocate nothing skip reference counting, which would cost more than their arithmetic.
# Those that only other kernels call also skip the wrapper for Python, which is slow to compile.
LEAN = {"_nrt": False, "no_cfunc_wrapper": True}
INNER = LEAN | {"no_cpython_wrapper": True}
lean, inner, inlined = kernel(**LEAN), kernel(**INNER), kernel(**INNER, forceinline=True)

_WOVEN = np.array([woven(place) for place in range(TILE)], np.uint8)
_LOG2_E = math.log2(math.e)


class Rbf(NamedTuple):
    """`exp(-gamma * distance) - level`, which may be taken as zero past the distance `reach`.

    An SVM's coefficients sum to zero, so `level` changes no margin. It keeps float32 sums small.
    """

    gamma: float
    level: float
    reach: int
    short: bool  # whether to try distances as bytes first
    factors: np.ndarray  # for `look_up`

    @classmethod
    def of(cls, gamma: float, weight: float, sample: np.ndarray) -> "Rbf":
        """For sums whose absolute coefficients total `weight`, over rows with these `sample_distances`."""
        mean = mean_value(gamma, sample)
        level, reach = (float(np.float32(mean)), FAR) if mean > 0.02 else (0.0, reach_for(gamma, weight))
        short = HAS_LOOKUP and mean < 0.5 and (reach < 255 or share_within(sample, 254) > 0.999)
        return cls(gamma, level, reach, short, _factors(gamma))


_factors = lru_cache(maxsize=64)(digit_tables)


def reach_for(gamma: float, weight: float) -> int:
    return int(min(FAR, math.log(max(1.0, weight / DROPPED)) / gamma))


def sample_distances(codes: np.ndarray) -> np.ndarray:
    """The share of pairs of rows at each distance, from a sample: a guide to which method will be faster."""
    step = max(1, len(codes) // BLOCK)
    counts = np.zeros(18 * codes.shape[1] + 1)
    columns, rows = codes[::step][:BLOCK], codes[step // 2 :: step][:BLOCK]
    _count_distances(counts, np.ascontiguousarray(columns), np.ascontiguousarray(rows), CODE_DISTANCES)
    return counts / counts.sum()


CODE_DISTANCES = sum(np.subtract.outer(part, part) ** 2 for part in np.divmod(np.arange(16), 4))


@lean
def _count_distances(counts: np.ndarray, left: np.ndarray, right: np.ndarray, between: np.ndarray) -> None:
    for row in range(len(left)):
        for other in range(row % 2, len(right), 2):
            distance = 0
            for place in range(left.shape[1]):
                distance += between[left[row, place], right[other, place]]
            counts[distance] += 1


def mean_value(gamma: float, sample: np.ndarray) -> float:
    return float(sample[1:] @ np.exp(-gamma * np.arange(1, len(sample))))


def share_within(sample: np.ndarray, reach: int) -> float:
    return float(sample[: reach + 1].sum())


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)


def padded(count: int) -> int:
    return -(-count // BLOCK) * BLOCK


def keys_of(codes: np.ndarray) -> np.ndarray:
    """(rows, runs): the places of a run's codes in their parts of a table, twelve bits each."""
    return codes.reshape(len(codes), -1, RUN) @ (TILE << 12 * np.arange(RUN))


class Columns(NamedTuple):
    tiles: np.ndarray  # (tiles, codes * TILE) each place's codes as a woven vector; the last tile has filler
    table: np.ndarray  # room for one tile's

    @classmethod
    def room_for(cls, count: int, codes: int) -> "Columns":
        tiles = padded(count) // TILE
        room = aligned((tiles + 16, codes * TILE), np.uint8)
        return cls(room[:tiles], room[tiles:].reshape(-1))

    @classmethod
    def of(cls, codes: np.ndarray) -> "Columns":
        columns = cls.room_for(*codes.shape)
        fill_columns(columns, codes, np.arange(len(codes)))
        return columns


@lean
def fill_columns(columns: Columns, codes: np.ndarray, rows: np.ndarray) -> None:
    for column in range(len(rows)):
        source, out = codes[np.uint64(rows[column])], columns.tiles[column // TILE]
        at = np.uint64(item(_WOVEN, column % TILE))
        for place in range(np.uint64(len(source))):
            out[place * np.uint64(TILE) + at] = source[place]


@inner
def _tabulate(table: np.ndarray, tile: np.ndarray) -> None:
    """Making a table in the cache is faster than reading a stored one from memory."""
    for start in range(0, len(tile), TILE):
        both = load(tile, start, TILE)
        first = both / 4
        second = both - first * 4
        left, right = first * first, second * second
        for a in range(4):
            for b in range(4):
                total = (left - first * (2 * a) + a * a) + (right - second * (2 * b) + b * b)
                store(table, start * 16 + (4 * a + b) * TILE, total)


@inlined
def _run(table: np.ndarray, keys: np.ndarray, row: int, run: int) -> Any:
    key, at, part = item(keys, row * keys.shape[1] + run), run * RUN * 16 * TILE, 16 * TILE
    total = load(table, at + (key & 4095), TILE)
    for code in range(1, RUN):
        total += load(table, at + code * part + (key >> 12 * code & 4095), TILE)
    return total


@inlined
def _short_distances(table: np.ndarray, keys: np.ndarray, row: int, reach: int) -> Any:
    """A row's squared distances to a tile, as woven bytes. They stop at 255, or once all pass `reach`."""
    likely = (reach + 20) // 16  # the run by which unrelated rows will have passed it
    total = _run(table, keys, row, 0)
    for run in range(1, keys.shape[1]):
        total = saturating_add(total, _run(table, keys, row, run))
        if run >= likely and not bits(total <= reach):
            break
    return total


@inlined
def values(table: np.ndarray, keys: np.ndarray, row: int, rbf: Rbf, factors: Any) -> Any:
    """A row's kernel values for a tile."""
    if rbf.short:
        short = _short_distances(table, keys, row, 254)
        if rbf.reach < 255 or not bits(short > 254):
            return look_up(short, factors, rbf.level)
    total = full(0, np.uint16, TILE)
    for run in range(keys.shape[1]):
        total += cast(unweave(_run(table, keys, row, run)), np.uint16)
    scale = min(rbf.gamma * _LOG2_E, 64.0)
    # Stopping at 2**-64 keeps products clear of subnormal numbers, which are slow.
    return exp2(minimum(cast(total, np.float32), 64 / scale), -scale, rbf.level)


@inner
def fill_square(
    out: np.ndarray, columns: Columns, tiles: int, keys: np.ndarray, rows: np.ndarray, rbf: Rbf
) -> None:
    """The kernel between `rows` and the first `tiles` tiles, row after row."""
    factors = load(rbf.factors, 0, TABLE_SIZE)
    for tile in range(tiles):
        _tabulate(columns.table, columns.tiles[tile])
        for place in range(len(rows)):
            store(out, (place * tiles + tile) * TILE, values(columns.table, keys, rows[place], rbf, factors))


@lean
def spread(
    out: np.ndarray, columns: Columns, keys: np.ndarray, rows: np.ndarray, weights: np.ndarray, rbf: Rbf
) -> None:
    """`out[column] += sum(weights[k] * kernel(rows[k], column) for each k)`, with float32 weights."""
    factors = load(rbf.factors, 0, TABLE_SIZE)
    for tile in range(len(out) // TILE if len(rows) else 0):
        _tabulate(columns.table, columns.tiles[tile])
        for first in range(0, len(rows), SWEEP):
            total = full(0, np.float32, TILE)
            for place in range(first, min(first + SWEEP, len(rows))):
                total = fma(
                    values(columns.table, keys, item(rows, place), rbf, factors), item(weights, place), total
                )
            store(out, tile * TILE, load(out, tile * TILE, TILE) + cast(total, np.float64))


@inlined
def _add_to(out: np.ndarray, start: int, vector: Any) -> None:
    store(out, start, load(out, start, HALF) + cast(vector, np.float64))


@lean
def spread_many(
    out: np.ndarray,
    targets: np.ndarray,
    columns: Columns,
    keys: np.ndarray,
    weights: np.ndarray,
    rbf: Rbf,
    block: np.ndarray,
) -> None:
    """`out[targets[k], column] += sum(weights[row, k] * kernel(row, column) for each row)`

    `weights` is float32, `targets` come in fours, and `block` is from `new_block`.
    """
    factors, width = load(rbf.factors, 0, TABLE_SIZE), weights.shape[1]
    for sweep in range(0, len(weights), SWEEP):
        for tile in range(len(columns.tiles)):
            _tabulate(columns.table, columns.tiles[tile])
            for first in range(sweep, min(sweep + SWEEP, len(weights)), BLOCK):
                count = min(BLOCK, len(weights) - first)
                for place in range(count):
                    store(block, place * TILE, values(columns.table, keys, first + place, rbf, factors))
                for group in range(0, len(targets), 4):
                    for half in range(0, TILE, HALF):
                        a = b = c = d = full(0, np.float32, HALF)
                        for place in range(count):
                            value, at = (
                                load(block, place * TILE + half, HALF),
                                (first + place) * width + group,
                            )
                            a, b = fma(value, item(weights, at), a), fma(value, item(weights, at + 1), b)
                            c, d = fma(value, item(weights, at + 2), c), fma(value, item(weights, at + 3), d)
                        column = tile * TILE + half
                        _add_to(out, item(targets, group) * out.shape[1] + column, a)
                        _add_to(out, item(targets, group + 1) * out.shape[1] + column, b)
                        _add_to(out, item(targets, group + 2) * out.shape[1] + column, c)
                        _add_to(out, item(targets, group + 3) * out.shape[1] + column, d)


@lean
def find_near(
    found: np.ndarray, columns: Columns, width: int, keys: np.ndarray, reach: int, triangle: bool
) -> int:
    """List (row, column, distance) within `reach` in `found`. Returns how many, or -1 if they overflow.

    Only the first `width` columns count.
    With `triangle`, rows and columns are the same things, and only `row < column` is listed.
    `reach` is below 255. `found` is int32, and its last TILE rows are scratch.
    """
    count, scratch = 0, len(found) - TILE
    for tile in range((width + TILE - 1) // TILE):
        _tabulate(columns.table, columns.tiles[tile])
        first = tile * TILE
        for row in range(min(len(keys), first + TILE) if triangle else len(keys)):
            distance = _short_distances(columns.table, keys, row, reach)
            if not bits(distance <= reach):
                continue
            if count + TILE > scratch:
                return -1
            distance = unweave(distance)
            hits = bits(distance <= reach)
            store(found, 3 * scratch, cast(distance, np.int32))
            while hits:
                lane = lowest_bit(hits)
                hits &= hits - 1
                at = np.uint64(count)
                found[at, 0], found[at, 1], found[at, 2] = row, first + lane, item(found, 3 * scratch + lane)
                count += first + lane < width and (row < first + lane or not triangle)
    return count


def decay(gamma: float, reach: int) -> np.ndarray:
    """The kernel at each distance within reach."""
    return np.exp(-gamma * np.arange(reach + 1))


def new_block() -> np.ndarray:
    return aligned((BLOCK * TILE,), np.float32)
