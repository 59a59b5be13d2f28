"""What workers run. A task takes paths and small parameters, reads zarr, and stores its results.

Every task can be run twice: it first looks for what is already stored.
"""

import errno
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from seqgrid.data.fragments import Cut
from seqgrid.engine.grids import build_model
from seqgrid.engine.sides import Sides
from seqgrid.engine.workers import prepare_worker
from seqgrid.errors import SeqgridError
from seqgrid.models import family
from seqgrid.models.protocol import Arrays, Model, Training
from seqgrid.results.counts import Summary, merit
from seqgrid.results.scoring import KEPT_CLASSES, Subset, Tally, score, score_arrays, sequence_arrays
from seqgrid.store import matrices
from seqgrid.store.folder import RunFolder
from seqgrid.store.keys import digest
from seqgrid.store.manifest import Cell, Evaluate, Stage
from seqgrid.store.records import read_arrays, read_summary, write_record

Outcomes = dict[str, Summary]  # by result key: the stored summary, or an `error`
PATIENCE_SECONDS = 1.0


@dataclass(frozen=True)
class Fit:
    """Cells that their family fits together."""

    cells: dict[str, Cell]  # by result key
    pieces: int
    seconds: float
    memory: int  # what the family may use
    least_memory: int  # what the whole task needs

    def alone(self) -> Iterator["Fit"]:
        seconds = self.seconds / len(self.cells)
        return (
            replace(self, cells={key: cell}, pieces=0, seconds=seconds) for key, cell in self.cells.items()
        )


@dataclass(frozen=True)
class Job:
    folder: RunFolder
    fingerprint: str | None  # of the code that the worker must have
    data_key: str
    split_key: str
    cut: Cut | None
    seed: int
    stage: Stage
    kind: str
    evaluate: Evaluate
    fits: tuple[Fit, ...]  # only one, if it has pieces
    retries: int = 0  # after deaths of workers that it only waited on

    @property
    def keys(self) -> list[str]:
        return [key for fit in self.fits for key in fit.cells]

    @property
    def seconds(self) -> float:
        return sum(fit.seconds for fit in self.fits)

    @property
    def pieces(self) -> int:
        return self.fits[0].pieces

    def piece_path(self, piece: int) -> Path:
        return self.folder.record("pieces", digest(self.keys, piece, self.pieces))

    @contextmanager
    def under_way(self, piece: int | None = None) -> Iterator[None]:
        """Leave a mark for each start that the worker does not survive."""
        path = self._marks(piece)
        with open(path, "ab") as marks:
            marks.write(b".")
        try:
            yield
        finally:
            path.unlink(missing_ok=True)

    def kills_workers(self) -> bool:
        """Dask blames a death on every task that was queued at the worker; the marks tell which ran."""
        paths = map(self._marks, [None, *range(self.pieces)])
        return any(path.exists() and len(path.read_bytes()) > 1 for path in paths)

    def _marks(self, piece: int | None) -> Path:
        return self.folder.record("pieces", digest("starts", self.keys, piece))


def failure(error: BaseException) -> Summary:
    message = str(error) if isinstance(error, SeqgridError) else f"{type(error).__name__}: {error}"
    return {"error": message, "traceback": "".join(traceback.format_exception(error))}


def cut_fragments(folder: RunFolder, fingerprint: str | None, data_key: str, cut: Cut) -> None:
    prepare_worker(folder, fingerprint)
    path = folder.fragments(data_key, cut)
    if not matrices.is_whole(path):
        matrices.write_fragments(path, matrices.read_sequences(folder.sequences(data_key)), cut)


def fit_piece(job: Job, piece: int) -> None:
    work, (fit,) = _Work(job), job.fits
    # The job itself tries a missing piece again, and records which of its cells fail.
    with suppress(Exception), job.under_way(piece):
        if not work.is_stored(fit):
            work.piece_seconds(fit, piece)


def run_job(job: Job, *_pieces: None) -> Outcomes:
    """Fits that turn out slower than was thought are handed back, to be shared among the workers."""
    work = _Work(job)
    deadline = time.perf_counter() + PATIENCE_SECONDS
    with job.under_way():
        for fit in job.fits:
            work.attempt(fit)
            if time.perf_counter() > deadline:
                break
        work.finish()
    return work.outcomes


