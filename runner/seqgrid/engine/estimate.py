"""What a run would do and what it would cost, without doing any of it."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dask.utils import format_bytes

from seqgrid.engine.clusters import Cluster
from seqgrid.engine.jobs import Backlog
from seqgrid.engine.plan import make_plan
from seqgrid.engine.spec import SpecLike
from seqgrid.engine.tasks import Job
from seqgrid.results.nbest import heading, missing_cells
from seqgrid.results.run import Run
from seqgrid.results.text import duration
from seqgrid.store.folder import RunFolder


@dataclass(frozen=True)
class Estimate:
    rows: list[dict[str, Any]]  # one for each model and setting
    summary: str


def estimate(spec: SpecLike, out: Path, cluster: Cluster) -> Estimate:
    folder = RunFolder(out.absolute())
    plan = make_plan(spec, folder)
    run = Run(folder, plan.manifest)
    run.failures.clear()
    backlog = Backlog(plan, run, cluster)
    jobs = defaultdict(list)
    for place, job in [*backlog.first_jobs, *backlog.refits]:
        search = run.manifest.searches[place]
        jobs[run.grid(search).name, run.trial(search).setting].append(job)
    rows = []
    for entry, searches in run.entries.items():
        fits = sum(len(search.cells) + (run.evaluate.select == "validation") for search in searches)
        done = fits - sum(missing_cells(run, search) for search in searches)
        rows.append(
            heading(entry)
            | {"rows": run.trial(searches[0]).counts["rows"], "fits": fits, "done": done}
            | _cost(jobs[entry])
        )
    everything = [job for own in jobs.values() for job in own]
    total = _cost(everything)
    summary = f"{sum(row['done'] for row in rows):,} of {sum(row['fits'] for row in rows):,} fits are done."
    if not everything:
        return Estimate(rows, summary)
    summary += f" The rest is {total['tasks']:,} tasks: about {total['time']} of one core"
    if cluster.capacity:
        longest = max((job.seconds / (job.pieces + 1) for job in everything), default=0)
        wall = max(longest, sum(job.seconds for job in everything) / cluster.capacity[0])
        summary += f" ({duration(wall)} on {cluster.capacity[0]} workers)"
    summary += f", {total['memory']} of memory a worker, and {format_bytes(backlog.disk_bytes)} of disk."
    summary += " Starting takes a few seconds more, and a model's first run also compiles it."
    return Estimate(rows, summary)


def _cost(jobs: list[Job]) -> dict[str, Any]:
    return {
        "tasks": sum(job.pieces + 1 for job in jobs),
        "time": duration(sum(job.seconds for job in jobs)),
        "memory": format_bytes(max((fit.least_memory for job in jobs for fit in job.fits), default=0)),
    }
