"""From an experiment to all that a run will do, checked before anything is written."""

import platform
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from seqgrid import __version__
from seqgrid.engine.corpus import Corpus
from seqgrid.engine.grids import build_grids, build_model, kept_cells
from seqgrid.engine.spec import SpecLike, load_experiment
from seqgrid.engine.trials import PlannedTrial, count_sides, partitions, plan_trials
from seqgrid.errors import DataError, UsageError
from seqgrid.models import family
from seqgrid.store import matrices
from seqgrid.store.folder import RunFolder
from seqgrid.store.manifest import Grid, Manifest, Search
from seqgrid.store.records import read_summary, write_record

LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "rapidfuzz", "zarr", "dask", "distributed")
COUNTED = ("rows", "train_rows", "test_rows", "train_sequences", "test_sequences", "too_short")


@dataclass(frozen=True, eq=False)
class Plan:
    manifest: Manifest
    corpus: Corpus
    trials: list[PlannedTrial]

    def store(self, folder: RunFolder) -> None:
        """Write what tasks will read, wherever it is missing or damaged, and then the manifest."""
        if not matrices.is_whole(folder.sequences(self.corpus.key)):
            matrices.write_sequences(folder.sequences(self.corpus.key), self.corpus.dataset)
        self.corpus.store_relatives(folder)
        for planned in self.trials:
            path = folder.record("splits", planned.trial.split_key)
            if read_summary(path) is None:
                write_record(path, {}, planned.split)
        folder.write_manifest(self.manifest)


def make_plan(spec: SpecLike, folder: RunFolder) -> Plan:
    experiment, base, title = load_experiment(spec)
    grids = build_grids(experiment)
    corpus = Corpus.read(experiment, base, folder)
    trials: list[PlannedTrial] = []
    searches = []
    checked: set[tuple[int, int, int | None]] = set()
    for setting in experiment.settings():
        cells = [kept_cells(experiment, grid, setting) for grid in grids]
        if not any(cells[: len(experiment.model)]):
            continue
        for place, grid in enumerate(grids):
            unchecked = [cell for cell in cells[place] if (place, cell, setting.length) not in checked]
            _check_cells(grid, unchecked, corpus, setting.length)
            checked.update((place, cell, setting.length) for cell in unchecked)
        for planned in plan_trials(experiment, corpus, setting):
            searches += [
                Search(grid=place, trial=len(trials), cells=kept) for place, kept in enumerate(cells) if kept
            ]
            trials.append(planned)
    if not searches:
        raise UsageError("[[exclude]] leaves nothing to run.")
    manifest = Manifest(
        title=title,
        experiment=experiment.model_dump(mode="json", exclude_unset=True),
        versions=_versions(),
        evaluate=experiment.evaluate,
        data=corpus.summary(list(experiment.split.by)),
        grids=grids,
        trials=[planned.trial for planned in trials],
        searches=searches,
    )
    return Plan(manifest, corpus, trials)


def count_fragments(spec: SpecLike) -> list[dict[str, object]]:
    """Rows and sequences on each side of the first repeat of every setting, excluded ones too."""
    experiment, base, _ = load_experiment(spec)
    corpus = Corpus.read(experiment, base)
    return [
        setting._asdict() | {name: counts[name] for name in COUNTED}
        for setting in experiment.settings()
        for counts in [count_sides(next(partitions(experiment, corpus, setting)))]
    ]


def _check_cells(grid: Grid, cells: list[int], corpus: Corpus, length: int | None) -> None:
    """Let each cell refuse the data now, with a message that names a record."""
    data = corpus.dataset
    width = length or data.sequences.width
    classes = sorted(set(data.labels[: corpus.own]))
    try:
        if cells and width is None and family(grid.kind).equal_length:
            raise DataError("It needs sequences of one length, or a [fragments] table.")
        for place in cells:
            build_model(grid.kind, grid.cells[place].params, seed=0).check(classes, width)
    except DataError as error:
        raise DataError(f"Model {grid.name}: {error} {_example(corpus, length)}") from error
    except UsageError as error:
        raise UsageError(f"Model {grid.name}: {error}") from error


def _example(corpus: Corpus, length: int | None) -> str:
    if length:
        return f"The fragments have {length} letters."
    ids, lengths = corpus.dataset.ids, corpus.dataset.sequences.lengths
    values, counts = np.unique(lengths, return_counts=True)
    usual = lengths == values[counts.argmax()]
    typical, odd = int(usual.argmax()), int(usual.argmin())
    if usual.all():
        return f"Record {ids[0]!r}, like all the others, has {lengths[0]} letters."
    return f"Record {ids[odd]!r} has {lengths[odd]} letters, but {ids[typical]!r} has {lengths[typical]}."


def _versions() -> dict[str, str]:
    versions = {"seqgrid": __version__, "python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
