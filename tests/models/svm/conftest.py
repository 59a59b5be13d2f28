from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC

from seqgrid.data.fragments import Cut
from seqgrid.data.load import read_dataset
from seqgrid.data.source import Source
from seqgrid.models.encodings import ordinal


@pytest.fixture(scope="session")
def fragments():
    """Draws (matrix, labels, genes) from the training or test genes of markers17."""
    dataset = read_dataset(Source(path="builtin:markers17", label="species"), Path())

    def draw(length, count, classes=range(17), test=False):
        cut = Cut(length, length)
        genes, offsets = cut.origins(dataset.sequences.lengths)
        labels = dataset.class_index[genes]
        eligible = np.flatnonzero(np.isin(labels, classes) & ((genes % 4 == 0) == test))
        chosen = np.random.default_rng(length).permutation(eligible)[:count]
        return cut.rows(dataset.sequences, genes[chosen], offsets[chosen]), labels[chosen], genes[chosen]

    return draw


@pytest.fixture(scope="session")
def error_from_libsvm():
    """The largest difference between a fitted cell's margins and those of a tightly converged libsvm."""

    def error(cell, X, y, queries):
        gamma = cell.gamma or 0.8 / X.shape[1]
        oracle = SVC(C=cell.C, gamma=gamma, tol=1e-6, decision_function_shape="ovo").fit(ordinal(X), y)
        expected = oracle.decision_function(ordinal(queries))
        expected = -expected[:, None] if expected.ndim == 1 else expected  # two classes are reported reversed
        return abs(cell.pair_margins(queries) - expected).max()

    return error
