"""Values of the RBF kernel, computed as they are needed and never stored as a square matrix.

Letters are the numbers 0 to 3, taken two at a time. For a tile of *columns*, a *table* holds the squared
distance of each such chunk to all 16 possible ones. A *row* is a list of *keys*, one a chunk, and its
distances to a tile are the sum of the vectors of bytes that its keys point to.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from seqgrid.jit import kernel
from seqgrid.models.svm.simd import TILE, bits, cast, exp2, fma, full, load, lowest_bit, minimum, store

BLOCK = 64  # rows summed in float32 before the sum moves to float64; a multiple of TILE
SWEEP = 256  # rows that share one reading of a table
FAR = 65535  # no distance is larger
CHUNKS_A_BYTE = 14  # a chunk adds at most 18

# Kernels that allocate nothing skip reference counting, which would cost more than their arithmetic.
lean = kernel(_nrt=False)
inlined = kernel(_nrt=False, forceinline=True)


class Rbf(NamedTuple):
    """`exp(-gamma * distance) - level`, which may be taken as zero past the distance `reach`.

    An SVM's coefficients sum to zero, so `level` changes no margin. It keeps float32 sums small.
    """

    gamma: float
    level: float
    reach: int

    @classmethod
    def within(cls, error: float, weight: float, gamma: float, mean: float) -> "Rbf":
        """Drops at most `error` from a sum whose absolute coefficients total `weight`."""
        if mean > 0.02:
            return cls(gamma, float(np.float32(mean)), FAR)
        return cls(gamma, 0.0, int(min(FAR, max(0.0, math.log(weight / error) / gamma))))


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(count: int) -> int:
    return -(-count // BLOCK) * BLOCK


def keys_of(letters: np.ndarray) -> np.ndarray:
    """(rows, chunks) places in a tile's table, for (rows, 2 * chunks) letters."""
    chunks = np.arange(letters.shape[1] // 2, dtype=np.uint32)
    return (letters[:, ::2] * 4 + letters[:, 1::2] + chunks * 16) * np.uint32(TILE)


def table_of(letters: np.ndarray) -> np.ndarray:
    """(tiles, chunks * 16 * TILE) bytes. Columns past the last row are filler."""
    table = aligned((padded(len(letters)) // TILE, letters.shape[1] * 8 * TILE), np.uint8)
    fill_table(table, letters, np.arange(len(letters)), len(letters))
    return table


@lean
def fill_table(table: np.ndarray, letters: np.ndarray, rows: np.ndarray, count: int) -> None:
    """Make the first `count` of `rows` the table's columns."""
    for tile in range((count + TILE - 1) // TILE):
        out = table[tile]
        for chunk in range(letters.shape[1] // 2):
            start = chunk * 16 * TILE
            for column in range(min(TILE, count - tile * TILE)):
                row = rows[tile * TILE + column]
                out[start + column] = letters[row, 2 * chunk]
                out[start + TILE + column] = letters[row, 2 * chunk + 1]
            first, second = load(out, start, TILE), load(out, start + TILE, TILE)
            for key in range(16):
                left, right = first - key // 4, second - key % 4
                store(out, start + key * TILE, left * left + right * right)


@inlined
def distances(tile: np.ndarray, keys: np.ndarray, row: int, reach: int) -> Any:
    """A row's squared distances to a tile. Counting stops once all are past `reach`."""
    total = full(0, np.uint16, TILE)
    chunks, chunk = np.uint64(keys.shape[1]), np.uint64(0)
    while True:
        stop = min(chunk + np.uint64(CHUNKS_A_BYTE), chunks)
        part = full(0, np.uint8, TILE)
        while chunk < stop:
            part += load(tile, keys[np.uint64(row), chunk], TILE)
            chunk += np.uint64(1)
        total += cast(part, np.uint16)
        if chunk == chunks or not bits(total <= reach):
            return total


@inlined
def values(distance: Any, rbf: Rbf) -> Any:
    scale = min(rbf.gamma * math.log2(math.e), 64.0)
    # Stopping at 2**-64 keeps products clear of subnormal numbers, which are slow.
    return exp2(minimum(cast(distance, np.float32), 64 / scale), -scale) - rbf.level


@lean
def fill_row(out: np.ndarray, table: np.ndarray, tiles: int, keys: np.ndarray, row: int, rbf: Rbf) -> None:
    """A row's kernel values for the first `tiles` tiles."""
    for tile in range(tiles):
        store(out, tile * TILE, values(distances(table[tile], keys, row, FAR), rbf))


@inlined
def _add_to(out: np.ndarray, start: int, vector: Any) -> None:
    store(out, start, load(out, start, TILE) + cast(vector, np.float64))


@kernel()
def spread(
    out: np.ndarray, targets: np.ndarray, table: np.ndarray, keys: np.ndarray, weights: np.ndarray, rbf: Rbf
) -> None:
    """`out[targets[k], column] += sum(weights[row, k] * kernel(row, column) for each row)`

    `weights` is float32, with a multiple of four columns. No sum depends on the other columns of `weights`.
    """
    raw = np.empty(BLOCK * TILE + 16, np.float32)
    block = raw[-np.int64(raw.ctypes.data) % 64 // 4 :]
    live, near = np.empty(SWEEP, np.int64), np.empty(BLOCK, np.int64)
    used = np.empty(weights.shape[1] // 4, np.bool_)
    for first in range(0, len(weights), SWEEP):
        count = 0
        used[:] = False
        for row in range(first, min(first + SWEEP, len(weights))):
            live[count] = row
            moved = False
            for group in range(len(used)):
                four = load(weights, row * weights.shape[1] + 4 * group, 4)
                if bits(four > 0) | bits(0 - four > 0):
                    used[group] = moved = True
            count += moved
        for tile in range(len(table) if count else 0):
            _spread_tile(out, targets, table[tile], tile, keys, weights, rbf, live[:count], used, block, near)


@lean
def _spread_tile(
    out: np.ndarray,
    targets: np.ndarray,
    table: np.ndarray,
    tile: int,
    keys: np.ndarray,
    weights: np.ndarray,
    rbf: Rbf,
    live: np.ndarray,
    used: np.ndarray,
    block: np.ndarray,
    near: np.ndarray,
) -> None:
    place = 0
    while place < len(live):
        stop, count = (live[place] // BLOCK + 1) * BLOCK, 0
        while place < len(live) and live[np.uint64(place)] < stop:
            row = live[np.uint64(place)]
            place += 1
            distance = distances(table, keys, row, rbf.reach)
            if bits(distance <= rbf.reach):
                store(block, count * TILE, values(distance, rbf))
                near[np.uint64(count)] = row
                count += 1
        for group in range(len(used) if count else 0):
            if not used[group]:
                continue
            a = b = c = d = full(0, np.float32, TILE)
            for index in range(count):
                value = load(block, index * TILE, TILE)
                weight = weights[np.uint64(near[index])]
                a = fma(value, weight[4 * group], a)
                b = fma(value, weight[4 * group + 1], b)
                c = fma(value, weight[4 * group + 2], c)
                d = fma(value, weight[4 * group + 3], d)
            _add_to(out, targets[4 * group] * out.shape[1] + tile * TILE, a)
            _add_to(out, targets[4 * group + 1] * out.shape[1] + tile * TILE, b)
            _add_to(out, targets[4 * group + 2] * out.shape[1] + tile * TILE, c)
            _add_to(out, targets[4 * group + 3] * out.shape[1] + tile * TILE, d)


@lean
def find_near(
    found: np.ndarray, table: np.ndarray, columns: int, keys: np.ndarray, reach: int, triangle: bool
) -> int:
    """List (row, column, distance) within `reach` in `found`. Returns how many, or -1 if they overflow.

    With `triangle`, rows and columns are the same things, and only `row < column` is listed.
    `found` is int32, and its last TILE rows are scratch.
    """
    count, scratch = 0, len(found) - TILE
    for tile in range((columns + TILE - 1) // TILE):
        part, first = table[tile], tile * TILE
        for row in range(min(len(keys), first + TILE) if triangle else len(keys)):
            distance = distances(part, keys, row, reach)
            hits = bits(distance <= reach)
            if not hits:
                continue
            if count + TILE > scratch:
                return -1
            store(found, 3 * scratch, cast(distance, np.int32))
            while hits:
                lane = lowest_bit(hits)
                hits &= hits - 1
                at = np.uint64(count)
                found[at, 0], found[at, 1] = row, first + lane
                found[at, 2] = found[scratch + lane // 3, lane % 3]
                count += first + lane < columns and (row < first + lane or not triangle)
    return count


def decay(rbf: Rbf, letters: int) -> np.ndarray:
    """The kernel at each distance within reach."""
    return np.exp(-rbf.gamma * np.arange(min(rbf.reach, 9 * letters) + 1)).astype(np.float32)


def sample_distances(letters: np.ndarray) -> np.ndarray:
    """Sorted distances between some thousands of pairs of rows: a guide to which method will be faster."""
    left, right = np.random.default_rng(0).integers(len(letters), size=(2, min(4096, 4 * len(letters))))
    differences = letters[left].view(np.int8) - letters[right].view(np.int8)
    return np.sort((differences * differences).sum(axis=1, dtype=np.int32))


def share_within(sample: np.ndarray, reach: int) -> float:
    return float(np.searchsorted(sample, reach, side="right")) / len(sample)
