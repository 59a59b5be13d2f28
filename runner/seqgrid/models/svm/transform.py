"""Sums of the kernel over rows of ten letters or fewer, at a cost that hardly grows with their number.

The kernel is a product over positions, so it applies to an array of all 4^10 words one position at a time.
A word is a *head* of two letters, a *middle* of five and a *tail* of three. The rows that share a head go
into a slab that fits the cache, each spread over all tails; the middle is transformed there; and every
column then reads its own middle and tail, weighted by the kernel between the heads.
"""

from typing import NamedTuple

import numpy as np

from seqgrid.models.svm.gram import RUN, Rbf, aligned, lean
from seqgrid.models.svm.simd import REGISTER, fma, full, item, load, store

TAILS, SLAB, HEADS = 4**3, 4**8, 4**2
COST = 1.2e7  # of one transform, in kernel values
LARGEST_C = 32.0  # beyond it, float32 is too coarse for sums with no level taken off


def suits(codes: np.ndarray, rbf: Rbf, cost: float) -> bool:
    return codes.shape[1] == RUN and cost <= LARGEST_C and rbf.level < 0.5


class Words(NamedTuple):
    """Rows in the order of their words."""

    order: np.ndarray
    rest: np.ndarray  # middle and tail
    starts: np.ndarray  # (HEADS + 1,) where each head begins

    @classmethod
    def of(cls, codes: np.ndarray) -> "Words":
        words = codes @ 16 ** np.arange(RUN)[::-1]
        order = np.argsort(words, kind="stable")  # fast on a fitted model's rows, which come in order
        starts = np.searchsorted(words[order], np.arange(HEADS + 1) * SLAB)
        return cls(order.astype(np.uint32), (words[order] % SLAB).astype(np.uint16), starts)


class Transform(NamedTuple):
    tails: np.ndarray  # (TAILS, TAILS) the kernel on three letters; its corners are those on two and one
    slab: np.ndarray
    level: float

    @classmethod
    def of(cls, rbf: Rbf) -> "Transform":
        letter = np.exp(-rbf.gamma * np.subtract.outer(range(4), range(4)) ** 2.0)
        tails = aligned((TAILS, TAILS), np.float32)
        tails[:] = np.kron(np.kron(letter, letter), letter)
        tails[tails < 1e-12] = 0
        return cls(tails, aligned((SLAB,), np.float32), rbf.level)


@lean
def _mix_middle(slab: np.ndarray, one: float, two: float, three: float) -> None:
    for position in range(5):
        stride = TAILS << 2 * position
        for first in range(0, SLAB, 4 * stride):
            for at in range(first, first + stride, REGISTER):
                a, b = load(slab, at, REGISTER), load(slab, at + stride, REGISTER)
                c, d = load(slab, at + 2 * stride, REGISTER), load(slab, at + 3 * stride, REGISTER)
                store(slab, at, fma(d, three, fma(c, two, fma(b, one, a))))
                store(slab, at + stride, fma(d, two, fma(a + c, one, b)))
                store(slab, at + 2 * stride, fma(a, two, fma(b + d, one, c)))
                store(slab, at + 3 * stride, fma(a, three, fma(b, two, fma(c, one, d))))


@lean
def apply(
    out: np.ndarray, sums: np.ndarray, columns: Words, rows: Words, weights: np.ndarray, transform: Transform
) -> None:
    """`out[column] += sum(weights[row] * kernel(row, column) for each row)`; `sums` is float32 scratch."""
    tails, slab, total = transform.tails, transform.slab, 0.0
    for place in range(len(columns.order)):
        sums[place] = 0
    for head in range(HEADS):
        # Not quite zero, so that what is added to it is never a subnormal number, which is slow.
        for at in range(0, SLAB, TAILS):
            store(slab, at, full(1e-20, np.float32, TAILS))
        for place in range(rows.starts[head], rows.starts[head + 1]):
            weight, rest = item(weights, item(rows.order, place)), item(rows.rest, place)
            at, tail = rest & -TAILS, rest & TAILS - 1
            store(slab, at, fma(load(tails, tail * TAILS, TAILS), weight, load(slab, at, TAILS)))
            total += weight
        _mix_middle(slab, tails[0, 1], tails[0, 2], tails[0, 3])
        for other in range(HEADS):
            factor = tails[head, other]
            if factor:
                for place in range(np.uint64(columns.starts[other]), np.uint64(columns.starts[other + 1])):
                    sums[place] += factor * slab[columns.rest[place]]
    for place in range(len(columns.order)):
        out[columns.order[place]] += sums[place] - transform.level * total
