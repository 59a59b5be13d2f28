"""What a learner says of training rows that it did not see."""

from collections.abc import Callable

import numpy as np

from seqgrid.data.folds import assign_folds
from seqgrid.models.protocol import Training


def cross_fit(
    training: Training, folds: int, learn_and_apply: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Joins `learn_and_apply(learning, held)`, which takes two masks and gives a row for each held row.

    The learner always sees every class, so a class that lies wholly in one fold is on both sides.
    """
    fold_of_row = assign_folds(training.labels, training.groups, folds, seed=0)
    parts = []
    for fold in np.unique(fold_of_row):
        held = fold_of_row == fold
        learning = ~held | ~np.isin(training.labels, training.labels[~held])
        parts.append(learn_and_apply(learning, held))
    return np.concatenate(parts)[np.argsort(np.argsort(fold_of_row, kind="stable"))]
