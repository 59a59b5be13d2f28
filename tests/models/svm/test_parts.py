"""The methods that only large problems use, and the steps to probabilities, against plain numpy."""

import os
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from seqgrid.models.encodings import ordinal
from seqgrid.models.protocol import Training
from seqgrid.models.svm import RbfSvm
from seqgrid.models.svm.coupling import couple
from seqgrid.models.svm.sigmoid import fit_sigmoids


@pytest.mark.parametrize(
    ("length", "count", "gamma"),
    [(10, 16000, 0.0625), (10, 16000, 1), (10, 16000, 3), (9, 16000, 2), (20, 8000, 0.5), (50, 7000, 0.125)],
)
def test_large_pairs_meet_the_conditions_for_the_optimum(length, count, gamma, fragments):
    X, y, _ = fragments(length, count, [1, 12])
    X, first = np.unique(X, axis=0, return_index=True)
    y = y[first]
    cells = [RbfSvm(C, gamma) for C in (0.25, 1, 4)]
    RbfSvm.fit_margins(cells, Training.of(X, y))
    # Fitted rows stand class by class, in the order of their numbers.
    order = np.lexsort([*ordinal(X).T[::-1], y])
    X, sign = X[order], np.where(y[order] == 1, 1, -1)
    some = slice(None, None, len(X) // 300)
    kernel = np.exp(-gamma * cdist(ordinal(X[some]), ordinal(X), "sqeuclidean"))
    for cell in cells:
        coef, margins = cell.dual_coef_[:, 0].astype(float), cell.pair_margins(X)[:, 0]
        assert abs(kernel @ coef + cell.terms_[0, 0] - margins[some]).max() < 3e-4
        alpha = coef * sign / cell.C
        assert abs(coef.sum()) < 1e-3 and alpha.min() > -1e-6 and alpha.max() < 1 + 1e-6
        assert (sign * margins)[alpha < 1 - 1e-6].min() > 1 - 1.5e-3
        assert (sign * margins)[alpha > 1e-6].max() < 1 + 1.5e-3


@pytest.mark.parametrize("classes", [2, 3, 17])
def test_coupling_solves_the_system_of_wu_lin_and_weng(classes):
    rng = np.random.default_rng(classes)
    pairs = list(combinations(range(classes), 2))
    margins, slope, offset = rng.normal(size=(len(pairs), 32)), *rng.uniform(0, 3, (2, len(pairs)))
    proba = np.exp(couple(margins, slope, offset))
    for row in range(32):
        wins = np.zeros((classes, classes))
        for (i, j), p in zip(pairs, expit(slope * margins[:, row] + offset), strict=True):
            wins[i, j], wins[j, i] = p, 1 - p
        system = np.ones((classes + 1, classes + 1))
        system[:-1, :-1], system[-1, -1] = np.diag((wins**2).sum(axis=0)) - wins * wins.T, 0
        assert np.allclose(proba[row], np.linalg.solve(system, np.eye(classes + 1)[-1])[:-1], atol=1e-5)


def test_sigmoids_match_logistic_regression_and_never_point_backwards():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=4000)
    positive = rng.random(4000) < expit(1.5 * margins - 1)
    sizes = positive.sum(), (~positive).sum()
    slope, offset = fit_sigmoids(np.array([margins, -margins]), positive, np.ones(4000), sizes, np.ones(2))
    oracle = LogisticRegression(C=1e9).fit(margins[:, None], positive)
    assert np.allclose([slope[0], offset[0]], [oracle.coef_[0, 0], oracle.intercept_[0]], atol=0.01)
    assert 0 < slope[1] < 0.1


@pytest.mark.skipif("SEQGRID_CPUS" not in os.environ, reason="compiles everything again for each CPU")
@pytest.mark.parametrize("cpu", os.environ.get("SEQGRID_CPUS", "generic").split(","))
def test_other_processors(cpu, tmp_path):
    features = {"haswell": "+avx,+avx2,+fma,+bmi,+bmi2", "generic": ""}[cpu]
    settings = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        Path(__file__).parent,
        "-k",
        "not other_proc and not n_best",
    ]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
