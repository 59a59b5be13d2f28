"""What a grid of SVMs will cost, and how to cut it into tasks. Times are fitted to one AVX-512 core."""

import math
from collections.abc import Sequence

import numpy as np

from seqgrid.models.protocol import Batch, Shape

PIECE_SECONDS = 20.0
SCORING_SECONDS = 240.0  # one task scores a batch, so a slower one is halved
TRANSFORM_SECONDS = 6e-4
BLOCK_ROWS = 1 << 15  # that the engine scores at once


def plan_lanes(places: Sequence[int], gamma: float, shape: Shape) -> list[Batch]:
    """The batches for up to eight cells that share a gamma."""
    cells = len(places)
    words = 4.0 ** min(shape.length, 20)
    sizes = -words * np.expm1(-shape.class_rows / words)  # equal rows are merged
    first, second = np.triu_indices(len(sizes), 1)
    pair_rows = np.maximum(2, sizes[first] + sizes[second])
    sparse = _is_sparse(gamma, shape.length, pair_rows.max())
    scoring = _scoring_seconds(sizes.sum(), cells, sparse, shape)
    if scoring > SCORING_SECONDS and cells > 1 and not sparse:
        return plan_lanes(places[: cells // 2], gamma, shape) + plan_lanes(places[cells // 2 :], gamma, shape)
    fitting = float(_fitting_seconds(pair_rows, cells, gamma, sparse, shape.length).sum())
    # The coefficients are held three times: as pieces, in the cells, and side by side for scoring.
    memory = 12 * sizes.sum() * cells * len(sizes) + shape.class_rows.sum() * (4 * shape.length + 100)
    memory += pair_rows.max() * (4 * shape.length + 4500) + 512 * cells * len(pair_rows) + (64 << 20)
    if shape.length <= 10:
        memory += min(600 << 20, 16 * cells * len(pair_rows) * min(shape.scored_rows, BLOCK_ROWS))
    pieces = min(len(pair_rows), math.ceil(fitting / PIECE_SECONDS)) if fitting > PIECE_SECONDS else 0
    return [Batch(tuple(places), fitting + scoring, int(memory), pieces)]


def _is_sparse(gamma: float, length: float, rows: float) -> bool:
    """Whether few rows are within the kernel's reach. A letter adds 2.5 +- 2.9 to a squared distance."""
    return (math.log(rows) + 10) / gamma < max(2.5 * length - 8 * math.sqrt(length), length / 1.4)


def _fitting_seconds(rows: np.ndarray, cells: int, gamma: float, sparse: bool, length: float) -> np.ndarray:
    folds = np.minimum(5, np.ceil(5000 / rows))
    if sparse:
        return 2e-11 * rows**2 + (1 + folds) * (4e-7 * rows + 2e-4)
    letter = np.exp(-gamma * np.array([0, 1, 4, 9])) @ np.array([4, 6, 4, 2]) / 16
    crowding = np.maximum(1e-9, 1.5 * rows * letter**length)
    value = (0.028 + 0.0016 * length) * 1e-9
    sweeps = np.where(crowding < 0.5, 10, 21) * (0.3 + 0.7 * cells / 8)
    seconds = rows**2 * value * sweeps
    if length <= 10:
        steps = 9 * cells * np.sqrt(np.maximum(crowding, 0.5))
        seconds = np.minimum(0.75 * seconds, 1.4 * TRANSFORM_SECONDS * steps)
    return (seconds + 1e-6 * rows + 3e-4) * (0.8 + 0.2 * folds)


def _scoring_seconds(rows: float, cells: int, sparse: bool, shape: Shape) -> float:
    classes = len(shape.class_rows)
    value = 0.06 if sparse else 0.03 + 0.0016 * shape.length + 0.0105 * cells * (classes - 1)
    margins = shape.scored_rows * rows * value * 1e-9
    if shape.length <= 10:
        transforms = math.ceil(shape.scored_rows / BLOCK_ROWS) * cells * classes * (classes - 1) / 2
        margins = min(margins, 1.8 * TRANSFORM_SECONDS * transforms)
    return float(margins + shape.scored_rows * cells * (2e-9 * classes**2 + 2e-11 * classes**3))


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
