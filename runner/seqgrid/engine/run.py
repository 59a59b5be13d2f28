"""Running, resuming and extending an experiment: all one thing."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from seqgrid.engine.clusters import Borrowed, Cluster, capacity_of
from seqgrid.engine.jobs import Backlog
from seqgrid.engine.local import Local
from seqgrid.engine.plan import Plan, make_plan
from seqgrid.engine.progress import Progress
from seqgrid.engine.spec import SpecLike
from seqgrid.engine.workers import check_workers, fingerprint
from seqgrid.results.run import Run
from seqgrid.store.folder import RunFolder

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("seqgrid")


def run(
    spec: SpecLike, out: str | Path, client: "Client | None" = None, *, workers: int | None = None
) -> Run:
    """Do whatever of an experiment is missing from the folder `out`.

    `spec` is the path of an experiment file, or a dictionary of the same shape. Tasks go to `client`, or
    to `workers` processes on this machine. Cells that fail are in `failures` of the result.

    >>> spec = {"data": {"path": "builtin:splice"}, "model": [{"kind": "rank-svm"}]}
    >>> run(spec, "runs/first").table()  # doctest: +SKIP
    """
    finished = execute(spec, Path(out), Borrowed(client) if client else Local(workers))
    if finished.failures:
        log.warning(
            "%d cells failed, such as: %s",
            len(finished.failures),
            next(iter(finished.failures.values()))["error"],
        )
    return finished


def execute(
    spec: SpecLike,
    out: Path,
    cluster: Cluster,
    show_progress: bool = False,
    on_start: Callable[[Run], None] | None = None,
) -> Run:
    folder = RunFolder(out.absolute())
    plan = make_plan(spec, folder)
    run = Run(folder, plan.manifest)
    run.failures.clear()
    backlog = Backlog(plan, run, cluster)
    # Sizing the jobs refuses one that cannot fit, while the folder is still untouched.
    jobs = [*backlog.first_jobs, *backlog.refits]
    tasks = len(backlog.missing_cuts) + sum(1 + job.pieces for _, job in jobs)
    backlog.check_disk()
    with folder.claim(), Progress(folder, show_progress) as progress:
        folder.clear("failures")
        plan.store(folder)
        if on_start:
            on_start(run)
        if tasks:
            from seqgrid.engine.graph import Graph

            with cluster.connect(folder, tasks) as client:
                if not isinstance(cluster, Local):
                    backlog = _for_foreign_workers(client, plan, run, progress)
                Graph(client, backlog, progress).execute()
        folder.clear("pieces")
    return run


def _for_foreign_workers(client: "Client", plan: Plan, run: Run, progress: Progress) -> Backlog:
    while not client.nthreads():
        progress.beat(client)
        time.sleep(0.25)
    check_workers(client, run.folder)
    return Backlog(plan, run, Borrowed(client, capacity_of(client)), fingerprint())
