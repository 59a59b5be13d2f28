from pathlib import Path

import pytest

from seqgrid.data.load import read_dataset
from seqgrid.data.source import Source


@pytest.fixture(scope="session")
def inputs():
    return Path(__file__).parents[1] / "inputs"


@pytest.fixture(scope="session")
def clean(inputs):
    """The id, label and letters of each record of `clean.fasta`, read without seqgrid."""
    lines = (inputs / "clean.fasta").read_text().splitlines()
    return [
        (*header[1:].split(" species="), text) for header, text in zip(lines[::2], lines[1::2], strict=True)
    ]


@pytest.fixture
def load(tmp_path):
    """Saves `content`, and any label `table`, and reads them as an experiment would."""

    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def read(content, name="data.txt", table=None, **options):
        if table is not None:
            options["labels"] = save("labels.csv", table)
        return read_dataset(Source(path=save(name, content), **options), tmp_path)

    return read


@pytest.fixture(scope="session")
def records():
    return lambda data: list(zip(data.ids, data.labels, data.sequences.strings(), strict=True))
