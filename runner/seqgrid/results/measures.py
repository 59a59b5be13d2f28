"""Measures of the chosen cells on the test side, from the scores stored for each row."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from seqgrid.results.counts import class_measures, tally_name
from seqgrid.results.nbest import Row, heading, levels
from seqgrid.results.run import Entry, Run

FEW_CLASSES = 5  # up to this many, curves and phases get a correlation column for each class


@dataclass(frozen=True, eq=False)
class Calls:
    """One repeat's test rows."""

    labels: np.ndarray
    calls: np.ndarray  # -1 for a sequence too short to score
    classes: np.ndarray  # (rows, kept) best first
    log_proba: np.ndarray  # (rows, kept)
    phase: np.ndarray | None

    @classmethod
    def of(cls, scores: dict[str, np.ndarray], tally: str) -> "Calls":
        labels, calls, classes, log_proba = (
            scores[f"{tally}.{part}"] for part in ("label", "call", "classes", "log_proba")
        )
        return cls(labels, calls, classes, log_proba, scores.get(f"{tally}.phase"))

    def error(self, rows: np.ndarray | slice = slice(None)) -> float | None:
        wrong = self.labels[rows] != self.calls[rows]
        return float(wrong.mean()) if len(wrong) else None

    def by_class(self, classes: int, rows: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """Each class against the rest. NaN where a measure has nothing to divide by."""
        labels, calls = self.labels[rows], self.calls[rows]
        total = len(labels)
        true, called, right = (
            np.bincount(values, minlength=classes).astype(float)
            for values in (labels, calls[calls >= 0], labels[labels == calls])
        )
        with np.errstate(invalid="ignore"):
            return {
                "rows": true,
                "recall": right / true,
                "precision": right / called,
                "error_of_all_rows": (true - right) / total,
                "error_within_class": 1 - right / true,
                "correlation": (right * total - true * called)
                / np.sqrt(true * called * (total - true) * (total - called)),
            }

    @property
    def gap(self) -> np.ndarray:
        """Confidence: how far the first class is ahead of the second."""
        return np.where(self.calls < 0, -np.inf, self.log_proba[:, 0] - self.log_proba[:, 1])


def tested(run: Run, combine: str, entries: Iterable[Entry]) -> Iterator[tuple[Row, list[Calls]]]:
    """The heading and the repeats of each model, setting and level that has test scores."""
    for entry in entries:
        stored = [scores for search in run.entries[entry] if (scores := run.scores(search))]
        for level in levels(entry[1]) if stored else ():
            name = tally_name(level, combine, fragments=bool(entry[1].length))
            repeats = [Calls.of(one, name) for one in stored]
            yield heading(entry) | {"level": level}, repeats


def summary_rows(repeats: list[Calls], names: list[str]) -> Iterator[Row]:
    errors = [one.error() or 0.0 for one in repeats]
    recalls, f1s = zip(*(class_measures(one.labels, one.calls)[1:] for one in repeats), strict=True)
    yield {
        "error": fmean(errors),
        "sd": stdev(errors) if len(errors) > 1 else None,
        "balanced_accuracy": fmean(map(np.mean, recalls)),
        "macro_f1": fmean(map(np.mean, f1s)),
    } | (_areas(repeats, names) if len(names) == 2 else {})


def _areas(repeats: list[Calls], names: list[str]) -> Row:
    """auROC, and auPRC for the rarer class."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    sizes = sum(np.bincount(one.labels, minlength=2) for one in repeats)
    positive = int(np.diff(sizes)[0] <= 0)
    pairs = [
        (
            one.labels == positive,
            np.clip(np.where(one.calls == positive, 1, -1) * one.gap * 1.0, -1e30, 1e30) * (one.calls >= 0),
        )
        for one in repeats
        if 0 < one.labels.mean() < 1
    ]
    return {
        "auroc": _mean([roc_auc_score(*pair) for pair in pairs]),
        "auprc": _mean([average_precision_score(*pair) for pair in pairs]),
        "positive": names[positive],
    }


def confusion_rows(repeats: list[Calls], names: list[str]) -> Iterator[Row]:
    """Rows summed over the repeats, for the pairs that occur."""
    labels, calls = (np.concatenate([getattr(one, part) for one in repeats]) for part in ("labels", "calls"))
    sizes = Counter(labels.tolist())
    pairs, counts = np.unique(labels.astype(np.int64) * (len(names) + 1) + calls + 1, return_counts=True)
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        label, call = divmod(pair, len(names) + 1)
        yield {
            "class": names[label],
            "called": names[call - 1] if call else "",
            "rows": count,
            "share": count / sizes[label],
        }


def class_rows(repeats: list[Calls], names: list[str]) -> Iterator[Row]:
    measured = [one.by_class(len(names)) for one in repeats]
    columns = {name: np.stack([one[name] for one in measured], axis=1).tolist() for name in measured[0]}
    for place, name in enumerate(names):
        if any(columns["rows"][place]):
            yield {"class": name} | {column: _mean(values[place]) for column, values in columns.items()}


def rejection_rows(repeats: list[Calls], names: list[str]) -> Iterator[Row]:
    """The error on the most confident rows, in steps of 5% of all rows."""
    orders = []
    for one in repeats:
        # Files are often sorted by class, so ties must not go by position.
        shuffled = np.random.default_rng(0).permutation(len(one.labels))
        orders.append(shuffled[np.argsort(-one.gap[shuffled], kind="stable")])
    for percent in range(100, 0, -5):
        kept = [order[: -(-len(order) * percent // 100)] for order in orders]
        yield {"rejected": (100 - percent) / 100} | _on_rows(repeats, kept, names, "")


def phase_rows(repeats: list[Calls], names: list[str]) -> Iterator[Row]:
    """For a cascade: what each phase answers by itself, and all phases up to it."""
    phases = [one.phase for one in repeats if one.phase is not None]
    for phase in range(1, 1 + max((int(one.max(initial=0)) for one in phases), default=0)):
        local = _on_rows(repeats, [np.flatnonzero(one == phase) for one in phases], names, "")
        so_far = _on_rows(repeats, [np.flatnonzero(one <= phase) for one in phases], names, "cumulative_")
        yield {"phase": phase} | local | so_far


def _on_rows(repeats: list[Calls], chosen: list[np.ndarray], names: list[str], prefix: str) -> Row:
    pairs = list(zip(repeats, chosen, strict=True))
    row = {
        f"{prefix}coverage": fmean(len(rows) / max(1, len(one.labels)) for one, rows in pairs),
        f"{prefix}error": _mean([one.error(rows) for one, rows in pairs]),
    }
    if len(names) <= FEW_CLASSES:
        correlations = np.stack(
            [one.by_class(len(names), rows)["correlation"] for one, rows in pairs], axis=1
        )
        row |= {
            f"{prefix}correlation_{name}": _mean(values)
            for name, values in zip(names, correlations.tolist(), strict=True)
        }
    return row


def _mean(values: list[float | None]) -> float | None:
    """The mean over the repeats in which a measure is defined."""
    defined = [value for value in values if value is not None and not np.isnan(value)]
    return fmean(defined) if defined else None
