"""Measures that come from a cell's stored counts, and the choice between cells."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from seqgrid.store.manifest import Evaluate

MISS = np.iinfo(np.uint16).max  # the rank of a sequence that could not be scored

Merit = tuple[float, float]
Summary = Mapping[str, Any]  # a stored result: `seconds`, and `subsets` -> tally name -> counts


def class_measures(labels: np.ndarray, calls: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes among `labels`, with the recall and F1 of each. A call of -1 is no class."""
    size = int(max(labels.max(initial=0), calls.max(initial=0))) + 1
    true = np.bincount(labels, minlength=size)
    called = np.bincount(calls + 1, minlength=size + 1)[1:]
    right = np.bincount(labels[labels == calls], minlength=size)
    present = np.flatnonzero(true)
    return present, right[present] / true[present], 2 * right[present] / (true + called)[present]


def tally_name(level: str, combine: str, fragments: bool) -> str:
    return combine if fragments and level == "sequence" else "rows"


def tally_of(summary: Summary, subset: str, level: str, combine: str) -> Mapping[str, Any]:
    tallies = summary["subsets"][subset]
    return tallies[tally_name(level, combine, fragments=len(tallies) > 1)]


def measure(tally: Mapping[str, Any], name: str) -> float:
    if name.startswith("top"):
        return sum(tally["ranks"][: int(name[3:])]) / max(1, tally["total"])
    return tally[name]


def deciding_subset(summary: Summary) -> str:
    """The subset on which a result is compared with others of its stage."""
    return next(name for name in ("validation", "test", "train") if name in summary["subsets"])


def merit(summary: Summary, evaluate: Evaluate) -> Merit:
    """Higher is better: the experiment's measure, then the log loss of the rows to settle ties."""
    subset = deciding_subset(summary)
    value = measure(tally_of(summary, subset, evaluate.level, evaluate.combine), evaluate.measure)
    # Rounded, so that noise at the solver's tolerance seldom decides.
    tie_break = -round(summary["subsets"][subset]["rows"]["log_loss"], 3)
    return -value if evaluate.measure == "log_loss" else value, tie_break