class _Work:
    def __init__(self, job: Job) -> None:
        self.job, self.folder = job, job.folder
        self.family = family(job.kind)
        prepare_worker(job.folder, job.fingerprint)
        self.outcomes: Outcomes = {}
        self.unwritten: dict[str, Arrays] = {}
        # The chosen cell is the best of whichever job it is in, so keeping each job's best saves a refit.
        self.best: tuple[Any, str, Model, dict[str, Tally] | None] | None = None

    @cached_property
    def sides(self) -> Sides:
        job = self.job
        fragments = self.folder.fragments(job.data_key, job.cut) if job.cut else None
        return Sides.read(
            self.folder.sequences(job.data_key), fragments, self.folder.record("splits", job.split_key)
        )

    @cached_property
    def training(self) -> tuple[Training, np.ndarray]:
        return self.sides.training("fit" if self.job.stage == "validation" else "train")

    @cached_property
    def subsets(self) -> dict[str, Subset]:
        names = ["validation"] if self.job.stage == "validation" else ["train", "test"]
        return {name: subset for name in names if len((subset := self.sides.subset(name)).sequences)}

    def models(self, fit: Fit) -> list[Model]:
        return [build_model(self.job.kind, cell.params, self.job.seed) for cell in fit.cells.values()]

    def is_stored(self, fit: Fit) -> bool:
        for key in fit.cells:
            if (summary := read_summary(self.folder.record("results", key))) is None:
                return False
            self.outcomes[key] = summary
            if self._is_final and "test" in summary["subsets"]:
                return read_summary(self.folder.record("scores", key)) is not None
        return True

    @property
    def _is_final(self) -> bool:
        return self.job.stage == "test" and len(self.job.keys) == 1

    def attempt(self, fit: Fit) -> None:
        try:
            if not self.is_stored(fit):
                self._fit_and_score(fit)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            if len(fit.cells) == 1 and not fit.pieces:
                self.outcomes[next(iter(fit.cells))] = failure(error)
                return
            for alone in fit.alone():
                self.attempt(alone)

    def piece_seconds(self, fit: Fit, piece: int) -> float:
        """Fit and store a piece unless it is there, and say how long it took."""
        path = self.job.piece_path(piece)
        if (summary := read_summary(path)) is None:
            training, started = replace(self.training[0], memory=fit.memory), time.perf_counter()
            arrays = self.family.fit_piece(self.models(fit), training, piece, fit.pieces)
            write_record(path, summary := {"seconds": time.perf_counter() - started}, arrays)
        return summary["seconds"]

    def _fit_and_score(self, fit: Fit) -> None:
        (training, columns), subsets, models = self.training, self.subsets, self.models(fit)
        paths = [self.job.piece_path(piece) for piece in range(fit.pieces)]
        piece_seconds = [self.piece_seconds(fit, piece) for piece in range(fit.pieces)]
        started = time.perf_counter()
        self.family.fit_cells(
            models, replace(training, memory=fit.memory), [read_arrays(path) for path in paths]
        )
        # Where they are small, keeping every cell's scores saves scoring the best one a second time.
        tested = len(subsets["test"].rows) if "test" in subsets else 0
        keep = self._is_final or (
            len(columns) <= KEPT_CLASSES and len(models) * tested * len(columns) < 1 << 25
        )
        tallies = {
            name: score(models, columns, subset, keep_scores=keep and name == "test")
            for name, subset in subsets.items()
        }
        own_seconds = time.perf_counter() - started
        for place, (key, cell) in enumerate(fit.cells.items()):
            own = {name: cells[place] for name, cells in tallies.items()}
            summary = {
                "seconds": (own_seconds + sum(piece_seconds)) / len(models),
                "task_seconds": [*piece_seconds, own_seconds] if place == 0 else [],
                "subsets": {name: {rule: one.summary() for rule, one in own[name].items()} for name in own},
            }
            self._keep(key, summary, own)
            standing = merit(self.outcomes[key], self.job.evaluate), cell.key
            if "test" in own and (self.best is None or standing > self.best[0]):
                self.best = standing, key, models[place], own["test"] if keep else None

    def _keep(self, key: str, summary: Summary, tallies: dict[str, dict[str, Tally]]) -> None:
        if (stored := read_summary(self.folder.record("results", key))) is None:
            self.unwritten[key] = {
                f"{name}.{part}": array
                for name, subset in self.subsets.items()
                for part, array in sequence_arrays(tallies[name], subset).items()
            }
        self.outcomes[key] = stored or summary

    def finish(self) -> None:
        """Scores are written first, so that a result is never fitted again for the sake of them."""
        if self.best:
            _, key, model, tallies = self.best
            test = self.subsets["test"]
            tallies = tallies or score([model], self.training[1], test, keep_scores=True)[0]
            write_record(self.folder.record("scores", key), {}, score_arrays(tallies, test))
        for key, arrays in self.unwritten.items():
            write_record(self.folder.record("results", key), self.outcomes[key], arrays)
        for piece in range(self.job.pieces):
            self.job.piece_path(piece).unlink(missing_ok=True)
