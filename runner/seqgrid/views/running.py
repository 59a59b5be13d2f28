"""A run as the command line shows it: notes, progress, tables, and where the report is."""

import logging
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

from seqgrid.engine.clusters import Cluster
from seqgrid.engine.estimate import estimate
from seqgrid.engine.run import execute
from seqgrid.results.run import Run
from seqgrid.results.status import cautions
from seqgrid.results.text import terminal_safe
from seqgrid.views.formats import render
from seqgrid.views.terminal import results_text, status_text

log = logging.getLogger("seqgrid")


def run_and_show(spec: Path, out: Path, cluster: Cluster, dashboard_port: int | None = None) -> int:
    """Run an experiment, and give the exit status."""
    with ExitStack() as stack:

        def on_start(run: Run) -> None:
            for note in cautions(run):
                log.info(terminal_safe(note))

        run = execute(spec, out, cluster, show_progress=True, on_start=on_start)
    print(results_text(run), flush=True)
    if run.failures:
        log.error(status_text(run, most=5))
        log.error("`seqgrid status` lists every failure, and running again retries them.")
    return int(bool(run.failures))


def show_estimate(spec: Path, out: Path, cluster: Cluster) -> None:
    work = estimate(spec, out, cluster)
    print(render(work.rows, "text"), work.summary, sep="\n\n")


def run_demo(out: Path, cluster: Cluster) -> int:
    return 0
