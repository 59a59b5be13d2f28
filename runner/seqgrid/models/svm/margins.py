"""The margins of new rows, for all pairs of classes and all cells that share a gamma."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from seqgrid.models.svm import gram, transform
from seqgrid.models.svm.gram import lean
from seqgrid.models.svm.simd import fma, load, store

WIDTH = 16
STRETCH = 1024  # training rows searched for neighbours at a time
CHUNK_BYTES = 32 << 20
TRANSFORM_BYTES = 288 << 20


def pair_numbers(classes: int) -> np.ndarray:
    """(classes, classes - 1): the number of the pair that each class forms with each other one."""
    numbers = np.zeros((classes, classes), np.int64)
    numbers[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    return (numbers + numbers.T)[~np.eye(classes, dtype=bool)].reshape(classes, -1)


def fields(
    codes: np.ndarray,
    starts: np.ndarray,
    coefs: Sequence[np.ndarray],
    gamma: float,
    cost: float,
    queries: np.ndarray,
) -> Iterator[tuple[slice, np.ndarray]]:
    """For successive chunks of `queries`, their (cells, pairs, padded rows) margins without the bias.

    Each of `coefs` is (training rows, classes - 1), as in libsvm. `cost` is the largest C.
    """
    classes, cells = len(starts) - 1, len(coefs)
    pairs, used = classes * (classes - 1) // 2, cells * (classes - 1)
    largest = float(max(max(coef.max(), -coef.min()) for coef in coefs))
    sample = gram.sample_distances(codes)
    rbf = gram.Rbf.of(gamma, 2 * largest * np.diff(starts).max(), sample)
    share = gram.share_within(sample, rbf.reach) if rbf.reach < 255 else 1.0
    # Nanoseconds for each query and training row.
    dense, sparse = 0.1 + 0.009 * used, 0.04 + share * (4 + 0.12 * used)
    transformed = cells * pairs * transform.COST * 0.05 / (len(codes) * max(1, len(queries)))
    if transform.suits(codes, rbf, cost) and transformed < min(dense, sparse):
        yield from _transformed(codes, starts, coefs, rbf, queries)
        return

    weights = gram.aligned((len(codes), -(-used // WIDTH) * WIDTH), np.float32)
    np.concatenate(coefs, axis=1, out=weights[:, :used])
    targets = np.zeros((classes, weights.shape[1]), np.int64)
    targets[:, :used] = np.hstack([cell * pairs + pair_numbers(classes) for cell in range(cells)])
    keys = gram.keys_of(codes)
    size = min(
        1024,
        gram.padded(CHUNK_BYTES // (8 * cells * pairs + 16 * codes.shape[1]) + 1),
        gram.padded(len(queries) + 1),
    )
    found = np.empty((size * STRETCH + 2 * gram.BLOCK, 3), np.int32)
    sums, block = gram.aligned((size, weights.shape[1]), np.float32), gram.new_block()
    decay = gram.decay(gamma, min(rbf.reach, 254))
    for first in range(0, len(queries), size):
        chunk = queries[first : first + size]
        columns = gram.Columns.of(chunk)
        out = gram.aligned((cells * pairs, gram.padded(len(chunk))), np.float64)
        for label in range(classes):
            start, stop = starts[label : label + 2]
            if dense < sparse:
                gram.spread_many(
                    out,
                    targets[label, : -(-used // 4) * 4],
                    columns,
                    keys[start:stop],
                    weights[start:stop],
                    rbf,
                    block,
                )
                continue
            touched = np.zeros(len(chunk), bool)
            for row in range(start, stop, STRETCH):
                part = keys[row : min(row + STRETCH, stop)]
                hits = gram.find_near(found, columns, len(chunk), part, rbf.reach, False)
                _gather(sums, touched, found[:hits], weights[row:], decay)
            _flush(out, targets[label, :used], sums, touched)
        yield slice(first, first + len(chunk)), out.reshape(cells, pairs, -1)


def _transformed(
    codes: np.ndarray, starts: np.ndarray, coefs: Sequence[np.ndarray], rbf: gram.Rbf, queries: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    pairs = list(combinations(range(len(starts) - 1), 2))
    spans = [slice(*starts[label : label + 2]) for label in range(len(starts) - 1)]
    size = gram.padded(TRANSFORM_BYTES // (8 * len(coefs) * len(pairs)) + 1)
    plan = transform.Transform.of(rbf)
    for first in range(0, len(queries), size):
        chunk = queries[first : first + size]
        columns, sums = transform.Words.of(chunk), np.empty(len(chunk), np.float32)
        out = gram.aligned((len(coefs), len(pairs), gram.padded(len(chunk))), np.float64)
        for pair, (one, two) in enumerate(pairs):
            rows = transform.Words.of(np.concatenate([codes[spans[one]], codes[spans[two]]]))
            for cell, coef in enumerate(coefs):
                weights = np.concatenate([coef[spans[one], two - 1], coef[spans[two], one]])
                transform.apply(out[cell, pair], sums, columns, rows, weights, plan)
        yield slice(first, first + len(chunk)), out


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
