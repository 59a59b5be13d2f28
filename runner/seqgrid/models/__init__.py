"""scikit-learn estimators for DNA, each under the `kind` that an experiment file calls it.

>>> from seqgrid.models import Prior
>>> Prior().fit(["AC", "AG", "TT"], ["x", "x", "y"]).predict(["TT"]).tolist()
['x']
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqgrid.errors import UsageError, suggest

if TYPE_CHECKING:
    from seqgrid.models.protocol import Model

# Families are imported on first use: a run pays only for those it names.
KINDS = {
    "prior": ("prior", "Prior"),
    "rbf-svm": ("svm", "RbfSvm"),
    "splice-hierarchy": ("splice", "SpliceHierarchy"),
    "subspace": ("splice", "Subspace"),
    "rank-svm": ("splice", "RankSvm"),
    "pca-svm": ("splice", "PcaSvm"),
    "edit-nn": ("splice", "EditNearestNeighbour"),
    "site-boost": ("site_boost", "SiteBoost"),
    "markov": ("markov", "Markov"),
    "kmer-bayes": ("kmer_bayes", "KmerBayes"),
    "composition-svm": ("composition_svm", "CompositionSvm"),
    "sklearn": ("external", "Sklearn"),
}


def family(kind: str) -> "type[Model]":
    """The estimator class of a kind."""
    if kind not in KINDS:
        raise UsageError(f"There is no model kind {kind!r}. {suggest(kind, KINDS)}")
    module, name = KINDS[kind]
    return getattr(import_module(f"{__name__}.{module}"), name)


def __getattr__(name: str) -> Any:
    for kind, (_, class_name) in KINDS.items():
        if class_name == name:
            return family(kind)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return ["KINDS", "family", *(name for _, name in KINDS.values())]
