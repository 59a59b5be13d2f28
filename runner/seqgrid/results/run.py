"""A run folder, read. Tables, status, the report, the dashboard and the engine all see it through `Run`."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from seqgrid.results.counts import Merit, Summary, merit
from seqgrid.store.folder import RunFolder
from seqgrid.store.manifest import Cell, Grid, Manifest, Search, Setting, Stage, Trial, result_key
from seqgrid.store.records import read_arrays, read_summary

if TYPE_CHECKING:
    import pandas as pd

State = Literal["done", "failed", "waiting"]
Entry = tuple[str, Setting]  # a model's name and a setting: one row of a leaderboard


class Run:
    """The results stored so far.

    >>> run = open_run("runs/first")  # doctest: +SKIP
    >>> run.table().query("subset == 'test'")  # doctest: +SKIP
    """

    def __init__(self, folder: RunFolder, manifest: Manifest) -> None:
        self.folder, self.manifest, self.evaluate = folder, manifest, manifest.evaluate
        self.results: dict[str, Summary] = {}
        self.failures: dict[str, Summary] = {}
        self._whole_scores: set[str] = set()
        self._merits: dict[str, Merit] = {}
        self._keys_of: dict[tuple[int, int, Stage], list[str]] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what has been stored since. Results never change, so each is read once."""
        for key in (self.folder.keys("results") - self.results.keys()) & self._keys:
            if (summary := read_summary(self.folder.record("results", key))) is not None:
                self.results[key] = summary
        failed = {
            key: read_summary(self.folder.record("failures", key)) for key in self.folder.keys("failures")
        }
        self.failures = {key: summary for key, summary in failed.items() if summary and key in self._keys}

    @cached_property
    def _keys(self) -> set[str]:
        stages: set[Stage] = {self.evaluate.search_stage, "test"}
        return {
            self.key(search, stage, cell)
            for search in self.manifest.searches
            for stage in stages
            for cell in search.cells
        }

    @cached_property
    def entries(self) -> dict[Entry, list[Search]]:
        """Each model at each setting, with a search for each repeat."""
        entries = defaultdict(list)
        for search in self.manifest.searches:
            entries[self.grid(search).name, self.trial(search).setting].append(search)
        return dict(entries)

    def grid(self, search: Search) -> Grid:
        return self.manifest.grids[search.grid]

    def trial(self, search: Search) -> Trial:
        return self.manifest.trials[search.trial]

    def key(self, search: Search, stage: Stage, cell: int) -> str:
        return self._grid_keys(search, stage)[cell]

    def _grid_keys(self, search: Search, stage: Stage) -> list[str]:
        if (which := (search.grid, search.trial, stage)) not in self._keys_of:
            trial = self.trial(search)
            self._keys_of[which] = [result_key(trial, stage, cell) for cell in self.grid(search).cells]
        return self._keys_of[which]

    def state(self, search: Search, stage: Stage, cell: int) -> State:
        key = self.key(search, stage, cell)
        return "done" if key in self.results else "failed" if key in self.failures else "waiting"

    def searched(self, search: Search) -> dict[int, Summary]:
        """The results of the cells among which the choice is made."""
        keys = self._grid_keys(search, self.evaluate.search_stage)
        return {cell: self.results[keys[cell]] for cell in search.cells if keys[cell] in self.results}

    def merits(self, search: Search) -> dict[int, Merit]:
        """How good each of those cells is."""
        keys, found = self._grid_keys(search, self.evaluate.search_stage), self.searched(search)
        for cell, summary in found.items():
            if keys[cell] not in self._merits:
                self._merits[keys[cell]] = merit(summary, self.evaluate)
        return {cell: self._merits[keys[cell]] for cell in found}

    def chosen(self, search: Search) -> int | None:
        """The best cell so far. A full tie goes by key, so that the order of a list decides nothing."""
        merits, cells = self.merits(search), self.grid(search).cells
        return max(merits, key=lambda cell: (merits[cell], cells[cell].key), default=None)

    def best_cell(self, entry: Entry) -> Cell:
        """The cell with the best mean score, among those that have finished the most repeats."""
        searches = self.entries[entry]
        found, cells = [self.merits(search) for search in searches], self.grid(searches[0]).cells

        def standing(cell: int) -> tuple[object, ...]:
            merits = [repeat[cell] for repeat in found if cell in repeat]
            return len(merits), *map(fmean, zip(*merits, strict=True)), cells[cell].key

        return cells[max(searches[0].cells, key=standing)]

    def final_state(self, search: Search) -> State:
        """Whether the chosen cell has been fitted on the whole training side, and its scores stored."""
        chosen = self.chosen(search)
        if chosen is None:
            return self.state(search, self.evaluate.search_stage, search.cells[0])
        key = self.key(search, "test", chosen)
        if key in self.results and (not self.trial(search).has_test or self._has_scores(key)):
            return "done"
        return "failed" if key in self.failures else "waiting"

    def _has_scores(self, key: str) -> bool:
        if key not in self._whole_scores and read_summary(self.folder.record("scores", key)) is not None:
            self._whole_scores.add(key)
        return key in self._whole_scores

    def scores(self, search: Search) -> dict[str, np.ndarray] | None:
        """The chosen cell's scores for each test row and sequence; docs/run-folder.md names the arrays."""
        chosen = self.chosen(search)
        if chosen is None or not self._has_scores(key := self.key(search, "test", chosen)):
            return None
        return read_arrays(self.folder.record("scores", key))

    def rows(self, show: str = "nbest", combine: str | None = None) -> list[dict[str, Any]]:
        """A table as plain rows."""
        from seqgrid.results.catalogue import build

        return build(self, show, combine)

    def table(self, show: str = "nbest", *, all: bool = False, combine: str | None = None) -> "pd.DataFrame":
        """What `seqgrid table` prints, as a data frame. `all` lists every cell of the grid."""
        import pandas as pd

        return pd.DataFrame(self.rows("cells" if all else show, combine))


def open_run(out: str | Path) -> Run:
    """Read a run folder, finished or not."""
    folder = RunFolder(Path(out))
    return Run(folder, folder.read_manifest())
