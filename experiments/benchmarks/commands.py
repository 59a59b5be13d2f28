"""Time and peak memory of every command, for every kind of model, on a small and a large input.

    python experiments/benchmarks/commands.py GENES.fasta WINDOWS.fasta

GENES has `species=` in its headers, and WINDOWS has `label=`. The small inputs are 300 records of each.
Everything runs on one core, after a first pass over the small inputs has compiled the kernels.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
import tomlkit
import typer

from seqgrid.data.dataset import Dataset
from seqgrid.data.load import read_dataset
from seqgrid.data.source import Source
from seqgrid.models import KINDS

FOR_GENES = ("prior", "markov", "kmer-bayes", "composition-svm", "sklearn")
PYTHON_API = """
import sys, seqgrid
from pathlib import Path
from seqgrid.data.load import read_dataset
from seqgrid.data.source import Source
data = read_dataset(Source(path=sys.argv[2], label="label"), Path())
texts = data.sequences.strings()
seqgrid.models.family(sys.argv[1])().fit(texts, data.labels).predict(texts)
"""


def measure(*arguments: object) -> str:
    """Wall seconds, and the most memory that any one process held."""
    with tempfile.TemporaryFile() as errors:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=errors
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, *(one.memory_info().rss for one in [process, *process.children(True)]))
            time.sleep(0.05)
        errors.seek(0)
        if process.returncode:
            sys.exit(errors.read().decode())
    return f"{time.perf_counter() - started:.1f} s, {peak / 1e6:.0f} MB"


def command(*arguments: object) -> str:
    return measure("-m", "seqgrid", *arguments)


def write(data: Dataset, path: Path, records: int) -> Path:
    chosen = np.random.default_rng(0).permutation(len(data))[:records]
    texts = data.sequences.take(chosen).strings()
    path.write_text(
        "".join(f">r{i} label={data.labels[i]}\n{t}\n" for i, t in zip(chosen, texts, strict=True))
    )
    return path


def time_kind(kind: str, data: Path, scratch: Path) -> list[str]:
    spec, out, model = scratch / "spec.toml", scratch / "run", scratch / "model"
    spec.write_text(tomlkit.dumps({"data": {"path": str(data), "label": "label"}, "model": [{"kind": kind}]}))
    return [
        command("run", spec, "--out", out, "--workers", 1),
        command("export", out, "--out", model),
        command("predict", model, data, "--workers", 1),
        measure("-c", PYTHON_API, kind, data),
    ]


def main(genes: Path, windows: Path, kind: Annotated[list[str] | None, typer.Option()] = None) -> None:
    sets = {
        "genes": read_dataset(Source(path=str(genes), label="species"), Path()),
        "windows": read_dataset(Source(path=str(windows), label="label"), Path()),
    }
    print(
        "| Kind | Input | `run` | `export` | `predict` | Python `fit` and `predict` |\n" + "| --- " * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for one in kind or KINDS:
            name = "genes" if one in FOR_GENES else "windows"
            for place, records in enumerate([300, 300, len(sets[name])]):
                (scratch := Path(folder, f"{one}{place}")).mkdir()
                times = time_kind(one, write(sets[name], scratch / "data.fasta", records), scratch)
                if place:
                    print(f"| `{one}` | {records:,} {name} | {' | '.join(times)} |", flush=True)
        print(f"\n| Command, on the last kind | Small | Large |\n{'| --- ' * 3}|")
        for words in ("inspect data.fasta", "init data.fasta", "status run", "table run", "report run"):
            verb, target = words.split()
            options = ["--out", "-"] if verb == "init" else []
            times = [command(verb, Path(folder, f"{one}{place}", target), *options) for place in (1, 2)]
            print(f"| `{verb}` | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
