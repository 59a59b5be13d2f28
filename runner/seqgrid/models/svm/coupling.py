"""From the probabilities of pairs to those of classes: the second method of Wu, Lin and Weng (2004).

It finds the `p` that sums to one and minimises `p @ Q @ p`, which libsvm approaches by iteration. Here
`Q @ p = constant` is solved outright, for many rows at once.
"""

import math

import numpy as np

from seqgrid.models.svm.gram import aligned, lean
from seqgrid.models.svm.powers import exp2
from seqgrid.models.svm.simd import cast, full, load, maximum, minimum, store

WIDTH = 16
SUREST = math.log(1e7)  # libsvm's limit on a pair's odds


def couple(margins: np.ndarray, slope: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """(rows, classes) log probabilities, from (pairs, rows) margins and each pair's sigmoid.

    Pairs run (0, 1), (0, 2), ... (1, 2), ..., and `rows` is a multiple of `WIDTH`.
    """
    classes = (1 + math.isqrt(1 + 8 * len(margins))) // 2
    proba = np.empty((classes, margins.shape[1]), np.float32)
    _couple(proba, margins, slope, offset, aligned((classes + 2, classes, WIDTH), np.float64))
    return np.log(proba, out=proba).T


@lean
def _couple(
    proba: np.ndarray, margins: np.ndarray, slope: np.ndarray, offset: np.ndarray, work: np.ndarray
) -> None:
    classes, rows = proba.shape
    line = classes * WIDTH
    solution, inverse = classes * line, (classes + 1) * line  # after Q, whose lower triangle is used
    for start in range(0, rows, WIDTH):
        for i in range(classes):
            store(work, i * line + i * WIDTH, full(0, np.float64, WIDTH))
        pair = 0
        for i in range(classes):
            diagonal = load(work, i * line + i * WIDTH, WIDTH)
            for j in range(i + 1, classes):
                logit = cast(
                    load(margins, pair * rows + start, WIDTH) * slope[pair] + offset[pair], np.float32
                )
                odds = exp2(minimum(maximum(logit, -SUREST), SUREST), math.log2(math.e), 0)
                share = 1 / (1 + odds)
                wins, loses = cast(odds * share, np.float64), cast(share, np.float64)
                diagonal += loses * loses
                store(work, j * line + j * WIDTH, load(work, j * line + j * WIDTH, WIDTH) + wins * wins)
                store(work, j * line + i * WIDTH, 0 - wins * loses)
                pair += 1
            store(work, i * line + i * WIDTH, diagonal)

        # Q = L D L', with L stored above the diagonal. Nothing off Q's diagonal is positive, so the
        # solution is positive; and Q is singular when the pairs agree, so pivots get a floor.
        for i in range(classes):
            pivot, value = load(work, i * line + i * WIDTH, WIDTH), full(1, np.float64, WIDTH)
            floor = pivot * 1e-14
            for j in range(i):
                entry = load(work, i * line + j * WIDTH, WIDTH)
                for k in range(j):
                    entry -= load(work, i * line + k * WIDTH, WIDTH) * load(work, k * line + j * WIDTH, WIDTH)
                factor = entry * load(work, inverse + j * WIDTH, WIDTH)
                store(work, i * line + j * WIDTH, entry)
                store(work, j * line + i * WIDTH, factor)
                pivot -= entry * factor
                value -= factor * load(work, solution + j * WIDTH, WIDTH)
            store(work, inverse + i * WIDTH, 1 / maximum(pivot, floor))
            store(work, solution + i * WIDTH, value)
        total = full(0, np.float64, WIDTH)
        for i in range(classes - 1, -1, -1):
            value = load(work, solution + i * WIDTH, WIDTH) * load(work, inverse + i * WIDTH, WIDTH)
            for j in range(i + 1, classes):
                value -= load(work, i * line + j * WIDTH, WIDTH) * load(work, solution + j * WIDTH, WIDTH)
            store(work, solution + i * WIDTH, value)
            total += value
        for i in range(classes):
            value = maximum(load(work, solution + i * WIDTH, WIDTH) / total, 1e-30)
            store(proba, i * rows + start, cast(value, np.float32))
