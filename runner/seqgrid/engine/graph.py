"""Jobs as a Dask graph, which grows by a refit whenever a search has made its choice."""

import secrets
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker

from seqgrid.engine import tasks
from seqgrid.engine.jobs import Backlog, rest_of
from seqgrid.engine.progress import Progress
from seqgrid.engine.tasks import Job, Outcomes
from seqgrid.errors import SeqgridError
from seqgrid.store.activity import BEAT_SECONDS
from seqgrid.store.records import write_record

MOST_RETRIES = 10
URGENT = 1e12  # a priority above any number of seconds
WORKER_DIED = "The worker died every time. It may need more memory (--memory, or fewer --workers)."


@dataclass(frozen=True)
class _Submitted:
    future: Future
    search: int | None = None  # None for fragments, and for pieces, whose jobs answer for them
    job: Job | None = None
    seconds: float = 0.0


class Graph:
    def __init__(self, client: Client, backlog: Backlog, progress: Progress) -> None:
        self.client, self.backlog, self.progress, self.run = client, backlog, progress, backlog.run
        self.submitted: dict[object, _Submitted] = {}
        self.finished: SimpleQueue[Future] = SimpleQueue()
        self.jobs_left: Counter[int] = Counter()
        self.refit_seconds = {search: job.seconds for search, job in backlog.refits}

    def execute(self) -> None:
        try:
            ahead = sum(job.seconds for _, job in self.backlog.first_jobs)
            self.progress.expect(ahead + sum(self.refit_seconds.values()))
            self._cut_fragments()
            self.progress.expect(-ahead)  # submitting counts them again
            self._submit_jobs(self.backlog.first_jobs)
            self._wait()
        except ConnectionError as error:
            raise SeqgridError(
                "The scheduler is gone. Finished results are kept; run again to resume."
            ) from error
        finally:
            if self.submitted and self.client.status == "running":
                self.client.cancel([entry.future for entry in self.submitted.values()], force=True)

    def _wait(self) -> None:
        while self.submitted:
            with suppress(Empty):
                self._collect(self.finished.get(timeout=BEAT_SECONDS))
            if self.client.status != "running":
                raise ConnectionError
            self.progress.beat(self.client)

    def _cut_fragments(self) -> None:
        """Before any job: Dask would queue all that depend on a task at the one worker that ran it."""
        where = self.run.folder, self.backlog.fingerprint, self.run.manifest.data.key
        cuts = self.backlog.missing_cuts
        futures = [self._submit("fragments", tasks.cut_fragments, *where, cut, priority=0) for cut in cuts]
        self._wait()
        if any(future.status == "error" for future in futures):
            raise SeqgridError(f"Fragments could not be cut. {WORKER_DIED}")

    def _submit_jobs(self, jobs: Iterable[tuple[int, Job]]) -> None:
        # Submitted longest first too, since workers start before the last task is known.
        for search, job in sorted(jobs, key=lambda entry: -entry[1].seconds):
            share = job.seconds / (job.pieces + 1)
            # The prior takes no time, and the first results mean little without it.
            options = {
                "priority": job.seconds + (job.retries + (job.kind == "prior")) * URGENT,
                "seconds": share,
            }
            pieces = [
                self._submit(f"{job.kind} piece", tasks.fit_piece, job, piece, **options)
                for piece in range(job.pieces)
            ]
            future = self._submit(job.kind, tasks.run_job, job, *pieces, **options)
            self.submitted[future.key] = _Submitted(future, search, job, share)
            self.jobs_left[search] += 1

    def _submit(self, name: str, *call: Any, priority: float, seconds: float = 0.0) -> Future:
        # Keys are random: the run folder, not the scheduler's memory, says what is done.
        key = f"{name.replace('-', '_').replace(' ', '_')}-{secrets.token_hex(16)}"
        future = self.client.submit(*call, key=key, priority=priority)
        self.submitted[key] = _Submitted(future, seconds=seconds)
        self.progress.expect(seconds)
        future.add_done_callback(self.finished.put)
        return future

    def _collect(self, future: Future) -> None:
        if future.cancelled():
            raise ConnectionError
        entry = self.submitted.pop(future.key)
        self.progress.advance(entry.seconds)
        if entry.job is None or entry.search is None:
            if future.status == "error" and not isinstance(future.exception(), KilledWorker):
                future.result()
            return
        try:
            self._record(outcomes := future.result())
            self._submit_jobs((entry.search, job) for job in rest_of(entry.job, outcomes))
        except KilledWorker:
            self._isolate(entry.search, entry.job)
        self.jobs_left[entry.search] -= 1
        if not self.jobs_left[entry.search]:
            self.progress.expect(-self.refit_seconds.pop(entry.search, 0))
            jobs = self.backlog.next_jobs(self.run.manifest.searches[entry.search])
            self._submit_jobs((entry.search, job) for job in jobs)

    def _isolate(self, search: int, job: Job) -> None:
        """Workers keep dying. Try a guilty job's cells one by one, so that only the guilty ones fail."""
        if not job.kills_workers() and job.retries < MOST_RETRIES:
            self._submit_jobs([(search, replace(job, retries=job.retries + 1))])
        elif len(job.keys) > 1:
            self._submit_jobs((search, replace(job, fits=(one,))) for fit in job.fits for one in fit.alone())
        else:
            self._record({job.keys[0]: {"error": WORKER_DIED}})

    def _record(self, outcomes: Outcomes) -> None:
        for key, summary in outcomes.items():
            if "error" in summary:
                write_record(self.run.folder.record("failures", key), summary, {})
                self.run.failures[key] = summary
            else:
                self.run.results[key] = summary
