"""The margins of new rows, for all pairs of classes and all cells that share a gamma."""

from collections.abc import Iterator, Sequence

import numpy as np

from seqgrid.models.svm import gram
from seqgrid.models.svm.gram import lean
from seqgrid.models.svm.pair import TOLERANCE
from seqgrid.models.svm.simd import fma, load, store

SPARSE_BELOW = 0.08  # the share of kernel values within reach
WIDTH = 16
STRETCH = 1024  # training rows searched for neighbours at a time
CHUNK_BYTES = 32 << 20


def pair_numbers(classes: int) -> np.ndarray:
    """(classes, classes - 1): the number of the pair that each class forms with each other one."""
    numbers = np.zeros((classes, classes), np.int64)
    numbers[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    return (numbers + numbers.T)[~np.eye(classes, dtype=bool)].reshape(classes, -1)


def fields(
    letters: np.ndarray,
    starts: np.ndarray,
    coefs: Sequence[np.ndarray],
    gamma: float,
    weight: float,
    queries: np.ndarray,
) -> Iterator[tuple[slice, np.ndarray]]:
    """For successive chunks of `queries`, their (cells, pairs, padded rows) margins without the bias.

    Each of `coefs` is (training rows, classes - 1), as in libsvm. `weight` is their `tail_weight`.
    """
    classes, cells = len(starts) - 1, len(coefs)
    pairs, used = classes * (classes - 1) // 2, cells * (classes - 1)
    sample = gram.sample_distances(letters)
    rbf = gram.Rbf.within(TOLERANCE / 2, weight, gamma, float(np.exp(-gamma * sample).mean()))
    sparse = not rbf.level and gram.share_within(sample, rbf.reach) < SPARSE_BELOW
    width = -(-used // WIDTH) * WIDTH if sparse else -(-used // 4) * 4
    weights = gram.aligned((len(letters), width), np.float32)
    np.concatenate(coefs, axis=1, out=weights[:, :used])
    targets = np.zeros((classes, width), np.int64)
    targets[:, :used] = np.hstack([cell * pairs + pair_numbers(classes) for cell in range(cells)])
    keys, decay = gram.keys_of(letters), gram.decay(rbf, letters.shape[1])

    size = min(1024, gram.padded(CHUNK_BYTES // (8 * cells * pairs + 8 * letters.shape[1]) + 1))
    found = np.empty((size * STRETCH + 2 * gram.BLOCK, 3), np.int32)
    sums = gram.aligned((size, width), np.float32)
    for first in range(0, len(queries), size):
        chunk = queries[first : first + size]
        table = gram.table_of(chunk)
        out = gram.aligned((cells * pairs, gram.padded(len(chunk))), np.float64)
        for label in range(classes):
            start, stop = starts[label : label + 2]
            if not sparse:
                gram.spread(out, targets[label], table, keys[start:stop], weights[start:stop], rbf)
                continue
            touched = np.zeros(len(chunk), bool)
            for row in range(start, stop, STRETCH):
                part = keys[row : min(row + STRETCH, stop)]
                hits = gram.find_near(found, table, len(chunk), part, rbf.reach, False)
                _gather(sums, touched, found[:hits], weights[row:], decay)
            _flush(out, targets[label, :used], sums, touched)
        yield slice(first, first + len(chunk)), out.reshape(cells, pairs, -1)


@lean
def _gather(
    sums: np.ndarray, touched: np.ndarray, found: np.ndarray, weights: np.ndarray, decay: np.ndarray
) -> None:
    width = sums.shape[1]
    for hit in range(len(found)):
        row, query, value = found[hit, 0], found[hit, 1], decay[found[hit, 2]]
        touched[query] = True
        for start in range(0, width, WIDTH):
            at = query * width + start
            store(sums, at, fma(load(weights, row * width + start, WIDTH), value, load(sums, at, WIDTH)))


@lean
def _flush(out: np.ndarray, targets: np.ndarray, sums: np.ndarray, touched: np.ndarray) -> None:
    """Move the sums of one class into `out`. Eight queries at a time fill a cache line there."""
    for first in range(0, len(touched), 8):
        stop, any_touched = min(first + 8, len(touched)), False
        for query in range(first, stop):
            any_touched |= touched[query]
        for column in range(len(targets) if any_touched else 0):
            target = out[targets[column]]
            for query in range(np.uint64(first), np.uint64(stop)):
                target[query] += sums[query, column]
                sums[query, column] = 0
