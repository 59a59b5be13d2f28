"""Whether the confidence of `seqgrid predict` means what it says, and which reads get no call.

    python experiments/benchmarks/confidence.py [--kind markov] [--genes builtin:markers17] [--label species]

A model with its defaults is exported from four fifths of the genes. It then calls the other fifth, whole and
as reads from either strand, and random reads. Last, each of `--leave-out` classes is left out of training in
turn, and its reads are called.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from seqgrid.apply.export import build
from seqgrid.data.dataset import Dataset
from seqgrid.data.folds import assign_folds
from seqgrid.data.fragments import Cut
from seqgrid.data.load import read_dataset
from seqgrid.data.sequences import Sequences
from seqgrid.data.source import Source
from seqgrid.models import family

LENGTH = 150
BANDS = [0, 0.3, 0.5, 0.7, 0.9, 0.99, 1.01]


def fit(kind, dataset, which):
    ids, labels = (np.array(names)[which].tolist() for names in (dataset.ids, dataset.labels))
    return build(family(kind)(), Dataset(ids, dataset.sequences.take(which), labels))


def reads_of(genes, length):
    """Reads that tile the genes, every second one turned round, and the gene of each."""
    cut = Cut(length, length)
    source, offset = cut.origins(genes.lengths)
    rows = cut.rows(genes, source, offset)
    rows[::2] = Sequences.of(rows[::2]).reverse_complement().matrix()
    return rows, source


def print_reliability(name, calls, truth):
    calls = calls.assign(right=calls.label == truth)[calls.reason == ""]
    for low, high in [*pairwise(BANDS), (0.9, 1.01), (0, 1.01)]:
        band = calls[(low <= calls.confidence) & (calls.confidence < high)]
        shares = len(band) / len(calls), band.confidence.mean(), band.right.mean()
        print(name, f"{low}-{min(high, 1)}", len(band), *(f"{share:.1%}" for share in shares), sep="\t")


def print_uncalled(name, calls):
    shares = (calls.reason != "").mean(), (calls.confidence < 0.9).mean()
    print(name, len(calls), *(f"{share:.1%}" for share in shares), sep="\t")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kind", default="markov")
    parser.add_argument("--genes", default="builtin:markers17")
    parser.add_argument("--label", default="species")
    parser.add_argument("--leave-out", type=int, default=17)
    options = parser.parse_args()
    dataset = read_dataset(Source(path=options.genes, label=options.label), Path.cwd())
    labels, random = np.array(dataset.labels), np.random.default_rng(1)
    held = assign_folds(dataset.class_index, np.arange(len(dataset)), 5, seed=1) == 0
    model, genes = fit(options.kind, dataset, ~held), dataset.sequences.take(held)

    print("input\tconfidence\tcalls\tshare of calls\tmean confidence\tright")
    calls = {"genes": model.predict(genes)}
    print_reliability("genes", calls["genes"], labels[held])
    for length in (LENGTH, 50):
        reads, source = reads_of(genes, length)
        name = f"{length}-base reads"
        calls[name] = model.predict(reads)
        print_reliability(name, calls[name], labels[held][source])

    print("\ninput\treads\tunclassified\tunclassified at --min-confidence 0.9")
    for gc in (0.5, 0.3, 0.7):
        letters = random.choice(4, (20_000, LENGTH), p=np.array([1 - gc, gc, gc, 1 - gc]) / 2)
        calls[f"random reads, {gc:.0%} GC"] = model.predict(letters)
    for name, table in calls.items():
        print_uncalled(name, table)
    strangers = []
    for label in random.permutation(dataset.classes)[: options.leave_out]:
        reads, _ = reads_of(dataset.sequences.take(labels == label), LENGTH)
        strangers.append(fit(options.kind, dataset, ~held & (labels != label)).predict(reads))
        print_uncalled(f"left out: {label}", strangers[-1])
    if strangers:
        print_uncalled("left out: all", pd.concat(strangers))


if __name__ == "__main__":
    main()
