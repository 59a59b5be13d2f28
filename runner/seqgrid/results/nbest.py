"""The N-best tables: for the chosen cells, and for every cell."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from statistics import fmean
from typing import Any

import numpy as np

from seqgrid.results.counts import deciding_subset, measure, tally_name, tally_of
from seqgrid.results.intervals import Hits, accuracy_interval
from seqgrid.results.run import Entry, Run
from seqgrid.store.folder import RunFolder
from seqgrid.store.manifest import Search, Setting

Row = dict[str, Any]
Tally = Mapping[str, Any]
SELECTIONS = {"validation": "validation", "test-max": "test-max (optimistic)"}


def heading(entry: Entry) -> Row:
    name, setting = entry
    return {"model": name, **setting._asdict()}


def levels(setting: Setting) -> tuple[str, ...]:
    return ("fragment", "sequence") if setting.length else ("sequence",)


def nbest_table(run: Run, combine: str) -> Iterator[Row]:
    """A row for each model, setting, subset and level, averaged over the repeats that have finished."""
    for entry, searches in run.entries.items():
        chosen = [run.chosen(search) for search in searches]
        begun = any(cell is not None for cell in chosen)
        best = run.grid(searches[0]).describe(run.best_cell(entry)) if begun else ""
        missing = sum(missing_cells(run, search) for search in searches)
        for subset in _subsets(run, searches[0]):
            candidates = [_candidates(run, *pair, subset) for pair in zip(searches, chosen, strict=True)]
            for level in levels(entry[1]):
                tallies = [
                    {key: tally_of(run.results[key], subset, level, combine) for key in keys}
                    for keys in candidates
                    if keys
                ]
                keys = tuple(
                    max(among, key=lambda key: (measure(among[key], "top1"), key)) for among in tallies
                )
                name = tally_name(level, combine, fragments=bool(entry[1].length))
                low, high = (
                    _interval(run.folder, keys, subset, name) if keys and subset != "train" else (None, None)
                )
                yield (
                    heading(entry)
                    | {"subset": subset, "level": level}
                    | _averages([list(among.values()) for among in tallies], run.evaluate.top)
                    | {"ci_low": low, "ci_high": high, "missing": missing}
                    | {"selection": SELECTIONS[run.evaluate.select], "cell": best}
                )


def cell_table(run: Run, combine: str) -> Iterator[Row]:
    """A row for each cell and level, on the subset that chooses between cells, with a column a parameter."""
    reserved = {
        "model",
        *Setting._fields,
        "subset",
        "level",
        "rows",
        "repeats",
        "missing",
        "selection",
        "cell",
    }
    axes = dict.fromkeys(axis for grid in run.manifest.grids for axis in grid.cells[0].params)
    columns = {axis: f"param_{axis}" if axis in reserved else axis for axis in axes}
    for entry, searches in run.entries.items():
        grid = run.grid(searches[0])
        found = defaultdict(list)
        for search in searches:
            for place, summary in run.searched(search).items():
                found[place].append(summary)
        chosen = Counter(run.chosen(search) for search in searches)
        subsets = ["validation"] if run.evaluate.select == "validation" else _subsets(run, searches[0])
        for place in searches[0].cells:
            cell, summaries = grid.cells[place], found[place]
            facts = {
                "chosen": chosen[place],
                "seconds": fmean(summary["seconds"] for summary in summaries) if summaries else None,
                "missing": len(searches) - len(summaries),
                "selection": SELECTIONS[run.evaluate.select],
                "cell": grid.describe(cell),
            } | {column: cell.params.get(axis) for axis, column in columns.items()}
            for subset in subsets:
                for level in levels(entry[1]):
                    tallies = [[tally_of(summary, subset, level, combine)] for summary in summaries]
                    yield (
                        heading(entry)
                        | {"subset": subset, "level": level}
                        | _averages(tallies, run.evaluate.top)
                        | facts
                    )


def missing_cells(run: Run, search: Search) -> int:
    """Fits that have failed or not yet run."""
    searched = len(run.searched(search))
    refit = run.evaluate.select == "validation" and not _candidates(run, search, run.chosen(search), "train")
    return len(search.cells) - searched + refit


def final_keys(run: Run, searches: Sequence[Search]) -> list[str]:
    """The stored results of the chosen cells on the whole training side."""
    keys = (run.key(search, "test", cell) for search in searches if (cell := run.chosen(search)) is not None)
    return [key for key in keys if key in run.results and deciding_subset(run.results[key]) == "test"]


def _subsets(run: Run, search: Search) -> list[str]:
    if not run.trial(search).has_test:
        return ["train"]
    return ["train", "validation", "test"] if run.evaluate.select == "validation" else ["train", "test"]


def _candidates(run: Run, search: Search, chosen: int | None, subset: str) -> list[str]:
    """The results that may stand for a repeat: the chosen cell's, or under test-max all of them."""
    if chosen is None:
        return []
    cells = search.cells if run.evaluate.select == "test-max" else [chosen]
    keys = (run.key(search, "validation" if subset == "validation" else "test", cell) for cell in cells)
    return [key for key in keys if key in run.results]


def _averages(repeats: list[list[Tally]], top: int) -> Row:
    """Each column's maximum over a repeat's tallies, then its mean over the repeats."""
    names = [*(f"top{rank}" for rank in range(1, top + 1)), "balanced_accuracy"]
    if not repeats:
        return dict.fromkeys([*names, "sd", "rows"]) | {"repeats": 0}
    best = [
        list(map(max, zip(*(_measures(tally, top) for tally in tallies), strict=True))) for tallies in repeats
    ]
    return dict(zip(names, map(fmean, zip(*best, strict=True)), strict=True)) | {
        "sd": float(np.std([values[0] for values in best], ddof=1)) if len(best) > 1 else None,
        "rows": round(fmean(tallies[0]["total"] for tallies in repeats)),
        "repeats": len(repeats),
    }


def _measures(tally: Tally, top: int) -> list[float]:
    total = max(1, tally["total"])
    return [
        *(hits / total for hits in accumulate((tally["ranks"] + [0] * top)[:top])),
        tally["balanced_accuracy"],
    ]


@lru_cache(maxsize=1 << 14)
def _interval(folder: RunFolder, keys: tuple[str, ...], subset: str, tally: str) -> tuple[float, float]:
    return accuracy_interval(Hits.read(folder, keys, subset, tally))
