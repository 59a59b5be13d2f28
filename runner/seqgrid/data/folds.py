"""Inner folds, for models that need predictions on rows they did not see."""

import numpy as np


def assign_folds(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold for each row. Groups stay whole, and each class is spread as evenly as they allow.

    >>> sorted(assign_folds(np.zeros(4, int), np.array([7, 7, 8, 9]), 2, seed=0).tolist())
    [0, 0, 1, 1]
    """
    _, first, group, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    # Large groups go first, while there is still room to even them out.
    order = order[np.argsort(-sizes[order], kind="stable")]
    load = [[0] * folds for _ in range(int(labels.max(initial=0)) + 1)]
    total = [0] * folds
    fold_of_group = np.empty(len(sizes), np.int32)
    for index, label, size in zip(
        order.tolist(), labels[first[order]].tolist(), sizes[order].tolist(), strict=True
    ):
        *_, fold = min(zip(load[label], total, range(folds), strict=True))
        load[label][fold] += size
        total[fold] += size
        fold_of_group[index] = fold
    return fold_of_group[group]
