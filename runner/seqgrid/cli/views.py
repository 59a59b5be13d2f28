"""Commands for the report and the dashboard."""

import threading
from pathlib import Path
from typing import Annotated

import typer

from seqgrid.errors import DataError, UsageError

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, or a folder of runs.")]
Port = Annotated[
    int | None, typer.Option(min=0, max=65535, help="Of the live page. [default: 8765, or any free one]")
]


@app.command()
def report(
    folder: Folder,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: DIR/report.html]")] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also write each figure there, as SVG and PNG.")
    ] = None,
    filters: Annotated[
        list[str] | None,
        typer.Option("--filter", metavar="NAME=VALUE", help="For --figures, such as level=fragment."),
    ] = None,
) -> None:
    """Write one HTML file that opens with no network."""
    if filters and not (figures and all("=" in one for one in filters)):
        raise UsageError("--filter takes NAME=VALUE, and goes with --figures.")
    from seqgrid.results.run import open_run
    from seqgrid.views.report import report

    if figures:
        from seqgrid.views.images import write_images

        wanted = dict(one.split("=", 1) for one in filters or ())
        print(*write_images(open_run(folder), figures, wanted), sep="\n")
    print(report(folder, out))


@app.command()
def dashboard(folder: Folder, port: Port = None) -> None:
    """Serve a page that follows a run as it goes. Ctrl-C stops it."""
    if not folder.is_dir():
        raise DataError(f"There is no folder {folder}.")
    from seqgrid.views.dashboard import serving

    with serving(folder, port) as address:
        print(address, flush=True)
        threading.Event().wait()
