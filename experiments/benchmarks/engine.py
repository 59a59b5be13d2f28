"""What the engine costs: two workers against one, the overhead of a cell, resuming, and the page.

python experiments/benchmarks/engine.py scaling
python experiments/benchmarks/engine.py overhead
python experiments/benchmarks/engine.py project RUN_FOLDER
"""

import heapq
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
import typer

import seqgrid
from seqgrid.results.text import duration
from seqgrid.views.dashboard import serving

app = typer.Typer(help=__doc__, add_completion=False)
PAPER = [0.0625, 0.125, 0.25, 0.5, 1, 2, 3, 4]


def timed_run(spec: dict[str, Any], out: Path, workers: int) -> float:
    """Wall seconds of the whole command, from start-up to the report."""
    file = out.with_suffix(".toml")
    file.write_text(tomlkit.dumps(spec))
    started = time.perf_counter()
    command = [sys.executable, "-m", "seqgrid", "run", file, "--out", out, "--workers", str(workers)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


@app.command()
def scaling(rows: int = 70_000) -> None:
    """The paper's 64 cells at lengths 20 and 30, on one worker and on two."""
    spec = {
        "data": {"path": "builtin:markers17", "label": "species"},
        "fragments": {"length": [20, 30]},
        "model": [{"kind": "rbf-svm", "C": PAPER, "gamma": PAPER}],
    }
    with tempfile.TemporaryDirectory() as scratch:
        timed_run(spec | {"split": {"train": 1000}}, Path(scratch, "compile"), 1)
        one, two = (timed_run(spec | {"split": {"train": rows}}, Path(scratch, f"on{n}"), n) for n in (1, 2))
    print(f"one worker {one:.1f} s, two workers {two:.1f} s: {one / two:.2f}x")


@app.command()
def overhead(side: int = 100) -> None:
    """A grid of `side` x `side` cells that take no time to fit."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "tiny.fasta"), Path(scratch, "tiny")
        letters = ("".join(random.choice(list("ACGT"), 40)) for _ in range(60))
        data.write_text(
            "".join(f">s{place} label={place % 3}\n{text}\n" for place, text in enumerate(letters))
        )
        model = {"kind": "sklearn", "estimator": "sklearn.dummy.DummyClassifier", "encoding": "ordinal"}
        axes = {"constant": list(range(side)), "random_state": list(range(side))}
        spec = {"data": {"path": str(data), "label": "label"}, "model": [model | axes]}
        first, again = timed_run(spec, out, 2), timed_run(spec, out, 2)
        print(
            f"{side**2:,} cells on two workers: {first:.1f} s in all, {1000 * first / side**2:.2f} ms a cell"
        )
        print(f"resuming the finished run: {again:.2f} s")
        print(f"report: {(out / 'report.html').stat().st_size / 1e6:.2f} MB")
        if chromium := shutil.which("chromium"):
            print(f"live page, until every figure is drawn: {page_seconds(out, chromium):.2f} s")


def page_seconds(folder: Path, chromium: str) -> float:
    from playwright.sync_api import sync_playwright

    with serving(folder, 0) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        started = time.perf_counter()
        page.goto(address)
        page.wait_for_selector("#figures[aria-busy=false]")
        return time.perf_counter() - started


@app.command()
def project(folder: Path) -> None:
    """Replay a finished run's measured task times on more cores. Start-up and storage are left out."""
    jobs = [
        times for result in seqgrid.open_run(folder).results.values() if (times := result["task_seconds"])
    ]
    print(f"{sum(map(len, jobs)):,} tasks, {duration(sum(map(sum, jobs)))} of one core")
    print(f"the longest task: {duration(max(map(max, jobs)))}")
    for cores in (2, 16, 64, 256):
        print(f"projection for {cores} cores: {duration(replay(jobs, cores))}")


def replay(jobs: list[list[float]], cores: int) -> float:
    """Longest job first, as the engine orders them. A job's last task waits for its pieces."""
    jobs = sorted(jobs, key=sum, reverse=True)
    left = [len(times) - 1 for times in jobs]
    ready = [(place, seconds) for place, times in enumerate(jobs) for seconds in sorted(times[:-1] or times)]
    running: list[tuple[float, int]] = []
    now = 0.0
    while ready or running:
        while ready and len(running) < cores:
            place, seconds = heapq.heappop(ready)
            heapq.heappush(running, (now + seconds, place))
        now, place = heapq.heappop(running)
        left[place] -= 1
        if left[place] == 0:
            heapq.heappush(ready, (place, jobs[place][-1]))
    return now


if __name__ == "__main__":
    app()
