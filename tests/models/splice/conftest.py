from pathlib import Path

import numpy as np
import pytest

from seqgrid.data.load import read_dataset
from seqgrid.data.source import Source


@pytest.fixture(scope="package")
def splice():
    """The bundled windows and labels, shuffled: 2,000 to train on, then the rest."""
    dataset = read_dataset(Source(path="builtin:splice"), Path())
    order = np.random.default_rng(0).permutation(len(dataset))
    windows, labels = dataset.sequences.matrix()[order], np.array(dataset.labels)[order]
    return windows[:2000], labels[:2000], windows[2000:], labels[2000:]
