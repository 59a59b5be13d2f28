"""The estimator: how cells, pairs of classes and pieces of work fit together."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from annotated_types import Gt, Le
from sklearn.utils.validation import check_is_fitted

from seqgrid.data.sequences import Sequences
from seqgrid.errors import DataError, UsageError
from seqgrid.models.protocol import Arrays, Batch, Model, Scores, Shape, Training
from seqgrid.models.svm.planning import plan_lanes, share_pairs
from seqgrid.models.svm.rows import Distinct, coded

if TYPE_CHECKING:
    from seqgrid.models.svm.pair import Solution

MOST_CLASSES = 200
MOST_LETTERS = 7000  # squared distances are 16-bit numbers
LARGEST_C = 1e6
CELLS_AT_ONCE = 8


class RbfSvm(Model):
    """libsvm's one-against-one C-SVM with an RBF kernel, on A, C, T, G as the numbers 1, 2, 3, 4.

    `gamma` defaults to `0.8 / length`, which is scikit-learn's "scale" for evenly mixed letters.
    `random_state` draws the inner folds for the probabilities; margins do not depend on it beyond the
    solver's tolerance.

    >>> model = RbfSvm(C=4).fit(["AAAA", "AACA", "GGTG", "GGGG"], ["x", "x", "y", "y"])
    >>> model.predict(["ACAA", "GTGG"]).tolist()
    ['x', 'y']
    >>> model.pair_margins(["AAAA"]).round(1).tolist()
    [[1.0]]
    """

    codes_: np.ndarray  # (distinct rows, codes) class by class
    starts_: np.ndarray  # (classes + 1,) where each class begins
    dual_coef_: np.ndarray  # (distinct rows, classes - 1) a row's coefficient against each other class
    terms_: np.ndarray  # (3, pairs) bias, and the sigmoid's slope and offset; no slope if fitted without

    def __init__(
        self,
        C: Annotated[float, Gt(0), Le(LARGEST_C)] = 1.0,
        gamma: Annotated[float, Gt(0)] | None = None,
        random_state: int = 0,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.random_state = random_state

    def check(self, classes: Sequence[str], width: int | None) -> None:
        if not 0 < self.C <= LARGEST_C or not 0 < self._gamma(1) < np.inf:
            raise UsageError(
                f"rbf-svm needs a C above 0 and up to {LARGEST_C:g}, and a finite gamma above 0."
            )
        if len(classes) > MOST_CLASSES:
            raise DataError(
                f"rbf-svm fits every pair of classes and takes at most {MOST_CLASSES} classes, "
                f"not {len(classes)}. Use markov or kmer-bayes, or a higher rank as the label."
            )
        if not width:
            raise DataError("rbf-svm needs sequences of one length. Cut them into [fragments].")
        if width > MOST_LETTERS:
            raise DataError(f"rbf-svm takes at most {MOST_LETTERS} letters a row, not {width}.")

    def pair_margins(self, X: Any) -> np.ndarray:
        """(rows, pairs) decision values in libsvm's order, (0, 1), (0, 2), ...; positive for the first."""
        check_is_fitted(self)
        rows = Sequences.of(X)
        if len(rows) and rows.width != self.width_:
            raise DataError(f"The model takes sequences of {self.width_} letters.")
        margins = np.empty((len(rows), self.terms_.shape[1]))
        for chunk, fields in self._fields([self], rows):
            margins[chunk] = fields[0].T[: chunk.stop - chunk.start] + self.terms_[0]
        return margins

    @classmethod
    def fit_margins(cls, cells: Sequence[Self], training: Training) -> None:
        """Fit `cells` without probabilities. They then answer only `pair_margins`."""
        for cell in cells:
            cell.check(training.classes.tolist(), training.rows.width)
            cell.classes_, cell.class_count_ = training.classes, np.bincount(training.labels)
            cell.width_ = training.rows.matrix().shape[1]
        cls._fit_cells(cells, training, (), probability=False)

    @classmethod
    def plan(cls, cells: Sequence[Self], shape: Shape) -> list[Batch]:
        lanes = cls._lanes(cells, shape.length)
        return [batch for gamma, places in lanes for batch in plan_lanes(places, gamma, shape)]

    @classmethod
    def fit_piece(cls, cells: Sequence[Self], training: Training, piece: int, pieces: int) -> Arrays:
        pairs = share_pairs(np.bincount(training.labels), pieces)[piece]
        arrays = {"pairs": np.array(pairs, np.int64)}
        for pair, solution in cls._solve(cells, training, cls._distinct(cells, training), pairs, True):
            arrays[f"coef{pair}"], arrays[f"terms{pair}"] = solution
        return arrays

    @classmethod
    def _fit_cells(
        cls, cells: Sequence[Self], training: Training, pieces: Sequence[Arrays], probability: bool = True
    ) -> None:
        seeds = {cell.random_state for cell in cells}
        if len(seeds) > 1:
            for seed in seeds:
                cls._fit_cells(
                    [cell for cell in cells if cell.random_state == seed], training, (), probability
                )
            return
        distinct = cls._distinct(cells, training)
        starts, pairs = distinct.starts, list(combinations(range(len(training.classes)), 2))
        solved: Iterable[tuple[int, tuple[np.ndarray, np.ndarray]]]
        if pieces:
            solved = (
                (n, (piece[f"coef{n}"], piece[f"terms{n}"])) for piece in pieces for n in piece["pairs"]
            )
        else:
            solved = cls._solve(cells, training, distinct, range(len(pairs)), probability)
        coefs = np.empty((len(cells), len(starts) - 2, starts[-1]), np.float32)
        terms = np.empty((len(cells), 3, len(pairs)))
        for number, (coef, terms[:, :, number]) in solved:
            first, second = pairs[number]
            split = starts[first + 1] - starts[first]
            coefs[:, second - 1, starts[first] : starts[first + 1]] = coef[:, :split]
            coefs[:, first, starts[second] : starts[second + 1]] = coef[:, split:]
        for cell, coef, own_terms in zip(cells, coefs, terms, strict=True):
            cell.codes_, cell.starts_, cell.terms_ = distinct.codes, starts, own_terms
            cell.dual_coef_ = coef.reshape(coef.shape[::-1])
            cell.dual_coef_[:] = coef.T.copy()

    @classmethod
    def _distinct(cls, cells: Sequence[Self], training: Training) -> Distinct:
        return Distinct.of(training, cells[0].random_state)

    @classmethod
    def _solve(
        cls,
        cells: Sequence[Self],
        training: Training,
        distinct: Distinct,
        numbers: Iterable[int],
        probability: bool,
    ) -> Iterator[tuple[int, "Solution"]]:
        from seqgrid.models.svm.pair import Pair, Solution

        pairs = list(combinations(range(len(training.classes)), 2))
        lanes = cls._lanes(cells, training.rows.matrix().shape[1])
        costs = np.array([cell.C for cell in cells], np.float64)
        for number in numbers:
            pair = Pair(distinct, *pairs[number])
            coef, terms = np.empty((len(cells), pair.count), np.float32), np.empty((len(cells), 3))
            for gamma, places in lanes:
                coef[places], terms[places] = pair.fit(gamma, costs[places], probability)
            yield number, Solution(coef, terms)

    @classmethod
    def _score_cells(cls, cells: Sequence[Self], rows: Sequences) -> Iterator[Scores]:
        from seqgrid.models.svm.coupling import couple

        if not all(cell.terms_[1].any() for cell in cells):
            raise UsageError("This SVM was fitted without probabilities. Use pair_margins.")
        ready: dict[int, np.ndarray] = {}
        lanes = {min(places): places for _, places in cls._lanes(cells, cells[0].width_)}
        for place in range(len(cells)):
            if place in lanes:
                together = [cells[other] for other in lanes[place]]
                scores = np.empty((len(together), len(rows), len(cells[0].classes_)), np.float32)
                for chunk, fields in cls._fields(together, rows):
                    for cell, field, out in zip(together, fields, scores, strict=True):
                        bias, slope, offset = cell.terms_
                        out[chunk] = couple(field, slope, offset + slope * bias)[: chunk.stop - chunk.start]
                ready.update(zip(lanes[place], scores, strict=True))
            yield Scores(ready.pop(place))

    @classmethod
    def _fields(cls, cells: Sequence[Self], rows: Sequences) -> Iterator[tuple[slice, np.ndarray]]:
        from seqgrid.models.svm.margins import fields

        one = cells[0]
        coefs = [cell.dual_coef_ for cell in cells]
        return fields(
            one.codes_,
            one.starts_,
            coefs,
            one._gamma(one.width_),
            max(cell.C for cell in cells),
            coded(rows.matrix()),
        )

    @classmethod
    def _lanes(cls, cells: Sequence[Self], length: float) -> list[tuple[float, list[int]]]:
        """The places of the cells that can be solved together, with their gamma."""
        alike: dict[tuple[float, int], list[int]] = {}
        for place in sorted(range(len(cells)), key=lambda place: cells[place].C):
            alike.setdefault((cells[place]._gamma(length), cells[place].random_state), []).append(place)
        return [
            (gamma, places[start : start + CELLS_AT_ONCE])
            for (gamma, _), places in alike.items()
            for start in range(0, len(places), CELLS_AT_ONCE)
        ]

    def _gamma(self, length: float) -> float:
        return 0.8 / length if self.gamma is None else float(self.gamma)
