from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from seqgrid.data.dataset import Dataset
from seqgrid.data.load import read_dataset
from seqgrid.data.source import Source

SPECIES = ["Eubacterium_hallii", "Treponema_pallidum", "Vibrio_coralliilyticus", "Isosphaera_pallida"]


@dataclass(frozen=True)
class Sample:
    training: Dataset
    genes: list[str]  # held out
    labels: np.ndarray

    def reads(self, length):
        """Reads that tile the held-out genes, and their labels."""
        pairs = [
            (gene[at : at + length], label)
            for gene, label in zip(self.genes, self.labels, strict=True)
            for at in range(0, len(gene) - length + 1, length)
        ]
        return [read for read, _ in pairs], np.array([label for _, label in pairs])


@pytest.fixture(scope="session")
def part_of():
    def part(dataset, which):
        ids, labels = (np.array(names)[which].tolist() for names in (dataset.ids, dataset.labels))
        return Dataset(ids, dataset.sequences.take(which), labels)

    return part


@pytest.fixture(scope="session")
def sample(part_of):
    dataset = read_dataset(Source(path="builtin:markers17", label="species"), Path())
    places = np.flatnonzero(np.isin(dataset.labels, SPECIES))
    held = part_of(dataset, places[1::2])
    return Sample(part_of(dataset, places[::2]), held.sequences.strings(), np.array(held.labels))


@pytest.fixture
def random_reads():
    def draw(count, length, gc=0.5):
        shares = np.array([1 - gc, gc, gc, 1 - gc]) / 2
        letters = np.random.default_rng(length).choice(list("ACGT"), (count, length), p=shares)
        return ["".join(row) for row in letters]

    return draw
