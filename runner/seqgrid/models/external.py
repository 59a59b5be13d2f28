"""Any scikit-learn classifier, on a plain encoding of the letters."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any, Literal, Self

import numpy as np
from annotated_types import Interval
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags

from seqgrid.data.sequences import Sequences
from seqgrid.errors import DataError, UsageError, suggest
from seqgrid.models import encodings
from seqgrid.models.protocol import Arrays, Model, Scores, Shape, Training
from seqgrid.models.sharing import ONE_FIT_AT_A_TIME

DENSE_KMERS = 1024


class Sklearn(Model):
    """The classifier at the import path `estimator`. Further keywords are its own parameters.

    - `one-hot`: four columns a position; an ambiguous base sets none.
    - `ordinal`: A, C, T, G as 1 to 4; an ambiguous base is 2.5.
    - `kmer`: k-mer counts of the given strand, scaled to unit length; k-mers with an ambiguous base are
      skipped. Rows may differ in length.

    >>> model = Sklearn("sklearn.neighbors.KNeighborsClassifier", n_neighbors=1)
    >>> model.fit(["AAAA", "CCCC"], ["a", "c"]).predict(["ACCC"]).tolist()
    ['c']
    """

    equal_length = False
    trusted: Sequence[str] = ()  # types that `load_arrays` may build, beyond those that skops trusts

    def __init__(
        self,
        estimator: str = "sklearn.linear_model.LogisticRegression",
        encoding: Literal["auto", "one-hot", "ordinal", "kmer"] = "auto",
        k: Annotated[int, Interval(ge=1, le=12)] = 4,
        random_state: int | None = 0,
        **params: Any,
    ) -> None:
        self.estimator = estimator
        self.encoding = encoding
        self.k = k
        self.random_state = random_state
        self.params = params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep=False) | self.params

    def set_params(self, **params: Any) -> Self:
        own = super().get_params(deep=False)
        for name in own.keys() & params.keys():
            setattr(self, name, params[name])
        self.params = self.params | {name: value for name, value in params.items() if name not in own}
        return self

    def check(self, classes: Sequence[str], width: int | None) -> None:
        self._build()
        if width is None and self.encoding in ("one-hot", "ordinal"):
            raise DataError(f'The {self.encoding} encoding needs rows of one length; try encoding = "kmer".')

    def _build(self) -> BaseEstimator:
        module, _, name = self.estimator.rpartition(".")
        try:
            home = import_module(module)
        except (ImportError, ValueError, TypeError) as error:
            raise UsageError(f"Cannot import the estimator {self.estimator!r}: {error}.") from error
        factory = getattr(home, name, None)
        if not (isinstance(factory, type) and hasattr(factory, "fit") and hasattr(factory, "get_params")):
            classes = (item for item in dir(home) if item[0].isupper())
            raise UsageError(f"{self.estimator!r} is not a scikit-learn estimator. {suggest(name, classes)}")
        # TOML has no tuples, which scikit-learn prefers to lists.
        params = {
            key: tuple(value) if isinstance(value, list) else value for key, value in self.params.items()
        }
        try:
            inner = factory(**params)
        except TypeError as error:
            valid = [*factory._get_param_names(), *super().get_params(deep=False)]  # type: ignore[attr-defined]
            unknown = next((key for key in params if key not in valid), None)
            reason = (
                f"has no parameter {unknown!r}. {suggest(unknown, valid)}" if unknown else f"fails: {error}"
            )
            raise UsageError(f"{name} {reason}") from error
        if not is_classifier(inner):
            raise UsageError(f"{self.estimator!r} is not a classifier.")
        return inner.set_params(random_state=self.random_state) if hasattr(inner, "random_state") else inner

    def _cost(self, shape: Shape) -> tuple[float, int]:
        rows = int(shape.class_rows.sum())
        values = min(4**self.k, shape.length) * 2 if self.encoding == "kmer" else 4 * shape.length
        tables = len(shape.class_rows) * 4**self.k * 24 if self.encoding == "kmer" else 0
        return 1e-3 + 1e-7 * values * (rows + shape.scored_rows), int(16 * rows * values + tables)

    def _fit(self, training: Training) -> None:
        self.encoding_: str = self.encoding
        if self.encoding == "auto":
            self.encoding_ = "one-hot" if training.rows.width else "kmer"
        if self.encoding_ != "kmer":
            self.width_ = training.rows.matrix().shape[1]
        self.inner_ = self._build()
        with ONE_FIT_AT_A_TIME:
            self.inner_.fit(self._encode(training.rows), training.labels)

    def _encode(self, rows: Sequences) -> Any:
        if self.encoding_ == "ordinal":
            return encodings.ordinal(rows.matrix())
        if self.encoding_ == "one-hot":
            return encodings.one_hot(rows.matrix())
        profiles = encodings.kmer_profiles(rows, self.k)
        return (
            profiles
            if 4**self.k > DENSE_KMERS and get_tags(self.inner_).input_tags.sparse
            else profiles.toarray()
        )

    def _score(self, rows: Sequences) -> Scores:
        features = self._encode(rows)
        if hasattr(self.inner_, "predict_joint_log_proba"):  # naive Bayes underflows as probabilities
            return Scores(log_softmax(self.inner_.predict_joint_log_proba(features), axis=1))
        if hasattr(self.inner_, "predict_proba"):
            return Scores(np.log(np.maximum(self.inner_.predict_proba(features), 1e-30)))
        if hasattr(self.inner_, "decision_function"):
            margins = self.inner_.decision_function(features)
            return Scores(log_softmax(np.c_[-margins, margins] if margins.ndim == 1 else margins, axis=1))
        called = self.inner_.predict(features)[:, None] == np.arange(len(self.classes_))
        return Scores(np.log(np.maximum(called, 1e-30)))

    def to_arrays(self) -> Arrays:
        import skops.io

        return super().to_arrays() | {"inner_": np.frombuffer(skops.io.dumps(self.inner_), np.uint8)}

    def load_arrays(self, arrays: Arrays) -> Self:
        import skops.io

        super().load_arrays(arrays)
        content = arrays["inner_"].tobytes()
        if refused := [
            name for name in skops.io.get_untrusted_types(data=content) if name not in self.trusted
        ]:
            options = " ".join(f"--trust {name}" for name in refused)
            raise DataError(
                f"This model holds types that can run code. If you trust its author, add: {options}"
            )
        self.inner_ = skops.io.loads(content, trusted=list(self.trusted))
        return self
