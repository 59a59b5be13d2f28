"""The inner loops of growing and evaluating oblivious trees."""

import numpy as np

from seqgrid.jit import kernel


@kernel()
def best_split(
    binned: np.ndarray,
    bins: np.ndarray,
    candidates: np.ndarray,
    rows: np.ndarray,
    leaf: np.ndarray,
    leaves: int,
    slopes: np.ndarray,
    penalty: float,
) -> tuple[int, int]:
    """The feature, and the last bin on its low side, that gain most when every leaf is split there.

    `binned` is (features, all rows). `leaf` and `slopes` follow `rows`; a row of `slopes` holds the
    gradient of each output, then the curvature that they share.
    """
    terms = slopes.shape[1]
    best, best_feature, best_bin = -1.0, 0, 0
    for feature in candidates:
        column, count = binned[feature], bins[feature]
        sums = np.zeros((leaves, count, terms))
        for at in range(len(rows)):
            node, place = leaf[at], column[rows[at]]
            for term in range(terms):
                sums[node, place, term] += slopes[at, term]
        gains = np.zeros(count)
        for node in range(leaves):
            below = sums[node]
            for place in range(1, count):
                for term in range(terms):
                    below[place, term] += below[place - 1, term]
            for place in range(count - 1):
                low = high = 0.0
                for term in range(terms - 1):
                    low += below[place, term] ** 2
                    high += (below[count - 1, term] - below[place, term]) ** 2
                weight, total = below[place, terms - 1], below[count - 1, terms - 1]
                gains[place] += low / (weight + penalty) + high / (total - weight + penalty)
        for place in range(count - 1):
            if gains[place] > best:
                best, best_feature, best_bin = gains[place], feature, place
    return best_feature, best_bin


@kernel()
def add_trees(
    columns: np.ndarray, features: np.ndarray, cuts: np.ndarray, values: np.ndarray, totals: np.ndarray
) -> None:
    """Add every tree's leaf to `totals`, (outputs, rows). `columns` is (features, rows)."""
    rows = columns.shape[1]
    leaf = np.empty(rows, np.uint32)
    for tree in range(len(features)):
        for row in range(rows):
            leaf[row] = 0
        for level in range(features.shape[1]):
            column, cut = columns[features[tree, level]], cuts[tree, level]
            for row in range(rows):
                leaf[row] = 2 * leaf[row] + (column[row] > cut)
        for output in range(len(totals)):
            total, value = totals[output], values[tree, output]
            for row in range(rows):
                total[row] += value[leaf[row]]


@kernel()
def add_linear(columns: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """`totals += weights @ columns`, rounded alike for a row whatever its neighbours, unlike BLAS."""
    for output in range(len(totals)):
        total = totals[output]
        for feature in range(len(columns)):
            column, weight = columns[feature], weights[output, feature]
            for row in range(len(total)):
                total[row] += weight * column[row]
