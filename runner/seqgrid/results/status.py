"""How far a run has come, from its folder alone."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from seqgrid.results.catalogue import split_table
from seqgrid.results.run import Run
from seqgrid.results.text import describe, duration, percent
from seqgrid.store.activity import read_activity


@dataclass(frozen=True)
class Failure:
    cell: str
    error: str
    traceback: str


@dataclass(frozen=True)
class Status:
    state: str  # running, waiting for workers, finished, finished with failures, or stopped
    done: int
    total: int  # fits: every cell, and each search's refit
    failures: list[Failure]
    seconds_left: float | None
    workers: int | None
    dask_dashboard: str | None

    def describe(self) -> str:
        text = f"{self.state}: {self.done:,} of {self.total:,} fits done"
        text += f", {len(self.failures):,} failed" if self.failures else ""
        text += f", {self.workers} worker{'s' * (self.workers > 1)}" if self.workers else ""
        return text + (f", about {duration(self.seconds_left)} left" if self.seconds_left is not None else "")


def status(run: Run) -> Status:
    states: Counter[str] = Counter()
    failures = []
    stage = run.evaluate.search_stage
    for search in run.manifest.searches:
        grid, trial, chosen = run.grid(search), run.trial(search), run.chosen(search)
        keys = {run.key(search, stage, cell): cell for cell in search.cells}
        states.update(run.state(search, stage, cell) for cell in search.cells)
        final = run.final_state(search)
        # Under test-max there is no refit, unless the chosen cell's scores have been lost.
        if stage == "validation" or (final != "done" and len(run.searched(search)) == len(keys)):
            states[final] += 1
        if chosen is not None and final == "failed":
            keys[run.key(search, "test", chosen)] = chosen
        for key, cell in keys.items():
            if failed := run.failures.get(key):
                name = " ".join(filter(None, [grid.name, grid.describe(grid.cells[cell])]))
                where = f"{name} ({describe(trial.setting)}, repeat {trial.repeat + 1})"
                failures.append(Failure(where, failed["error"], failed.get("traceback", "")))
    activity = read_activity(run.folder)
    if activity and activity.alive:
        state = "waiting for workers" if activity.workers == 0 else "running"
        live = activity.seconds_left, activity.workers, activity.dask_dashboard
    else:
        state = "stopped" if states["waiting"] else "finished with failures" if failures else "finished"
        live = None, None, None
    return Status(state, states["done"], states.total(), failures, *live)


def cautions(run: Run) -> Iterator[str]:
    """What a reader should know about the data and the splits before trusting the tables."""
    data = run.manifest.data
    yield from data.notes
    splits = list(split_table(run, run.evaluate.combine))
    for by in dict.fromkeys(row["split"] for row in splits):
        rows = [row for row in splits if row["split"] == by and row["test_sequences"]]
        if not rows:
            continue
        name = "Given test set" if by == "given" else f"Split by {by}"
        if (groups := data.groups.get(by)) and groups["largest"] > 1:
            shares = ", ".join(dict.fromkeys(f"{row['train_share']:.0%}" for row in rows))
            yield (
                f"{name}: {groups['groups']:,} groups; the largest has {groups['largest']:,} sequences, and"
                f" {groups['mixed']:,} have mixed labels. Training gets {shares} of the rows."
            )
        similar, identical = (fmean(row[f"test_{kind}"] for row in rows) for kind in ("similar", "identical"))
        if by == "fragment":
            overlapping = max(row["test_overlapping"] for row in rows)
            yield (
                f"{name}: {similar:.1%} of test sequences have fragments in training, and up to"
                f" {overlapping:.1%} of test fragments share letters with one."
            )
        else:
            yield (
                f"{name}: {percent(identical)} of test sequences have an exact copy in training,"
                f" {percent(similar)} an exact or near one."
            )
        if (worst := max(rows, key=lambda row: row["untested_classes"]))["untested_classes"]:
            some = worst["untested"].split("; ")
            listed = "; ".join(some[:5]) + (
                " and more (`table --show splits` lists them)" if len(some) > 5 else ""
            )
            yield f"{name}: classes that are never tested ({worst['untested_classes']:,}): {listed}."
        if left_out := max(row["left_out_of_test"] for row in rows):
            yield f"{name}: sequences with no test fragment are not tested (up to {left_out:,})."
        elif too_short := max(row["too_short"] for row in rows):
            yield f"{name}: sequences too short for a fragment count as misses (up to {too_short:,})."
