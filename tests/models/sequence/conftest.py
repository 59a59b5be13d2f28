from pathlib import Path

import numpy as np
import pytest

from seqgrid.data.load import read_dataset
from seqgrid.data.source import Source


@pytest.fixture(scope="session")
def genes():
    """Real genes of all 17 species: those to learn from, their labels, held-out ones, and theirs."""
    dataset = read_dataset(Source(path="builtin:markers17", label="species"), Path())
    texts, labels = np.array(dataset.sequences.strings(), object), np.array(dataset.labels)
    return texts[::5].tolist(), labels[::5], texts[1::15].tolist(), labels[1::15]


@pytest.fixture
def dna():
    random = np.random.default_rng(0)
    return lambda length, letters="ACGT": "".join(random.choice(list(letters), length))


@pytest.fixture
def turned():
    return lambda text: text.translate(str.maketrans("ACGTRY", "TGCAYR"))[::-1]
