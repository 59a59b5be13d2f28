"""An experiment runner for DNA sequence classifiers.

>>> import seqgrid
>>> seqgrid.run("experiment.toml", "runs/first").table()  # doctest: +SKIP
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `seqgrid --help` loads none of the scientific stack.
_HOMES = {
    "run": "seqgrid.engine.run",
    "open_run": "seqgrid.results.run",
    "report": "seqgrid.views.report",
    "load_model": "seqgrid.apply.classifier",
    "SeqgridError": "seqgrid.errors",
}


def __getattr__(name: str) -> Any:
    if name == "models":
        return import_module("seqgrid.models")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'seqgrid' has no attribute {name!r}")
