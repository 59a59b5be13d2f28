"""What is left to do, as jobs of a useful size that fit a worker's memory."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from dask.utils import format_bytes

from seqgrid.data.fragments import Cut
from seqgrid.engine.clusters import Cluster
from seqgrid.engine.grids import build_model
from seqgrid.engine.plan import Plan
from seqgrid.engine.tasks import PATIENCE_SECONDS, Fit, Job, Outcomes
from seqgrid.errors import SeqgridError
from seqgrid.models import family
from seqgrid.models.protocol import DEFAULT_MEMORY, Shape
from seqgrid.results.run import Run
from seqgrid.results.scoring import KEPT_CLASSES
from seqgrid.store import matrices
from seqgrid.store.manifest import Search, Stage

BUNDLE_SECONDS = 0.5  # tiny fits are bundled up to this, so that scheduling costs little
CELL_SECONDS = 1e-3  # storing one result
SCORE_SECONDS = 2.5e-8  # ranking and combining one row's score for one class
WORKER_BYTES = 400 << 20  # Python, the libraries and a block of scores


class Backlog:
    def __init__(self, plan: Plan, run: Run, cluster: Cluster, fingerprint: str | None = None) -> None:
        self.plan, self.run, self.cluster, self.fingerprint = plan, run, cluster, fingerprint

    @cached_property
    def worker_memory(self) -> int:
        return capacity[1] if (capacity := self.cluster.capacity) else sys.maxsize

    @cached_property
    def missing_cuts(self) -> list[Cut]:
        cuts = dict.fromkeys(trial.setting.cut for trial in self.run.manifest.trials)
        paths = {cut: self.run.folder.fragments(self.plan.corpus.key, cut) for cut in cuts if cut}
        return [cut for cut, path in paths.items() if not matrices.is_whole(path)]

    @cached_property
    def first_jobs(self) -> list[tuple[int, Job]]:
        """The jobs that can start now, each with the place of its search."""
        searches = self.run.manifest.searches
        return [(place, job) for place, search in enumerate(searches) for job in self.next_jobs(search)]

    @cached_property
    def refits(self) -> list[tuple[int, Job]]:
        """Stand-ins, for estimates, for the refits of cells that are not chosen yet."""
        places = {place for place, job in self.first_jobs if job.stage == "validation"}
        searches = {place: self.run.manifest.searches[place] for place in sorted(places)}
        return [
            (place, job)
            for place, search in searches.items()
            for job in self._jobs(search, "test", [search.cells[len(search.cells) // 2]])
        ]

    @cached_property
    def disk_bytes(self) -> int:
        """What the run will add, as compressed: about 2.5 bits a letter, and a block or more a result."""
        manifest, lengths = self.run.manifest, self.plan.corpus.dataset.sequences.lengths
        total = sum(int(cut.counts(lengths).sum()) * (cut.length // 3 + 2) for cut in self.missing_cuts)
        total += 0 if self.run.folder.sequences(manifest.data.key).exists() else manifest.data.bases // 3
        for place, job in [*self.first_jobs, *self.refits]:
            counts = self.run.trial(manifest.searches[place]).counts
            scored = len(lengths) if job.stage == "test" else counts["validation_sequences"]
            total += len(job.keys) * (4096 + 8 * scored)
            total += (
                (job.stage == "test")
                * counts["test_rows"]
                * 5
                * min(len(manifest.data.classes), KEPT_CLASSES)
            )
        return total

    def check_disk(self) -> None:
        path = self.run.folder.path
        free = shutil.disk_usage(next(folder for folder in (path, *path.parents) if folder.exists())).free
        if self.disk_bytes > free:
            needed = format_bytes(self.disk_bytes)
            raise SeqgridError(
                f"The run needs about {needed} in {path}, which has {format_bytes(free)} free."
            )

    def next_jobs(self, search: Search) -> list[Job]:
        """The cells that have not been tried; or, once all have, the chosen one's test scores."""
        stage = self.run.evaluate.search_stage
        if waiting := [cell for cell in search.cells if self.run.state(search, stage, cell) == "waiting"]:
            return self._jobs(search, stage, waiting)
        chosen = self.run.chosen(search)
        if chosen is None or self.run.final_state(search) != "waiting":
            return []
        return self._jobs(search, "test", [chosen])

    def _jobs(self, search: Search, stage: Stage, places: list[int]) -> list[Job]:
        grid, planned = self.run.grid(search), self.plan.trials[search.trial]
        trial, counts = planned.trial, planned.trial.counts
        fitted, scored = (
            ("fit", counts["validation_rows"]) if stage == "validation" else ("train", counts["rows"])
        )
        bases = len(self.plan.corpus.dataset.sequences.codes)
        length = trial.setting.length or bases / counts["rows"]
        # A task holds the whole matrix, its own rows, and a few indices for each.
        held = WORKER_BYTES + int(counts["rows"] * (2 * length + 64))
        free = max(0, int(0.8 * self.worker_memory) - held)
        shape = Shape(planned.class_rows[fitted], length, scored, min(free, DEFAULT_MEMORY))
        models = [build_model(grid.kind, grid.cells[place].params, trial.seed) for place in places]
        each_cell = CELL_SECONDS + SCORE_SECONDS * scored * len(shape.class_rows)
        fits = []
        for batch in family(grid.kind).plan(models, shape):
            if batch.memory + held > 0.8 * self.worker_memory:
                needed = format_bytes(int((batch.memory + held) / 0.8))
                raise SeqgridError(
                    f"Model {grid.name} needs workers with {needed} for its {counts[f'{fitted}_rows']:,}"
                    f" training rows, and they have {format_bytes(self.worker_memory)}."
                    " Give each worker more (fewer --workers, or a larger --memory), or train on fewer rows"
                    " (less overlap, or a smaller split.train)."
                )
            cells = [places[index] for index in batch.cells]
            fits.append(
                Fit(
                    cells={self.run.key(search, stage, cell): grid.cells[cell] for cell in cells},
                    pieces=batch.pieces,
                    seconds=batch.seconds + each_cell * len(cells),
                    memory=max(batch.memory, shape.memory),
                    least_memory=batch.memory + held,
                )
            )
        job = Job(
            folder=self.run.folder,
            fingerprint=self.fingerprint,
            data_key=self.plan.corpus.key,
            split_key=trial.split_key,
            cut=trial.setting.cut,
            seed=trial.seed,
            stage=stage,
            kind=grid.kind,
            evaluate=self.run.evaluate,
            fits=(),
        )
        return [replace(job, fits=bundle) for bundle in _bundles(fits)]


def rest_of(job: Job, outcomes: Outcomes) -> list[Job]:
    """The fits that a job handed back, bundled by the pace that it showed."""
    left = [fit for fit in job.fits if not fit.cells.keys() <= outcomes.keys()]
    pace = PATIENCE_SECONDS / (len(job.fits) - len(left))
    slower = [replace(fit, seconds=max(fit.seconds, pace)) for fit in left]
    return [replace(job, fits=bundle) for bundle in _bundles(slower)]


def _bundles(fits: list[Fit]) -> Iterator[tuple[Fit, ...]]:
    bundle: list[Fit] = []
    seconds = 0.0
    for fit in fits:
        if fit.pieces or fit.seconds >= BUNDLE_SECONDS:
            yield (fit,)
            continue
        bundle.append(fit)
        seconds += fit.seconds
        if seconds >= BUNDLE_SECONDS:
            yield tuple(bundle)
            bundle, seconds = [], 0.0
    if bundle:
        yield tuple(bundle)
