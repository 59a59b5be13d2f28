"""Time reading, cutting into zarr fragments and the similarity split, each in a process of its own.

    python experiments/benchmarks/reading.py paperscale17.fasta.gz markers10x.fasta.gz

Times are CPU seconds; only the whole process's include imports.
The peers are dnaio, which only parses, and `cd-hit-est` where it is installed, on the first file only.
"""

import argparse
import multiprocessing
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dnaio
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqgrid.data import alphabet
from seqgrid.data.dataset import Dataset
from seqgrid.data.fragments import Cut
from seqgrid.data.load import read_dataset
from seqgrid.data.records import read_batches
from seqgrid.data.sequences import Sequences
from seqgrid.data.similarity import similarity_groups
from seqgrid.data.source import Source
from seqgrid.data.splits import Items, hold_out_share
from seqgrid.store.matrices import write_fragments, write_sequences

RANDOM = np.random.default_rng(0)


def seconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def read(path: Path, label: str) -> Dataset:
    return read_dataset(Source(path=str(path), label=label), Path())


def load_kernels() -> None:
    similarity_groups(Sequences.of(RANDOM.integers(0, 4, (2, 50))))


def to_fragments(path: Path, label: str) -> float:
    def work() -> None:
        data = read(path, label)
        write_sequences(Path(folder, "sequences"), data)
        write_fragments(Path(folder, "fragments"), data.sequences, Cut.overlapping(50, 0))

    with tempfile.TemporaryDirectory() as folder:
        return seconds(work)


def similarity_split(path: Path, label: str) -> float:
    data = read(path, label)
    weights = np.ones(len(data), np.int64)
    load_kernels()
    return seconds(
        lambda: hold_out_share(Items(data.class_index, similarity_groups(data.sequences), weights), 0.2, 0)
    )


def with_peak(job: Callable[..., float], *arguments: Any) -> np.ndarray:
    """The job's seconds, the whole process's, and its peak megabytes."""
    return np.array(
        [job(*arguments), time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]
    )


def cd_hit(data: Dataset, folder: Path) -> float:
    fasta = folder / "genes.fasta"
    fasta.write_text("".join(f">{place}\n{text}\n" for place, text in enumerate(data.sequences.strings())))
    command = ["cd-hit-est", "-i", fasta, "-o", folder / "out", "-c", "0.97", "-T", "1", "-M", "0"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def compare_files(paths: list[Path], label: str, folder: Path) -> None:
    context = multiprocessing.get_context("spawn")
    first: dict[str, np.ndarray] = {}
    for job in (to_fragments, similarity_split):
        for path in paths:
            with context.Pool(1) as pool:
                cost = pool.apply(with_peak, (job, path, label))
            ratio = cost / first.setdefault(job.__name__, cost)
            print(
                f"{job.__name__:<18}{path.name:<26}{cost[0]:7.2f} s ({ratio[0]:.1f} x the first); "
                f"whole process {cost[1]:.2f} s ({ratio[1]:.1f} x), {cost[2]:.0f} MB"
            )
    if shutil.which("cd-hit-est"):
        peer = cd_hit(read(paths[0], label), folder)
        speedup = peer / first["similarity_split"][0]
        print(f"{'cd-hit-est':<18}{paths[0].name:<26}{peer:7.2f} s, {speedup:.1f} x ours")


def compare_reads(count: int, folder: Path) -> None:
    texts = [alphabet.decode(row) for row in RANDOM.integers(0, 4, (count, 150), np.uint8)]
    for name, record in (
        ("reads.fastq", "@read{} 1:N:0\n{}\n+\n" + "I" * 150 + "\n"),
        ("reads.fasta", ">read{}\n{}\n"),
    ):
        path = folder / name
        path.write_text("".join(record.format(*pair) for pair in enumerate(texts)))
        ours = min(seconds(lambda path=path: sum(map(len, read_batches(path, 1 << 20)))) for _ in range(3))
        with dnaio.open(path, open_threads=0) as reader:
            peer = seconds(lambda reader=reader: sum(len(record.id + record.sequence) for record in reader))
        print(f"{'read_batches':<18}{name:<26}{ours / count * 1e6:7.2f} us a read, {ours / peer:.1f} x dnaio")


def hard_cases(count: int) -> dict[str, np.ndarray]:
    def mutated(rows: np.ndarray, share: float) -> np.ndarray:
        return np.where(RANDOM.random(rows.shape) < share, RANDOM.integers(0, 4, rows.shape, np.uint8), rows)

    species = mutated(np.tile(RANDOM.integers(0, 4, 250, np.uint8), (1000, 1)), 0.06)
    genome = sliding_window_view(RANDOM.integers(0, 4, 25 * count, np.uint8), 100)
    repeats = [np.resize(RANDOM.integers(0, 4, RANDOM.integers(1, 4)), 200) for _ in range(count // 10)]
    return {
        "amplicons": mutated(RANDOM.choice(species, count), 0.01),
        "short reads": mutated(genome[RANDOM.integers(0, len(genome), count)], 0.005),
        "low complexity": mutated(np.array(repeats), 0.08),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, help="labelled sequence files, the smallest first")
    parser.add_argument("--label", default="species")
    parser.add_argument("--reads", type=int, default=400_000, help="to stream")
    parser.add_argument(
        "--hard", type=int, nargs="*", default=[10_000, 40_000], help="sizes of the hard cases"
    )
    options = parser.parse_args()
    load_kernels()
    with tempfile.TemporaryDirectory() as folder:
        compare_files(options.paths, options.label, Path(folder))
        compare_reads(options.reads, Path(folder))
    for count in options.hard:
        for name, rows in hard_cases(count).items():
            taken = seconds(lambda rows=rows: similarity_groups(Sequences.of(rows)))
            print(f"{'similarity_groups':<18}{f'{len(rows):,} {name}':<26}{taken:7.2f} s")


if __name__ == "__main__":
    main()
