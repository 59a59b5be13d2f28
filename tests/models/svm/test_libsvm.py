"""Agreement with libsvm, through scikit-learn for margins and libsvm-official for probabilities."""

import ctypes

import numpy as np
import pytest
from libsvm.svmutil import svm_predict, svm_train

from seqgrid.models.encodings import ordinal
from seqgrid.models.protocol import Training
from seqgrid.models.svm import RbfSvm

GRID = [0.0625, 0.125, 0.25, 0.5, 1, 2, 3, 4]


def fitted(costs, gammas, X, y):
    cells = [RbfSvm(C, gamma) for gamma in gammas for C in costs]
    RbfSvm.fit_cells(cells, Training.of(X, y))
    return cells


@pytest.mark.parametrize("length", [10, 20, 50])
def test_margins_across_the_grid(length, fragments, error_from_libsvm):
    X, y, _ = fragments(length, 500, [1, 3, 12])
    unseen = fragments(length, 60, test=True)[0]
    near = X[40:70].copy()
    near[:, 3] = (near[:, 3] + 1) % 4
    # Duplicates, conflicting labels, near copies, and a class with one member.
    X = np.vstack([X, X[:20], X[:5], X[20:40], near, unseen[:1]])
    y = np.concatenate([y, y[:20], y[:5], np.where(y[20:40] == 1, 3, 1), y[50:80], [16]])
    queries = np.vstack([X[:80], unseen])
    cells = fitted(GRID, GRID, X, y)
    for cell in [*cells[::5], cells[7], cells[56], cells[63]]:
        assert error_from_libsvm(cell, X, y, queries) < 5e-3, cell


@pytest.mark.parametrize(
    ("length", "costs", "gammas"),
    [
        (3, [0.1, 10], [0.05, 1]),
        (7, [0.001, 1, 100], [0.01, 0.3, 50]),
        (25, [1, 30, 1000], [1e-5, 0.001, None]),
        (60, [0.5, 10, 1e6], [None, 0.04, 0.2]),
        (141, [1, 100], [0.0005, None, 0.03, 1]),
        (1000, [1, 100], [1e-4, None, 0.0625]),
    ],
)
def test_margins_outside_the_grid(length, costs, gammas, fragments, error_from_libsvm):
    classes = [7, 12] if length < 1000 else [7, 11, 12, 16]
    X, y, _ = fragments(length, 300, classes)
    queries = np.vstack([X[:30], fragments(length, 30, test=True)[0]])
    for cell in fitted(costs, gammas, X, y):
        assert error_from_libsvm(cell, X, y, queries) < 5e-3, cell


@pytest.mark.parametrize("seed", range(12))
def test_margins_on_families_of_near_copies(seed, error_from_libsvm):
    rng = np.random.default_rng(seed)
    length, count = rng.integers(4, 70), rng.integers(20, 400)
    ancestors = rng.choice(4, (rng.integers(2, 60), length), p=rng.dirichlet([2] * 4))
    ancestors[0], ancestors[1] = 0, 2  # as far apart as rows can be
    X = ancestors[rng.integers(len(ancestors), size=count)]
    X = np.where(rng.random(X.shape) < rng.choice([0.02, 0.1, 0.3]), rng.integers(4, size=X.shape), X)
    y = np.r_[0, 1, 2, rng.choice(3, count - 3, p=[0.6, 0.3, 0.1])]
    for cell in fitted(10 ** rng.uniform(-1.5, 1.3, 3), 10 ** rng.uniform(-2, 0.6, 2), X, y):
        assert error_from_libsvm(cell, X, y, X[:100]) < 5e-3, cell


@pytest.mark.parametrize(("length", "C", "gamma"), [(10, 0.25, 0.125), (20, 1, 0.0625)])
def test_n_best_is_within_a_point_of_libsvm(length, C, gamma, fragments):
    classes = [0, 3, 4, 6, 7, 8, 10, 11, 12, 14, 16]
    X, y, _ = fragments(length, 5000, classes)
    unseen, truth, _ = fragments(length, 5000, classes, test=True)
    ctypes.CDLL(None).srand(0)  # libsvm draws its folds from C's generator
    oracle = svm_train(y, ordinal(X), f"-c {C} -g {gamma} -b 1 -q")
    expected = np.array(svm_predict(truth, ordinal(unseen), oracle, "-b 1 -q")[2])
    expected = expected[:, np.argsort(oracle.get_labels())]

    def n_best(proba):
        own = proba[np.arange(len(truth)), np.searchsorted(classes, truth)]
        ranks = (proba > own[:, None]).sum(axis=1)
        return np.array([(ranks < n).mean() for n in range(1, 11)])

    ours = n_best(RbfSvm(C, gamma).fit(X, y).predict_proba(unseen))
    assert abs(ours - n_best(expected)).max() < 0.01, ours - n_best(expected)
