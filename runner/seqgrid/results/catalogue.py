"""Every table that a run can show, by name."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import get_args

from seqgrid.errors import UsageError, suggest
from seqgrid.results import measures
from seqgrid.results.nbest import Row, cell_table, nbest_table
from seqgrid.results.run import Run
from seqgrid.results.verdict import comparison_table
from seqgrid.store.manifest import Evaluate


def split_table(run: Run, combine: str) -> Iterator[Row]:
    """For each setting, means over the repeats: the size of each side, and what leaks between them."""
    trials = defaultdict(list)
    for trial in run.manifest.trials:
        trials[trial.setting].append(trial)
    names = list(run.manifest.data.classes)
    for setting, repeats in trials.items():
        counts = {name: fmean(trial.counts[name] for trial in repeats) for name in repeats[0].counts}
        never_tested = set.intersection(*(set(trial.untested) for trial in repeats))
        yield (
            setting._asdict()
            | {name: round(count) for name, count in counts.items() if not name.startswith("fit_")}
            | {"train_share": counts["train_rows"] / counts["rows"]}
            | {f"test_{name}": fmean(trial.leaks[name] for trial in repeats) for name in repeats[0].leaks}
            | {
                "untested_classes": len(never_tested),
                "untested": "; ".join(names[place] for place in sorted(never_tested)),
            }
        )


OF_RUN = {"nbest": nbest_table, "cells": cell_table, "compare": comparison_table, "splits": split_table}
OF_SCORES = {
    "measures": measures.summary_rows,
    "confusion": measures.confusion_rows,
    "classes": measures.class_rows,
    "rejection": measures.rejection_rows,
    "phases": measures.phase_rows,
}


def build(run: Run, show: str, combine: str | None) -> list[Row]:
    rules = get_args(Evaluate.model_fields["combine"].annotation)
    combine = combine or run.evaluate.combine
    if combine not in rules:
        raise UsageError(f"There is no rule {combine!r} for combining fragments. {suggest(combine, rules)}")
    if show in OF_RUN:
        return list(OF_RUN[show](run, combine))
    if show not in OF_SCORES:
        raise UsageError(f"There is no table {show!r}. {suggest(show, [*OF_RUN, *OF_SCORES])}")
    names = list(run.manifest.data.classes)
    return [
        head | row
        for head, repeats in measures.tested(run, combine, run.entries)
        for row in OF_SCORES[show](repeats, names)
    ]
