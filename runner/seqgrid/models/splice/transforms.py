"""The paper's encoding, feature ranking and KL transform, as scikit-learn transformers."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.extmath import randomized_svd

from seqgrid.data import alphabet
from seqgrid.data.sequences import Sequences

SYMBOLS = "AGTCDNSR"
_SYMBOL_OF_CODE = np.array(
    [SYMBOLS.index(letter if letter in SYMBOLS else "N") for letter in alphabet.LETTERS], np.int32
)
_EXACT_COLUMNS = 1000  # an eigendecomposition is cubic in the columns


class OrthonormalEncoder(TransformerMixin, BaseEstimator):
    """Windows to a sparse (rows, 8 x letters) matrix. Ambiguity letters outside `SYMBOLS` count as N.

    >>> OrthonormalEncoder().fit_transform(["T"]).toarray().tolist()
    [[0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, X: Any) -> sparse.csr_array:
        windows = Sequences.of(X).matrix()
        rows, width = windows.shape
        columns = _SYMBOL_OF_CODE[windows] + len(SYMBOLS) * np.arange(width, dtype=np.int32)
        starts = (np.arange(rows + 1) * width).astype(sparse.get_index_dtype(maxval=windows.size))
        ones = np.ones(windows.size, np.float32)
        return sparse.csr_array((ones, columns.ravel(), starts), shape=(rows, len(SYMBOLS) * width))


class MahalanobisRanking(TransformerMixin, BaseEstimator):
    """Keeps the `features` columns whose class means lie furthest from their mean, in units of variance.

    The paper sums d_i + d_j over pairs of classes i <= j, which is a multiple of the sum of every d_i.

    >>> MahalanobisRanking(1).fit([[1, 0], [0, 0], [1, 1], [0, 1]], list("aabb")).columns_.tolist()
    [1]
    """

    def __init__(self, features: int = 100) -> None:
        self.features = features

    def fit(self, X: Any, y: Any) -> Self:
        values = sparse.csr_array(X)
        _, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
        sums = (labels == np.arange(len(sizes))[:, None]).astype(np.float64) @ values
        mean = sums.sum(axis=0) / len(labels)
        variance = np.bincount(values.indices, values.data**2, len(mean)) / len(labels) - mean**2
        spread = ((sums / sizes[:, None] - mean) ** 2).sum(axis=0)
        self.scores_ = np.divide(spread, variance, out=np.zeros_like(spread), where=variance > 1e-12)
        self.columns_ = np.argsort(-self.scores_, kind="stable")[: self.features]
        return self

    def transform(self, X: Any) -> np.ndarray:
        return sparse.csr_array(X)[:, self.columns_].toarray()


class KarhunenLoeve(TransformerMixin, BaseEstimator):
    """Projects on the first `components` principal axes, or on as many as the rows span.

    >>> abs(KarhunenLoeve(2).fit_transform(np.array([[0, 0], [3, 4]]))).round(1).tolist()
    [[2.5], [2.5]]
    """

    def __init__(self, components: int = 50, centre: bool = True) -> None:
        self.components = components
        self.centre = centre

    def fit(self, X: Any, y: Any = None) -> Self:
        values = sparse.csr_array(X)
        totals = values.sum(axis=0, dtype=np.float64)
        self.mean_ = totals / values.shape[0] * self.centre
        # Half of the encoding's columns are for ambiguity letters, which most data never use.
        used = np.flatnonzero(np.bincount(values.indices))
        dense = values[:, used].toarray().astype(np.result_type(values.dtype, np.float32), copy=False)
        dense -= self.mean_[used]
        if len(used) <= _EXACT_COLUMNS:
            variances, axes = np.linalg.eigh((dense.T @ dense).astype(np.float64))
        else:
            _, lengths, rows = randomized_svd(dense, self.components, random_state=0)
            variances, axes = lengths**2, rows.T
        best = np.argsort(-variances)[: self.components]
        best = best[variances[best] > 1e-6 * variances.max(initial=0)]
        self.axes_ = np.zeros((len(totals), len(best)))
        self.axes_[used] = axes[:, best]
        return self

    def transform(self, X: Any) -> np.ndarray:
        return X @ self.axes_ - self.mean_ @ self.axes_
