"""The best cell of a run, with all that is needed to fit it again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seqgrid.data.dataset import Dataset
from seqgrid.data.fragments import Cut
from seqgrid.engine.grids import build_model
from seqgrid.errors import DataError, UsageError, suggest
from seqgrid.models.combine import Rule
from seqgrid.models.protocol import Model
from seqgrid.results.nbest import missing_cells
from seqgrid.results.run import open_run
from seqgrid.results.verdict import standings
from seqgrid.store.matrices import read_dataset
from seqgrid.store.records import read_arrays


@dataclass(frozen=True, eq=False)
class Winner:
    kind: str
    name: str
    model: Model  # not fitted
    cut: Cut | None
    combine: Rule
    dataset: Dataset  # all of `data.path`
    groups: np.ndarray  # (sequences,) as in the outer split
    provenance: dict[str, Any]


def winner(run_folder: str | Path, model: str | None = None) -> Winner:
    """The run's best cell, or the best of the models with the name or kind `model`."""
    run = open_run(run_folder)
    manifest = run.manifest
    names = [grid.name for grid in manifest.grids]
    if model is not None:
        wanted = [model] if model in names else [grid.name for grid in manifest.grids if grid.kind == model]
        if not wanted:
            raise UsageError(f"This run has no model {model!r}. {suggest(model, names)}")
    else:
        # Class sizes lead the standings only while nothing else has finished, or learned anything.
        wanted = [grid.name for grid in manifest.grids if grid.kind != "prior"] or names
    entry = next((entry for entry in standings(run) if entry[0] in wanted), None)
    if entry is None:
        raise DataError(
            f"{run_folder} has no result for {model or 'any model'} in its strictest split. Finish the run."
        )
    search = run.entries[entry][0]
    grid, trial = run.grid(search), run.trial(search)
    cell = run.best_cell(entry)
    stored, own = read_dataset(run.folder.sequences(manifest.data.key)), manifest.data.sequences
    provenance = {
        "experiment": manifest.title,
        "model": grid.name,
        "parameters": cell.params,
        "setting": trial.setting._asdict(),
        "evaluate": run.evaluate.model_dump(),
        "missing_fits": sum(missing_cells(run, search) for search in manifest.searches),
        "sequences": own,
        "inputs": manifest.data.inputs,
        "versions": manifest.versions,
    }
    return Winner(
        kind=grid.kind,
        name=grid.name,
        model=build_model(grid.kind, cell.params, trial.seed),
        cut=trial.setting.cut,
        combine=run.evaluate.combine,
        dataset=Dataset(stored.ids[:own], stored.sequences.block(0, own), stored.labels[:own]),
        groups=read_arrays(run.folder.record("splits", trial.split_key))["groups"][:own],
        provenance=provenance,
    )
