"""One-against-one linear SVMs on KL components.

Ranking, projection and hyperplane are all linear, so a fitted model is one weight for each letter and pair.
"""

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge, Gt
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from seqgrid.models.protocol import Shape
from seqgrid.models.sharing import ONE_FIT_AT_A_TIME
from seqgrid.models.splice.evidence import EvidenceModel
from seqgrid.models.splice.transforms import KarhunenLoeve, MahalanobisRanking, OrthonormalEncoder

Penalty = Annotated[float, Gt(0)]
Count = Annotated[int, Ge(1)]


class PcaSvm(EvidenceModel):
    """The paper's SVM: the orthonormal encoding, `components` KL axes, and linear SVMs.

    A class's evidence is half its worst margin against any other.

    >>> PcaSvm().fit(["AAG", "AAT", "CCG", "CCT"], list("xxyy")).predict(["CCA"]).tolist()
    ['y']
    """

    default_grid: ClassVar[Mapping[str, Sequence[Any]]] = {"C": [0.03, 0.1, 0.3]}

    def __init__(self, C: Penalty = 0.1, components: Count = 50) -> None:
        self.C = C
        self.components = components

    def _cost(self, shape: Shape) -> tuple[float, int]:
        rows, classes = int(shape.class_rows.sum()), len(shape.class_rows)
        fitting = rows * (1e-6 * shape.length + 2e-5 * classes * max(1, self.C)) + 5e-3 * classes**2
        scoring = 3e-9 * shape.scored_rows * shape.length * classes**2
        return fitting + scoring, int(rows * (64 * shape.length + 32 * self.components + 8 * classes**2))

    def _columns(self, encoded: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
        return np.arange(encoded.shape[1])

    def _learn(self, windows: np.ndarray, labels: np.ndarray) -> None:
        self.weights_, self.biases_ = self._hyperplanes(OrthonormalEncoder().transform(windows), labels)

    def _hyperplanes(self, encoded: sparse.csr_array, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(columns, pairs) weights and (pairs,) biases. A positive margin favours a pair's first class."""
        columns = self._columns(encoded, labels)
        kept = encoded[:, columns]
        projection = KarhunenLoeve(self.components).fit(kept)
        points = projection.transform(kept)
        planes = np.column_stack(
            [
                _separate(points[labels == first], points[labels == second], self.C)
                for first, second in combinations(np.unique(labels), 2)
            ]
        )
        weights = np.zeros((encoded.shape[1], planes.shape[1]))
        weights[columns] = projection.axes_ @ planes[:-1]
        return weights, planes[-1] - projection.mean_ @ weights[columns]

    def _weigh(self, windows: np.ndarray) -> np.ndarray:
        return _duels(windows, self.weights_, self.biases_).min(axis=2) / 2


class RankSvm(PcaSvm):
    """The paper's RANKSVM: `PcaSvm` on the `features` best columns of the Mahalanobis ranking.

    >>> RankSvm().fit(["AAG", "AAT", "CCG", "CCT"], list("xxyy")).predict(["CCA"]).tolist()
    ['y']
    """

    def __init__(self, C: Penalty = 0.1, components: Count = 50, features: Count = 100) -> None:
        super().__init__(C, components)
        self.features = features

    def _columns(self, encoded: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
        return MahalanobisRanking(self.features).fit(encoded, labels).columns_


class TwoMostSvm(RankSvm):
    """`RankSvm` names the two likeliest classes, and an SVM built on those two alone decides between them.

    The gap between the two highest values of the evidence is that SVM's margin.
    """

    def _learn(self, windows: np.ndarray, labels: np.ndarray) -> None:
        super()._learn(windows, labels)
        encoded = OrthonormalEncoder().transform(windows)
        members = (np.isin(labels, pair) for pair in combinations(range(labels.max() + 1), 2))
        weights, biases = zip(
            *(self._hyperplanes(encoded[rows], labels[rows]) for rows in members), strict=True
        )
        self.pair_weights_, self.pair_biases_ = np.hstack(weights), np.hstack(biases)

    def _weigh(self, windows: np.ndarray) -> np.ndarray:
        screen, rows = super()._weigh(windows), np.arange(len(windows))
        first, second = np.argsort(-screen, axis=1, kind="stable")[:, :2].T
        margin = _duels(windows, self.pair_weights_, self.pair_biases_)[rows, first, second]
        evidence = screen - (screen[rows, second] + abs(margin) / 2 + 1e-9)[:, None]
        evidence[rows, first], evidence[rows, second] = margin / 2, -margin / 2
        return evidence


def _separate(first: np.ndarray, second: np.ndarray, C: float) -> np.ndarray:
    """The weights, then the bias, of the soft-margin hyperplane that has `first` on its positive side."""
    from sklearn.svm import LinearSVC

    if not first.shape[1]:
        return np.array([np.sign(len(first) - len(second))], np.float64)
    # libsvm's time grows with the square of the rows, liblinear's with the rows. liblinear penalises the
    # bias; between the two classes' centres, and scaled up, too little is left of it to matter.
    centre = (first.mean(axis=0) + second.mean(axis=0)) / 2
    solver = LinearSVC(C=C, loss="hinge", intercept_scaling=3, tol=0.03, max_iter=2000, random_state=0)
    # On so few rows, scikit-learn's checks take longer than the solver.
    with (
        ONE_FIT_AT_A_TIME,
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        solver.fit(np.vstack([first, second]) - centre, np.repeat([1, 0], [len(first), len(second)]))
    return np.append(solver.coef_[0], solver.intercept_[0] - centre @ solver.coef_[0])


def _duels(windows: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """(rows, classes, classes): the margin of each class over each other one, and infinity over itself."""
    margins = OrthonormalEncoder().transform(windows) @ weights + biases
    classes = int(np.sqrt(2 * len(biases))) + 1
    first, second = np.triu_indices(classes, 1)
    duels = np.full((len(windows), classes, classes), np.inf)
    duels[:, first, second], duels[:, second, first] = margins, -margins
    return duels
