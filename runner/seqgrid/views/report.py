"""The report: one HTML file that opens with no network."""

from pathlib import Path

from seqgrid.errors import UsageError
from seqgrid.results.run import Run, open_run
from seqgrid.results.status import status
from seqgrid.store.files import publish
from seqgrid.store.folder import RunFolder
from seqgrid.views import content
from seqgrid.views.datasets import Datasets
from seqgrid.views.html import fill, page

SIGNATURE = b'<meta name="generator" content="seqgrid"'


def report(folder: str | Path, out: str | Path | None = None) -> Path:
    """Write the report of a run, by default into its folder, and say where it is.

    Given a folder of runs, write each one's report and a page that compares them.
    """
    path = Path(folder)
    folders = content.run_folders(path)
    target = Path(out) if out else RunFolder(path).report_path
    named_as_a_page = out and target.suffix in (".html", ".htm")
    if target.exists() and not (target.is_file() and (named_as_a_page or SIGNATURE in _head(target))):
        raise UsageError(f"{target} is not a report of seqgrid's, so it is left alone. Choose another --out.")
    if RunFolder(path).manifest_path.exists() or not folders:
        return write_report(open_run(path), target)
    if out:
        raise UsageError(f"{path} holds several runs. To write one file, name one: {', '.join(folders)}.")
    runs = {name: open_run(one.path) for name, one in folders.items()}
    for run in runs.values():
        refresh_report(run)
    return _write(target, page(content.of_runs(path, dict(runs), "{}/report.html"), "", live=False))


def write_report(run: Run, out: Path) -> Path:
    progress = fill("progress", status=status(run))
    return _write(out, page(content.of_run(Datasets(run)), progress, live=False))


def refresh_report(run: Run) -> Path:
    """Write the run's own report unless it is up to date."""
    path = run.folder.report_path
    return path if path.exists() and content.stamp(run).encode() in _head(path) else write_report(run, path)


def _head(path: Path) -> bytes:
    with open(path, "rb") as stream:
        return stream.read(512)


def _write(path: Path, html: bytes) -> Path:
    with publish(path) as stream:
        stream.write(html)
    return path
