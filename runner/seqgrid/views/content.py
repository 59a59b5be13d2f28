"""What a page shows, for one run or a folder of them. The report and the dashboard both come from here."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from seqgrid import __version__
from seqgrid.errors import DataError
from seqgrid.results.run import Run
from seqgrid.results.status import Failure, cautions, status
from seqgrid.results.text import describe
from seqgrid.results.verdict import score_on_test, standings, verdict
from seqgrid.store.folder import RunFolder
from seqgrid.store.keys import digest
from seqgrid.views.datasets import Datasets, Tables
from seqgrid.views.html import charts, fill

# In the order in which each narrows the next one's options.
FILTERS = [
    {"name": "model", "label": "Model", "caption": "{}"},
    {"name": "split", "label": "Split", "caption": "split: {}"},
    {"name": "train", "label": "Training", "caption": "{}"},
    {"name": "fragments", "label": "Rows", "caption": "{}"},
    {"name": "subset", "label": "Subset", "caption": "{} set"},
    {"name": "level", "label": "Level", "caption": "{} level"},
]


@dataclass(frozen=True)
class Content:
    title: str
    stamp: str  # changes whenever anything below may have
    sections: dict[str, str]  # HTML, by the id of the element that holds it
    tables: Tables = field(default_factory=dict)
    figures: list[dict[str, Any]] = field(default_factory=list)
    filters: list[dict[str, str]] = field(default_factory=list)


def stamp(run: Run) -> str:
    return digest(__version__, run.manifest.model_dump_json(), sorted(run.results), sorted(run.failures))


def of_run(datasets: Datasets) -> Content:
    run = datasets.run
    failures: dict[str, list[Failure]] = defaultdict(list)
    for failure in status(run).failures:
        failures[failure.error].append(failure)
    sections = {
        "answer": fill("answer", verdict=verdict(run), cautions=list(cautions(run)), failures=failures),
        "comparison": fill("comparison", rows=run.rows("compare")),
        "method": fill(
            "method",
            manifest=run.manifest,
            splits=run.rows("splits"),
            experiment=tomlkit.dumps(run.manifest.experiment),
        ),
    }
    drawn = charts()[run.evaluate.select]
    return Content(run.manifest.title, stamp(run), sections, datasets.tables(), drawn, FILTERS)


def of_runs(path: Path, runs: dict[str, Run | DataError], link: str) -> Content:
    """`link` is where a run's own page is, with {} for its quoted name."""
    rows = [{"run": name} | _overview(run) for name, run in runs.items()]
    section = fill("runs", rows=rows, link=link)
    tables = {"runs": [row for row in rows if "top1" in row]}
    return Content(path.resolve().name, digest(section), {"answer": section}, tables, charts()["runs"])


def _overview(run: Run | DataError) -> dict[str, Any]:
    if isinstance(run, DataError):
        return {"state": str(run)}
    data = run.manifest.data
    row = {
        "state": status(run).describe(),
        "data": f"{data.sequences:,} sequences, {len(data.classes):,} classes",
        "optimistic": run.evaluate.select == "test-max",
    }
    for best in standings(run)[:1]:
        score = score_on_test(run, best)
        row |= {"best": best[0], "setting": describe(best[1])} | (asdict(score) if score else {})
    return row


def run_folders(path: Path) -> dict[str, RunFolder]:
    """The runs directly within a folder, by name."""
    return {found.parent.name: RunFolder(found.parent) for found in sorted(path.glob("*/run.json"))}
