"""`seqgrid predict` beside Kraken2: reads a second, FASTQ file to TSV file, on one core.

    python experiments/benchmarks/predict.py [--reads 5000000] [--genes builtin:markers17] [--label species]

Both learn from the same four fifths of the genes. The reads are 150 bases from either strand of all genes.
The model is `markov` with its defaults, exported from a run on 50-base fragments. Needs `kraken2` and
`kraken2-build` on the PATH, and 2 GB of temporary space for five million reads.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from seqgrid.data.fragments import Cut
from seqgrid.data.load import read_dataset
from seqgrid.data.sequences import Sequences
from seqgrid.data.source import Source

LENGTH = 150
SEQGRID = [sys.executable, "-m", "seqgrid"]
EXPERIMENT = """
data = {path = "genes.fasta", label = "class"}
fragments = {length = 50}
split = {by = "sequence", repeats = 1}
model = [{kind = "markov", periodic = true}]
"""
# A child's peak memory starts from its parent's, so a small process does the measuring.
MEASURE = """
import os, resource, subprocess, sys, time
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def call(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def build_both(dataset):
    with open("genes.fasta", "w") as genes:
        for place, (text, label) in enumerate(
            zip(dataset.sequences.strings(), dataset.class_index, strict=True)
        ):
            if place % 5:
                genes.write(f">g{place}|kraken:taxid|{label + 2} class=c{label}\n{text}\n")
    Path("db/taxonomy").mkdir(parents=True)
    taxa = range(1, len(dataset.classes) + 2)
    Path("db/taxonomy/nodes.dmp").write_text("".join(f"{taxon}\t|\t1\t|\tspecies\t|\n" for taxon in taxa))
    names = (f"{taxon}\t|\tc{taxon}\t|\t\t|\tscientific name\t|\n" for taxon in taxa)
    Path("db/taxonomy/names.dmp").write_text("".join(names))
    call("kraken2-build", "--db", "db", "--no-masking", "--add-to-library", "genes.fasta")
    call("kraken2-build", "--db", "db", "--build")
    Path("experiment.toml").write_text(EXPERIMENT)
    call(*SEQGRID, "run", "experiment.toml", "--out", "run", "--workers", "1")
    call(*SEQGRID, "export", "run", "--out", "markov.model")


def write_reads(path, genes, count):
    random, cut = np.random.default_rng(0), Cut(LENGTH, 1)
    source, offset = cut.origins(genes.lengths)
    with open(path, "w") as reads:
        for start in range(0, count, 100_000):
            picked = random.integers(len(source), size=min(100_000, count - start))
            rows = cut.rows(genes, source[picked], offset[picked])
            rows[::2] = Sequences.of(rows[::2]).reverse_complement().matrix()
            texts = enumerate(Sequences.of(rows).strings(), start)
            reads.writelines(f"@read{number}\n{text}\n+\n{'I' * LENGTH}\n" for number, text in texts)


def commands(reads):
    return {
        "kraken2": ["kraken2", "--db", "db", "--threads", "1", "--output", "calls.tsv", reads],
        "seqgrid": [*SEQGRID, "predict", "markov.model", reads, "--workers", "1", "--out", "calls.tsv"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reads", type=int, default=5_000_000)
    parser.add_argument("--genes", default="builtin:markers17")
    parser.add_argument("--label", default="species")
    options = parser.parse_args()
    dataset = read_dataset(Source(path=options.genes, label=options.label), Path.cwd())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        build_both(dataset)
        write_reads("few.fastq", dataset.sequences, 100)
        write_reads("reads.fastq", dataset.sequences, options.reads)
        print("tool\tseconds\tcpu seconds\treads a second\tpeak MB")
        seconds = {}
        for tool, command in commands("reads.fastq").items():
            call(*commands("few.fastq")[tool])  # the first use after installing compiles
            os.remove("calls.tsv")
            seconds[tool], cpu, peak = map(float, call(sys.executable, "-c", MEASURE, *command).split())
            print(f"{tool}\t{seconds[tool]:.2f}\t{cpu:.2f}\t{options.reads / seconds[tool]:,.0f}\t{peak:.0f}")
        print(f"seqgrid is {seconds['kraken2'] / seconds['seqgrid']:.2f} times as fast")


if __name__ == "__main__":
    main()
