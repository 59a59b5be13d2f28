"""What a grid of SVMs will cost, and how to cut it into tasks."""

import math
from collections.abc import Sequence

import numpy as np

from seqgrid.models.protocol import Batch, Shape

PIECE_SECONDS = 40.0


def _mean_kernel(gamma: float, length: float) -> float:
    """Between random rows."""
    return (np.exp(-gamma * np.array([0, 1, 4, 9])) @ np.array([4, 6, 4, 2]) / 16) ** length


def plan_lanes(places: Sequence[int], gamma: float, shape: Shape) -> Batch:
    """The batch for up to eight cells that share a gamma."""
    sizes = np.minimum(shape.class_rows, 4.0 ** min(shape.length, 20))
    rows, classes, cells = sizes.sum(), len(sizes), len(places)
    first, second = np.triu_indices(classes, 1)
    pair_rows = sizes[first] + sizes[second]
    crowding = pair_rows * _mean_kernel(gamma, shape.length)
    passes = np.where(crowding < 1e-4, 0.5, 8 + 4 * np.log1p(crowding))
    element = (0.15 + 0.002 * shape.length) * 1e-9
    fitting = float((pair_rows**2 * passes * element + pair_rows * 2e-6 + 1e-3).sum())
    dense = crowding.mean() >= 1e-4
    scoring = shape.scored_rows * (
        rows * (element + dense * 1e-11 * cells * classes) + 3e-9 * cells * classes**2
    )
    memory = int(8 * rows * cells * classes + pair_rows.max() * (24 * shape.length + 600)) + (96 << 20)
    pieces = min(len(pair_rows), math.ceil(fitting / PIECE_SECONDS)) if fitting > PIECE_SECONDS else 0
    return Batch(tuple(places), fitting + scoring, memory, pieces)


def share_pairs(sizes: np.ndarray, pieces: int) -> list[list[int]]:
    """The numbers of the pairs that each piece fits, so that pieces take about as long as each other."""
    first, second = np.triu_indices(len(sizes), 1)
    work = (sizes[first] + sizes[second]).astype(float) ** 2
    shares: list[list[int]] = [[] for _ in range(pieces)]
    loads = np.zeros(pieces)
    for pair in np.argsort(-work, kind="stable").tolist():
        lightest = int(loads.argmin())
        shares[lightest].append(pair)
        loads[lightest] += work[pair]
    return shares
