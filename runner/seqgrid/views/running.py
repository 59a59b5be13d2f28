"""A run as the command line shows it: notes, progress, tables, and where the report is."""

import logging
from contextlib import AbstractContextManager, ExitStack
from importlib.resources import files
from pathlib import Path

from seqgrid.engine.clusters import Borrowed, Cluster
from seqgrid.engine.estimate import estimate
from seqgrid.engine.run import execute
from seqgrid.results.run import Run
from seqgrid.results.status import cautions
from seqgrid.results.text import terminal_safe
from seqgrid.store.folder import RunFolder
from seqgrid.views.formats import render
from seqgrid.views.report import refresh_report, report
from seqgrid.views.terminal import results_text, status_text

log = logging.getLogger("seqgrid")

DEMOS = {
    "fragments": "Liu (2019) in small: an SVM grid on fragments of marker genes",
    "splice": "Lumini and Nanni (2006) in small: splice junctions",
    "genes": "Past the papers: whole marker genes",
}


def run_and_show(
    spec: Path, out: Path, cluster: Cluster, dashboard: AbstractContextManager[str] | None = None
) -> int:
    """Run an experiment, and give the exit status."""
    with ExitStack() as stack:

        def on_start(run: Run) -> None:
            for note in cautions(run):
                log.info(terminal_safe(note))
            if dashboard:
                log.info("Dashboard: %s", stack.enter_context(dashboard))

        try:
            run = execute(spec, out, cluster, show_progress=True, on_start=on_start)
        except KeyboardInterrupt:
            log.warning("Stopped. Run the same command again to resume.")
            raise
        try:
            _show(run)
        finally:  # also where the reader of the tables has gone
            refresh_report(run)
    log.info("Report: %s", out / run.folder.report_path.name)
    return int(bool(run.failures))


def show_estimate(spec: Path, out: Path, cluster: Cluster) -> None:
    work = estimate(spec, out, cluster)
    print(render(work.rows, "text"), work.summary, sep="\n\n")


def run_demo(out: Path, cluster: Cluster) -> int:
    failed = False
    with cluster.connect(RunFolder(out), tasks=4) as client:
        for name, title in DEMOS.items():
            print(f"== {title} ==\n", flush=True)
            spec = Path(str(files("seqgrid") / "demo" / f"{name}.toml"))
            _show(run := execute(spec, out / name, Borrowed(client), show_progress=True))
            print()
            failed |= bool(run.failures)
    log.info("Report: %s", report(out))
    return int(failed)


def _show(run: Run) -> None:
    print(results_text(run), flush=True)
    if run.failures:
        log.error(status_text(run, most=5))
        log.error("`seqgrid status` lists every failure, and running again retries them.")
