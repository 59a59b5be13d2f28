"""Small experiments, and the real processes that run them."""

import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import tomlkit

import seqgrid

ALPHAS = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0]
AWKWARD = ["<img src=x onerror=alert(1)>", "</script><b>", r"\input{x}_$", "=1+1", "__proto__", "constructor"]


def write_genes(path, classes=("a", "b", "c"), each=20, seed=0):
    """Classes that differ in base composition, the first one larger than the rest."""
    random = np.random.default_rng(seed)
    with open(path, "w", encoding="utf-8") as table:
        table.write("id\tlabel\tsequence\n")
        for place, name in enumerate(classes):
            weights = random.dirichlet([12] * 4)
            for number in range(each * (1 + (place == 0))):
                letters = "".join(random.choice(list("ACGT"), random.integers(80, 200), p=weights))
                table.write(f"g{place}_{number}\t{name}\t{letters}\n")
    return path


class Lab:
    """A folder with data and an experiment whose fits leave a trace."""

    def __init__(self, path):
        self.path, self.out, self.diary = path, path / "out", path / "diary"
        self.genes = write_genes(path / "genes.tsv")
        self.diary.touch()
        self.processes = []

    def spec(self, alpha=ALPHAS, seconds=0.0, **tables):
        model = {"kind": "sklearn", "estimator": "probe.Probe", "diary": str(self.diary), "seconds": seconds}
        return {
            "data": {"path": str(self.genes), "label": "label"},
            "fragments": {"length": [20, 30]},
            "split": {"repeats": 2},
            "model": [model | {"alpha": alpha}],
        } | tables

    def file(self, spec=None):
        path = self.path / "experiment.toml"
        path.write_text(tomlkit.dumps(spec or self.spec()), encoding="utf-8")
        return path

    def fits(self):
        return [line.split() for line in self.diary.read_text().splitlines()]

    def stored(self):
        """Each result's identity on disk, which changes if it is written again."""
        return {path.name: path.stat().st_mtime_ns for path in self.out.glob("results/*.zst")}

    def table(self):
        return comparable(seqgrid.open_run(self.out))

    def start(self, module, *arguments, **options):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = psutil.Popen(command, text=True, start_new_session=True, **pipes | options)
        self.processes.append(process)
        return process

    def start_run(self, spec=None, *options):
        return self.start("seqgrid", "run", self.file(spec), "--out", self.out, *options)

    def close(self):
        for process in self.processes:
            with suppress(psutil.Error):
                for one in [process, *process.children(recursive=True)]:
                    one.kill()
            process.communicate()


def comparable(run):
    """Both N-best tables and a table of scores, without what may differ between equal runs."""
    cells = [{k: v for k, v in row.items() if k not in ("seconds", "diary")} for row in run.rows("cells")]
    return run.rows(), cells, run.rows("confusion")


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def all_ended(processes):
    def ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(ended, processes))
