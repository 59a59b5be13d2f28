"""Telling the user, and readers of the run folder, how a run is going."""

import logging
import os
import sys
import time
from types import TracebackType
from typing import TYPE_CHECKING, Self

from seqgrid.results.text import duration
from seqgrid.store.activity import BEAT_SECONDS, Activity
from seqgrid.store.folder import RunFolder

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("seqgrid")
LINE_SECONDS = 60  # between progress lines in a log file


class Progress:
    """Work is counted in estimated seconds; the pace so far turns what is left into a time."""

    def __init__(self, folder: RunFolder, show: bool) -> None:
        self.folder, self.show = folder, show
        self.activity = Activity(pid=os.getpid())
        self.expected = self.done = 0.0
        self.working_since = self.last_line = time.time()
        self.bar = None
        if show and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
            from rich.progress import Progress as Bar

            columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
            self.bar = Bar(*columns, console=Console(stderr=True), transient=True)
            self.task = self.bar.add_task("starting", total=None)

    def __enter__(self) -> Self:
        self.activity.write(self.folder)
        if self.bar:
            self.bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self.bar:
            self.bar.stop()
        self.activity.ended = True
        try:
            self.activity.write(self.folder)
        except OSError:
            self.folder.activity_path.unlink(missing_ok=True)

    def expect(self, seconds: float) -> None:
        self.expected += seconds

    def advance(self, seconds: float) -> None:
        self.done += seconds

    def beat(self, client: "Client") -> None:
        now, activity = time.time(), self.activity
        if now - activity.updated < BEAT_SECONDS and activity.workers is not None:
            return
        workers = len(client.nthreads())
        if not workers and activity.workers != 0:
            log.warning("Waiting for workers.")
        if not workers:
            self.working_since += now - activity.updated
        activity.workers, activity.dask_dashboard = workers, client.dashboard_link
        # Until enough has finished to show the pace, the estimates are taken at their word.
        trust = 0.02 * self.expected + 1e-9
        pace = (now - self.working_since + trust / max(1, workers)) / (self.done + trust)
        activity.seconds_left = (self.expected - self.done) * pace if workers else None
        activity.write(self.folder)
        self._show(now)

    def _show(self, now: float) -> None:
        left = self.activity.seconds_left
        text = (
            "waiting for workers"
            if left is None
            else f"{self.done / (self.expected or 1):.0%}, {duration(left)} left"
        )
        if self.bar:
            self.bar.update(self.task, total=self.expected or None, completed=self.done, description=text)
        elif self.show and now - self.last_line > LINE_SECONDS:
            log.info(text)
            self.last_line = now
