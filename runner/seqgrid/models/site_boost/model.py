"""Boosted trees over a linear model, on features of a window around a site."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Gt, Le
from scipy.special import log_softmax

from seqgrid.data.sequences import Sequences
from seqgrid.models.held_out import cross_fit
from seqgrid.models.protocol import Arrays, Model, Scores, Shape, Training
from seqgrid.models.site_layout import check_junction, find_junction

_FOLDS = 4
_BLOCK_ROWS = 496  # fits the cache; a power of two would put every row of a block in the same cache sets
_LINEAR_C = 0.03
_LINEAR_SHARE = 0.75  # of the linear model's log odds; the trees supply the rest
_COUNTED_SCALE = 0.5  # counted features are many and weak, so the linear model trusts them less


class SiteBoost(Model):
    """Markov chains describe each stretch of the window; a linear model and boosted trees weigh them.

    >>> windows = ["CAGGTAAG", "AAGGTGAG", "CTCGTCCT", "TTTGTCTC"] * 10
    >>> SiteBoost().fit(windows, ["site", "site", "decoy", "decoy"] * 10).predict(["GAGGTAAG"]).tolist()
    ['site']
    """

    def __init__(
        self,
        trees: Annotated[int, Ge(0)] = 400,
        depth: Annotated[int, Ge(1), Le(8)] = 4,
        rate: Annotated[float, Gt(0), Le(1)] = 0.05,
        junction: Annotated[int, Ge(0)] | None = None,
    ) -> None:
        self.trees = trees
        self.depth = depth
        self.rate = rate
        self.junction = junction

    def check(self, classes: Sequence[str], width: int | None) -> None:
        check_junction(self.junction, width)

    def to_arrays(self) -> Arrays:
        tables = {f"table{place}": table for place, table in enumerate(self._tables)}
        return super().to_arrays() | tables

    def load_arrays(self, arrays: Arrays) -> Self:
        learned = {name: array for name, array in arrays.items() if name.endswith("_")}
        self._tables = [arrays[f"table{place}"] for place in range(len(arrays) - len(learned))]
        return super().load_arrays(learned)

    def _cost(self, shape: Shape) -> tuple[float, int]:
        rows, classes = int(shape.class_rows.sum()), len(shape.class_rows)
        features = 300 + 30 * classes
        growing = self.trees * self.depth * features * classes * (1e-10 * rows + 4e-9 * 2**self.depth)
        measuring = 3e-9 * classes * (shape.length + 1000) * (10 * rows + shape.scored_rows)
        return 0.3 + growing + measuring, int(rows * (12 * shape.length + 32 * features))

    def _fit(self, training: Training) -> None:
        from seqgrid.models.site_boost.features import Features, words_of
        from seqgrid.models.site_boost.trees import grow

        windows, labels = training.rows.matrix(), training.labels
        self.junction_ = find_junction(windows, labels) if self.junction is None else self.junction
        features, words = Features(self.width_, self.junction_), words_of(windows)

        def measure_unseen(learning: np.ndarray, held: np.ndarray) -> np.ndarray:
            tables = features.learn(words.compress(learning, axis=1), labels[learning])
            return features.learned(words.compress(held, axis=1), tables).T

        # A chain flatters the rows that it learned from, and the trees would believe it.
        learned = cross_fit(training, _FOLDS, measure_unseen).T
        self._tables = features.learn(words, labels)
        columns = np.ascontiguousarray(np.vstack([learned, features.counted(words)]))
        self._fit_linear(columns, labels, len(learned))
        forest = grow(columns, labels, self._linear(columns), self.trees, self.depth, self.rate)
        self.split_features_, self.cuts_, self.leaves_ = forest

    def _fit_linear(self, columns: np.ndarray, labels: np.ndarray, learned: int) -> None:
        from sklearn.linear_model import LogisticRegression

        mean, spread = columns.mean(axis=1, dtype=np.float64), columns.std(axis=1, dtype=np.float64)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-5)
        scale[learned:] *= _COUNTED_SCALE
        fitted = LogisticRegression(tol=1e-3, max_iter=1000)
        # scikit-learn 1.10 names the penalty by its inverse.
        fitted.set_params(**{"alpha": 1 / _LINEAR_C} if hasattr(fitted, "alpha") else {"C": _LINEAR_C})
        fitted.fit((columns.T - mean) * scale, labels)
        share = _LINEAR_SHARE if self.trees else 1.0
        prior = np.diff(self.log_prior_) if len(self.classes_) == 2 else self.log_prior_
        self.weights_ = (share * fitted.coef_ * scale).astype(np.float32)
        self.biases_ = share * fitted.intercept_ + (1 - share) * prior - self.weights_ @ mean

    def _linear(self, columns: np.ndarray) -> np.ndarray:
        from seqgrid.models.site_boost.tree_kernels import add_linear

        totals = np.repeat(self.biases_.astype(np.float32)[:, None], columns.shape[1], axis=1)
        add_linear(columns, self.weights_, totals)
        return totals

    def _score(self, rows: Sequences) -> Scores:
        from seqgrid.models.site_boost.features import Features, words_of
        from seqgrid.models.site_boost.tree_kernels import add_trees

        features, windows = Features(self.width_, self.junction_), rows.matrix()
        odds = np.zeros((len(self.classes_), len(rows)))
        for at in range(0, len(rows), _BLOCK_ROWS):
            words = words_of(windows[at : at + _BLOCK_ROWS])
            columns = np.vstack([features.learned(words, self._tables), features.counted(words)])
            totals = self._linear(columns)
            add_trees(columns, self.split_features_, self.cuts_, self.leaves_, totals)
            odds[-len(totals) :, at : at + _BLOCK_ROWS] = totals
        return Scores(np.ascontiguousarray(log_softmax(odds, axis=0).T))
