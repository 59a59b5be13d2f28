"""A run in a few lines of text."""

from seqgrid.results.run import Run
from seqgrid.results.status import status
from seqgrid.results.text import terminal_safe
from seqgrid.results.verdict import verdict
from seqgrid.views.formats import render


def status_text(run: Run, tracebacks: bool = False, most: int | None = None) -> str:
    now = status(run)
    lines = [now.describe()]
    for failure in now.failures[:most]:
        lines.append(terminal_safe(f"failed: {failure.cell}: {failure.error}"))
        lines += map(terminal_safe, failure.traceback.splitlines()) if tracebacks else []
    if now.dask_dashboard:
        lines.append(f"Dask's dashboard: {now.dask_dashboard}")
    return "\n".join(lines)


def results_text(run: Run) -> str:
    """The held-out rows of the N-best table, and the verdict."""
    rows = run.rows()
    tested = {setting for (_, setting), searches in run.entries.items() if run.trial(searches[0]).has_test}
    shown = [
        row
        for row in rows
        if row["subset"] == "test"
        or (row["length"], row["overlap"], row["split"], row["train"]) not in tested
    ]
    return "\n".join(
        [render(shown, "text", len(run.manifest.data.classes)), "", *map(terminal_safe, verdict(run))]
    )
