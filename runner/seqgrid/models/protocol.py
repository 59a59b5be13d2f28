"""What the engine needs from a family of models, and nothing else.

A *cell* is one unfitted estimator: one point of a grid. A family that can share work between cells
overrides `plan`, `_fit_cells` and `_score_cells`; any other writes `_fit` and `_score`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from seqgrid.data.sequences import Sequences
from seqgrid.errors import DataError

Arrays = dict[str, np.ndarray]

DEFAULT_MEMORY = 2 << 30


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that a model learns from."""

    rows: Sequences
    labels: np.ndarray  # (rows,) places in `classes`; every class occurs
    classes: np.ndarray  # (classes,) sorted names
    groups: np.ndarray  # (rows,) inner folds must keep rows of one group together
    memory: int = DEFAULT_MEMORY  # bytes to work in; results must not depend on it

    @classmethod
    def of(cls, X: Any, y: Any, groups: Any = None) -> "Training":
        rows = Sequences.of(X)
        classes, labels = np.unique(np.asarray(y), return_inverse=True)
        if len(labels) != len(rows):
            raise DataError(f"There are {len(rows)} sequences but {len(labels)} labels.")
        if len(classes) < 2:
            raise DataError("Training needs at least two classes.")
        numbered = np.arange(len(rows)) if groups is None else np.unique(groups, return_inverse=True)[1]
        return cls(rows, labels, classes, numbered)


@dataclass(frozen=True, eq=False)
class Shape:
    """The size of a job, known before any row is read."""

    class_rows: np.ndarray  # (classes,) training rows of each class
    length: float  # mean letters a row
    scored_rows: int
    memory: int  # bytes that one task may use


@dataclass(frozen=True)
class Batch:
    """Cells that are fitted and scored in one task, after `pieces` tasks of `fit_piece`."""

    cells: tuple[int, ...]  # places in the list given to `plan`
    seconds: float  # on one core, pieces and scoring included
    memory: int  # the least bytes that its largest task needs
    pieces: int = 0


@dataclass(frozen=True, eq=False)
class Scores:
    log_proba: np.ndarray  # (rows, classes); never NaN
    phase: np.ndarray | None = None  # (rows,) the stage of a cascade that answered, from 1


class Model(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of DNA. `X` is a list of strings or a matrix of alphabet codes.

    Constructors only store their parameters. Their annotations, with `annotated_types` bounds, are what
    an experiment file is checked against. The engine sets `random_state`, where there is one.
    """

    version: ClassVar[int] = 1  # raise it when results change, so that stored ones are not reused
    equal_length: ClassVar[bool] = True  # rows must all be as long as the training rows
    both_strands: ClassVar[bool] = False  # a row and its reverse complement get the same scores
    default_grid: ClassVar[Mapping[str, Sequence[Any]]] = {}  # searched when no parameter is given

    classes_: np.ndarray
    class_count_: np.ndarray  # training rows of each class
    log_prior_: np.ndarray  # the prior that the scores include; a sequence of fragments counts it once
    width_: int  # letters a row, or 0 where any length will do

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self.fit_cells([self], Training.of(X, y, groups))
        return self

    def predict_log_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return next(self.score_cells([self], Sequences.of(X))).log_proba

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self.predict_log_proba(X).astype(np.float64), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        scores = self.predict_log_proba(X)
        order = self.tie_order()
        return self.classes_[order[scores[:, order].argmax(axis=1)]]

    def tie_order(self) -> np.ndarray:
        """Classes in the order that ties go: the larger training class, then by name."""
        return np.argsort(-self.class_count_, kind="stable")

    def check(self, classes: Sequence[str], width: int | None) -> None:
        """Before any work, raise `DataError` if this cell cannot take such classes or rows so wide.

        `width` is None where rows differ in length.
        """

    @classmethod
    def plan(cls, cells: Sequence[Self], shape: Shape) -> list[Batch]:
        """Divide cells into tasks of minutes at most. The engine bundles those that are tiny."""
        return [Batch((place,), *cell._cost(shape)) for place, cell in enumerate(cells)]

    @classmethod
    def fit_piece(cls, cells: Sequence[Self], training: Training, piece: int, pieces: int) -> Arrays:
        """One share of a batch's fitting, which any worker may do."""
        raise NotImplementedError

    @classmethod
    def fit_cells(cls, cells: Sequence[Self], training: Training, pieces: Sequence[Arrays] = ()) -> None:
        """Fit `cells` in place, from the results of all their pieces or from scratch."""
        counts = np.bincount(training.labels)
        width = training.rows.matrix().shape[1] if cls.equal_length else 0
        for cell in cells:
            cell.check(training.classes.tolist(), training.rows.width)
            cell.classes_, cell.class_count_, cell.width_ = training.classes, counts, width
            cell.log_prior_ = np.log(counts / counts.sum())
        cls._fit_cells(cells, training, pieces)

    @classmethod
    def score_cells(cls, cells: Sequence[Self], rows: Sequences) -> Iterator[Scores]:
        """The scores of each of `cells`, which were fitted together. A row's never depend on the others."""
        width = cells[0].width_
        if not len(rows):
            return (Scores(np.empty((0, len(cell.classes_)), np.float32)) for cell in cells)
        if width and rows.width != width:
            odd = int(np.argmax(rows.lengths != width))
            raise DataError(f"Sequence {odd + 1} has {rows.lengths[odd]} letters; the model takes {width}.")
        return cls._score_cells(cells, rows)

    def to_arrays(self) -> Arrays:
        """All that fitting learned, as arrays of numbers or text. By default, the attributes `name_`."""
        learned = {name: value for name, value in vars(self).items() if name.endswith("_")}
        return {name: np.asarray(value) for name, value in learned.items()} | {
            "classes_": np.array(self.classes_.tolist())
        }

    def load_arrays(self, arrays: Arrays) -> Self:
        """Undo `to_arrays` on an unfitted estimator with the same parameters."""
        for name, array in arrays.items():
            if name.startswith("_") or not name.endswith("_"):
                raise ValueError(f"{name!r} is not something that a model learns")
            setattr(self, name, array if array.ndim else array.item())
        return self

    @classmethod
    def _fit_cells(cls, cells: Sequence[Self], training: Training, pieces: Sequence[Arrays]) -> None:
        for cell in cells:
            cell._fit(training)

    @classmethod
    def _score_cells(cls, cells: Sequence[Self], rows: Sequences) -> Iterator[Scores]:
        return (cell._score(rows) for cell in cells)

    def _cost(self, shape: Shape) -> tuple[float, int]:
        """Seconds and bytes that this cell alone needs."""
        raise NotImplementedError

    def _fit(self, training: Training) -> None:
        raise NotImplementedError

    def _score(self, rows: Sequences) -> Scores:
        raise NotImplementedError
