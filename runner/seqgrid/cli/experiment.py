"""Commands for running experiments."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from seqgrid.cli.views import Port
from seqgrid.errors import UsageError

if TYPE_CHECKING:
    from seqgrid.engine.clusters import Cluster

app = typer.Typer()

Spec = Annotated[Path, typer.Argument(metavar="SPEC", help="The experiment file.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Local processes. [default: one a core]")
]
Format = Annotated[Literal["text", "tsv", "json", "markdown", "latex"], typer.Option("--format")]
TlsFile = Annotated[
    Path | None, typer.Option(exists=True, metavar="FILE", help="For a --scheduler that uses TLS.")
]


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR")] = Path("seqgrid-demo"), workers: Workers = None
) -> None:
    """Run both papers in small, on the bundled data."""
    from seqgrid.engine.local import Local, warm_up

    warm_up()
    from seqgrid.views.running import run_demo

    raise typer.Exit(run_demo(out, Local(workers)))


@app.command()
def run(
    spec: Spec,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The run folder.")],
    workers: Workers = None,
    memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Of each local worker, such as 4GB.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Or a scheduler file.")] = None,
    cluster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Slurm, PBS, SGE or LSF settings.")
    ] = None,
    tls_ca_file: TlsFile = None,
    tls_cert: TlsFile = None,
    tls_key: TlsFile = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the work and its cost; do none of it.")
    ] = False,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Serve the live page during the run.")
    ] = False,
    port: Port = None,
) -> None:
    """Run an experiment, or resume or extend one."""
    if sum(map(bool, [workers or memory, scheduler, cluster])) > 1:
        raise UsageError("Choose one of --workers (with --memory), --scheduler and --cluster.")
    if (tls_ca_file or tls_cert or tls_key) and not scheduler:
        raise UsageError("The --tls options go with --scheduler. A --cluster makes its own keys.")
    from seqgrid.engine.local import Local, warm_up

    if not (scheduler or cluster or dry_run or (out / "run.json").exists()):
        warm_up()  # on another core, while this process plans
    from seqgrid.engine.clusters import Scheduler
    from seqgrid.views.running import run_and_show, show_estimate

    where: Cluster
    if cluster:
        from seqgrid.engine.batch import BatchCluster

        where = BatchCluster.read(cluster)
    else:
        where = (
            Scheduler(scheduler, tls_ca_file, tls_cert, tls_key) if scheduler else Local.of(workers, memory)
        )
    if dry_run:
        return show_estimate(spec, out, where)
    from seqgrid.views.dashboard import serving

    raise typer.Exit(run_and_show(spec, out, where, serving(out, port) if dashboard else None))


@app.command()
def counts(spec: Spec, style: Format = "text") -> None:
    """Count the fragments on each side of every setting, without fitting."""
    from seqgrid.engine.plan import count_fragments
    from seqgrid.views.formats import render

    print(render(count_fragments(spec), style))


@app.command()
def status(
    folder: Folder, tracebacks: Annotated[bool, typer.Option("--tracebacks", help="Of failures.")] = False
) -> None:
    """Show a run's progress and failures."""
    from seqgrid.results.run import open_run
    from seqgrid.views.terminal import status_text

    print(status_text(open_run(folder), tracebacks))


@app.command()
def table(
    folder: Folder,
    every_cell: Annotated[bool, typer.Option("--all", help="List every cell of the grid.")] = False,
    show: Annotated[
        str,
        typer.Option(
            metavar="TABLE", help="nbest, compare, splits, measures, confusion, classes, rejection or phases."
        ),
    ] = "nbest",
    combine: Annotated[
        Literal["sum", "mean", "vote"] | None, typer.Option(help="Fragments into sequences.")
    ] = None,
    style: Format = "text",
) -> None:
    """Print N-best accuracy, or another table of a run."""
    if every_cell and show != "nbest":
        raise UsageError("--all lists N-best accuracy, and does not go with --show.")
    from seqgrid.results.run import open_run
    from seqgrid.views.formats import render

    run = open_run(folder)
    rows = run.rows("cells" if every_cell else show, combine)
    if not rows:
        needs = {"phases": "a cascade, such as splice-hierarchy,", "compare": "two models"}.get(
            show, "a model"
        )
        print(f"This table is empty: it needs {needs} with test scores.", file=sys.stderr)
    print(render(rows, style, len(run.manifest.data.classes)))
