"""The 64 cells of Liu (2019) on one core: rbf-svm beside scikit-learn's SVC and libsvm.

    python experiments/benchmarks/svm_grid.py [--rows 10000] [--lengths 10 20 50] [--sampled 2]
    python experiments/benchmarks/svm_grid.py --mode run [--lengths 20] [--sampled 1]

`fit` times fitting without probabilities, beside SVC, SVC on a precomputed kernel, and scikit-learn-intelex
if it is installed. `run` times the whole `seqgrid run` command under test-max, beside libsvm-official with
`-b 1` training and then scoring the same training and test rows. seqgrid always fits every cell; the peers
fit `--sampled` cells, and their times are scaled up. Kernels are compiled before any timing.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from seqgrid.data.fragments import Cut
from seqgrid.data.load import read_dataset
from seqgrid.data.sequences import Sequences
from seqgrid.data.source import Source
from seqgrid.models.encodings import ordinal
from seqgrid.models.protocol import Training
from seqgrid.models.svm import RbfSvm

GRID = [0.0625, 0.125, 0.25, 0.5, 1, 2, 3, 4]
LARGEST_PRECOMPUTED = 20_000  # rows; the kernel takes 8 bytes for each pair of them
EXPERIMENT = """
data = {{path = "train.fasta", test = "test.fasta", label = "class"}}
split = {{repeats = 1}}
evaluate = {{select = "test-max"}}
model = [{{kind = "rbf-svm", C = {costs}, gamma = {gammas}}}]
"""


def draw(dataset, length, count):
    cut = Cut(length, length)
    genes, offsets = cut.origins(dataset.sequences.lengths)
    if count > len(genes):
        sys.exit(f"The genes give only {len(genes):,} fragments of length {length}, not {count:,}.")
    chosen = np.random.default_rng(0).permutation(len(genes))[:count]
    return cut.rows(dataset.sequences, genes[chosen], offsets[chosen]), dataset.class_index[genes[chosen]]


def timed(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def sampled_cells(options):
    """Evenly spaced along the diagonal from small C and large gamma to large C and small gamma."""
    shares = (np.arange(options.sampled) + 0.5) / options.sampled
    costs, gammas = sorted(options.costs), sorted(options.gammas, reverse=True)
    return [(costs[int(share * len(costs))], gammas[int(share * len(gammas))]) for share in shares]


def fit_cells(cells, X, y):
    RbfSvm.fit_margins([RbfSvm(C, gamma) for C, gamma in cells], Training.of(X, y))


def time_fitting(dataset, length, options):
    X, y = draw(dataset, length, options.rows)
    cells = [(C, gamma) for C in options.costs for gamma in options.gammas]
    sampled, numbers = sampled_cells(options), ordinal(X)
    fit_cells(cells, X, y)
    ours = timed(fit_cells, cells, X, y)
    each = [timed(SVC(C=C, gamma=gamma).fit, numbers, y) for C, gamma in sampled]
    peers = {"SVC": np.mean(each) * len(cells)}
    if options.rows <= LARGEST_PRECOMPUTED:
        total = 0.0
        for C, gamma in sampled:
            start = time.process_time()
            kernel = rbf_kernel(numbers, gamma=gamma)
            total += (time.process_time() - start) * len(options.gammas)
            total += timed(SVC(C=C, kernel="precomputed").fit, kernel, y) * len(cells)
        peers["SVC, precomputed"] = total / len(sampled)
    if find_spec("sklearnex"):
        from sklearnex.svm import SVC as IntelSvc

        fits = [timed(IntelSvc(C=C, gamma=gamma, n_jobs=1).fit, numbers, y) for C, gamma in sampled]
        peers["scikit-learn-intelex"] = np.mean(fits) * len(cells)
    alone = min(seconds / timed(fit_cells, [cell], X, y) for cell, seconds in zip(sampled, each, strict=True))
    print(f"length {length}: one cell alone is at least {alone:.0f}x SVC")
    return ours, peers


def run_command(folder, name):
    """CPU seconds of the command and its workers."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "seqgrid", "run", "grid.toml", "--out", name, "--workers", "1"]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, time.perf_counter() - start


def time_running(dataset, length, options):
    from libsvm.svmutil import svm_predict, svm_train

    X, y = draw(dataset, length, options.rows + options.rows // 4)
    train, test = slice(options.rows), slice(options.rows, None)
    with tempfile.TemporaryDirectory() as folder:
        for name, part in ("train", train), ("test", test):
            records = enumerate(zip(Sequences.of(X[part]).strings(), y[part], strict=True))
            text = "".join(f">{name}{place} class=c{label}\n{row}\n" for place, (row, label) in records)
            Path(folder, f"{name}.fasta").write_text(text)
        Path(folder, "grid.toml").write_text(EXPERIMENT.format(costs=options.costs, gammas=options.gammas))
        run_command(folder, "compiling")
        ours, wall = run_command(folder, "timed")
    print(f"length {length}: seqgrid run took {wall:.1f} s by the clock")

    def libsvm(C, gamma):
        svm_predict(
            y, ordinal(X), svm_train(y[train], ordinal(X[train]), f"-c {C} -g {gamma} -b 1 -q"), "-b 1 -q"
        )

    each = [timed(libsvm, *cell) for cell in sampled_cells(options)]
    return ours, {"libsvm -b 1": np.mean(each) * len(options.costs) * len(options.gammas)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mode", choices=["fit", "run"], default="fit")
    parser.add_argument("--genes", default="builtin:markers17")
    parser.add_argument("--label", default="species")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--lengths", type=int, nargs="+", default=[10, 20, 50])
    parser.add_argument("--costs", type=float, nargs="+", default=GRID)
    parser.add_argument("--gammas", type=float, nargs="+", default=GRID)
    parser.add_argument("--sampled", type=int, help="cells that peers fit (default: 2, or 1 for --mode run)")
    options = parser.parse_args()
    options.sampled = options.sampled or (2 if options.mode == "fit" else 1)
    if options.mode == "run":  # its processes would otherwise share two cores
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    dataset = read_dataset(Source(path=options.genes, label=options.label), Path())
    cells = len(options.costs) * len(options.gammas)
    print(f"{cells} cells on {options.rows:,} fragments of {options.genes}; CPU seconds on one core.")
    print(f"Peers' times are scaled up from the cells (C, gamma) = {sampled_cells(options)}.")
    ratios = {}
    for length in options.lengths:
        with threadpool_limits(1):
            ours, peers = (time_fitting if options.mode == "fit" else time_running)(dataset, length, options)
        results = (f"{name} {seconds:.0f} s ({seconds / ours:.0f}x)" for name, seconds in peers.items())
        print(f"length {length}: seqgrid {ours:.2f} s; {'; '.join(results)}", flush=True)
        for name, seconds in peers.items():
            ratios.setdefault(name, []).append(seconds / ours)
    for name, own in ratios.items():
        print(f"{np.exp(np.log(own).mean()):.0f}x {name} as a geometric mean, and at least {min(own):.0f}x")


if __name__ == "__main__":
    main()
