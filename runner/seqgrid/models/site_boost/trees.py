"""Gradient boosting of oblivious trees.

All nodes of one level ask the same question. That guards against overfitting a few thousand rows, and
makes a tree a few comparisons and one look-up, without branches.
"""

from typing import NamedTuple

import numpy as np

from seqgrid.models.site_boost.tree_kernels import best_split

_BINS = 32
_ROW_SHARE = 0.5
_FEATURE_SHARE = 0.2
_PENALTY = 5.0


class Forest(NamedTuple):
    features: np.ndarray  # (trees, depth) int32
    cuts: np.ndarray  # (trees, depth) float32
    values: np.ndarray  # (trees, outputs, leaves) float32; two classes have one output


def grow(
    columns: np.ndarray, labels: np.ndarray, start: np.ndarray, trees: int, depth: int, rate: float
) -> Forest:
    """Trees whose outputs, added to the (outputs, rows) log odds `start`, predict `labels`.

    `columns` is (features, rows).
    """
    edges = [_edges(column) for column in columns]
    binned = np.array([np.searchsorted(*pair) for pair in zip(edges, columns, strict=True)], np.uint8)
    bins = np.array([len(edge) + 1 for edge in edges])
    truth = labels == np.arange(labels.max() + 1)[-len(start) :, None]
    forest = Forest(
        np.zeros((trees, depth), np.int32),
        np.zeros((trees, depth), np.float32),
        np.zeros((trees, len(start), 1 << depth), np.float32),
    )
    random, totals = np.random.default_rng(0), start.astype(np.float64)
    offered = int(np.ceil(_FEATURE_SHARE * len(columns)))
    for tree in range(trees):
        proba = probabilities(totals)
        gradient, curvature = truth - proba, (proba * (1 - proba)).sum(axis=0)
        # Rows that are already right with confidence say little, so few of them are looked at.
        size = abs(gradient).sum(axis=0) + 1e-12
        chance = np.minimum(1, _ROW_SHARE * size / size.mean())
        rows = np.flatnonzero(random.random(len(labels)) < chance)
        slopes = np.ascontiguousarray((np.vstack([gradient[:, rows], curvature[rows]]) / chance[rows]).T)
        leaf = np.zeros(len(labels), np.uint8)
        for level in range(depth):
            candidates = random.permutation(len(columns))[:offered]
            feature, place = best_split(
                binned, bins, candidates, rows, leaf[rows], 1 << level, slopes, _PENALTY
            )
            forest.features[tree, level], forest.cuts[tree, level] = feature, edges[feature][place]
            leaf = 2 * leaf + (binned[feature] > place)
        leaf = leaf.astype(np.intp)
        weight = np.bincount(leaf, curvature, 1 << depth) + _PENALTY
        forest.values[tree] = [rate * np.bincount(leaf, slope, 1 << depth) / weight for slope in gradient]
        totals += forest.values[tree].take(leaf, axis=1)
    return forest


def probabilities(totals: np.ndarray) -> np.ndarray:
    """From (outputs, rows) log odds, in the same shape."""
    if len(totals) == 1:
        return 1 / (1 + np.exp(-totals.clip(-50, 50)))
    weights = np.exp(totals - totals.max(axis=0))
    return weights / weights.sum(axis=0)


def _edges(column: np.ndarray) -> np.ndarray:
    return np.unique(np.sort(column)[np.arange(1, _BINS) * len(column) // _BINS])
