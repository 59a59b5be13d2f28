"""A run's tables in the shape that the leaderboard and the figures take.

Every row carries the values that the page's filters match. Rows come best first, so the first one gives
the filters' defaults. Long tables are nested in a list within one row, which keeps a page small.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

from seqgrid.results import measures
from seqgrid.results.counts import measure, tally_of
from seqgrid.results.nbest import Row, final_keys, levels
from seqgrid.results.run import Entry, Run
from seqgrid.results.text import describe_rows, describe_train
from seqgrid.results.verdict import ranking
from seqgrid.store.manifest import Setting, as_typed
from seqgrid.views.formats import readable

Tables = dict[str, list[Row]]

# Okabe and Ito's colours, which colour-blind readers can tell apart, with their yellow darkened.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a6a00")
PRIOR_COLOUR, OTHER_COLOUR = "#8a8f98", "#000000"
MOST_CLASSES = 20  # in a figure
MOST_DETAILED = 120  # entries with a confusion matrix and the like
SUBSETS = ("test", "validation", "train")


class Datasets:
    """Reading each row's scores is the slow part, so what came of it is kept while a run goes on."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._details: dict[tuple[Entry, tuple[str, ...]], list[Row]] = {}

    def tables(self) -> Tables:
        run = self.run
        ranked = ranking(run)
        colours = _colours(run, ranked)
        facts = {entry: _facts(entry) | colours[entry[0]] for entry in ranked}
        tested = [facts[entry] | row for entry in ranked[:MOST_DETAILED] for row in self._tested(entry)]
        return {
            "accuracy": _accuracy(run, facts),
            "cells": [facts[entry] | row for entry in ranked for row in _cells(run, entry)],
            "tested": tested,
            "cascades": [row for row in tested if row["phases"]],
            "lengths": [
                {"start": start, "stop": stop, "sequences": count}
                for start, stop, count in run.manifest.data.lengths
            ],
        }

    def _tested(self, entry: Entry) -> list[Row]:
        run = self.run
        key = entry, tuple(final_keys(run, run.entries[entry]))
        if key not in self._details:
            names = list(run.manifest.data.classes)
            # The prior is as sure of one row as of any other.
            flat: Row = {"rejection": []} if run.grid(run.entries[entry][0]).kind == "prior" else {}
            self._details[key] = [
                {"subset": "test", "level": head["level"]} | _details(repeats, names) | flat
                for head, repeats in measures.tested(run, run.evaluate.combine, [entry])
            ]
        return self._details[key]


def _facts(entry: Entry) -> Row:
    model, setting = entry
    return {
        "model": model,
        "split": setting.split,
        "train": describe_train(setting),
        "fragments": describe_rows(setting),
        "length": setting.length,
        "overlap": setting.overlap,
    }


def _colours(run: Run, ranked: list[Entry]) -> dict[str, Row]:
    """The best few models are `featured` in figures. Colours follow the file, so they stay put."""
    priors = [grid.name for grid in run.manifest.grids if grid.kind == "prior"][:1]
    names = [grid.name for grid in run.manifest.grids if grid.name not in priors]
    leaders = [name for name in dict.fromkeys([*(name for name, _ in ranked), *names]) if name not in priors]
    featured = [name for name in names if name in leaders[: len(COLOURS)]]
    colours = dict(zip(featured, COLOURS, strict=False)) | dict.fromkeys(priors, PRIOR_COLOUR)
    return {
        name: {
            "colour": colours.get(name, OTHER_COLOUR),
            "featured": name in colours,
            "prior": name in priors,
        }
        for name in names + priors
    }


def _accuracy(run: Run, facts: dict[Entry, Row]) -> list[Row]:
    tops = [f"top{rank}" for rank in range(1, min(run.evaluate.top, len(run.manifest.data.classes)) + 1)]
    printed = [*tops[:1], "ci_low", "ci_high", *tops[1:10], "balanced_accuracy", "sd"]
    found = defaultdict(list)
    for row in run.rows():
        if row["repeats"]:
            found[row["model"], Setting(*(row[name] for name in Setting._fields))].append(row)
    rows = []
    for entry in facts:
        seconds = _seconds(run, entry)
        found[entry].sort(key=lambda row: (SUBSETS.index(row["subset"]), row["level"] != run.evaluate.level))
        rows += [
            facts[entry]
            | {name: row[name] for name in ("subset", "level", "cell", "missing")}
            | {name: _short(row[name]) for name in ("top1", "ci_low", "ci_high")}
            | {"curve": [_short(row[name]) for name in tops], "seconds": seconds}
            # Rounded here, as `seqgrid table` rounds them.
            | {"printed": {name: readable(name, row[name]) for name in printed}}
            for row in found[entry]
        ]
    return rows


def _seconds(run: Run, entry: Entry) -> float:
    """What one repeat's search and refit took on one core."""
    searches = run.entries[entry]
    keys = {run.key(one, run.evaluate.search_stage, cell) for one in searches for cell in one.cells}
    keys = (keys | set(final_keys(run, searches))) & run.results.keys()
    return max(1e-3, round(sum(run.results[key]["seconds"] for key in keys) / len(searches), 3))


def _cells(run: Run, entry: Entry) -> Iterator[Row]:
    """Each cell's top-1 accuracy, followed by its value on each axis."""
    searches = run.entries[entry]
    grid, found = run.grid(searches[0]), defaultdict(list)
    for search in searches if grid.axes else ():
        for place, summary in run.searched(search).items():
            found[place].append(summary)
    values = {place: [_plain(grid.cells[place].params[axis]) for axis in grid.axes] for place in found}
    for subset in next(iter(found.values()))[0]["subsets"] if found else ():
        for level in levels(entry[1]):
            cells = []
            for place, summaries in found.items():
                tallies = (tally_of(summary, subset, level, run.evaluate.combine) for summary in summaries)
                cells.append([_short(fmean(measure(tally, "top1") for tally in tallies)), *values[place]])
            yield {"subset": subset, "level": level, "axes": grid.axes, "cells": cells}


def _details(repeats: list[measures.Calls], names: list[str]) -> Row:
    classes = list(measures.class_rows(repeats, names))
    hardest = sorted(classes, key=lambda row: -row["error_of_all_rows"])[:MOST_CLASSES]
    listed = sorted(row["class"] for row in hardest)
    places = {name: place for place, name in enumerate([*listed, ""])}
    confusion: Counter[tuple[int, int]] = Counter()
    for row in measures.confusion_rows(repeats, names):
        if row["class"] in places:
            confusion[places[row["class"]], places.get(row["called"], len(places))] += row["rows"]
    return {
        "note": f"the {len(listed)} of {len(classes):,} classes with most errors"
        * (len(listed) < len(classes)),
        "names": [*listed, "(too short)", "(any other)"],
        "confusion": [[*pair, rows] for pair, rows in confusion.items()],
        "classes": [
            [places[row["class"]], _short(row["recall"]), _short(row["precision"])] for row in hardest
        ],
        "rejection": [
            [row["rejected"], _short(row["error"])] for row in measures.rejection_rows(repeats, names)
        ],
        "phases": list(measures.phase_rows(repeats, names)),
    }


def _plain(value: object) -> object:
    return value if type(value) in (int, float) else as_typed(value)


def _short(value: float | None) -> float | None:
    return None if value is None else round(value, 6)
