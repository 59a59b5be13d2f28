"""The rows of a trial, as a worker reads them from the run folder."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from seqgrid.data.partition import Partition
from seqgrid.data.sequences import Sequences
from seqgrid.models.protocol import Training
from seqgrid.results.scoring import Subset
from seqgrid.store.matrices import read_array, read_names, read_sequences
from seqgrid.store.records import read_arrays


@dataclass(frozen=True, eq=False)
class Sides:
    rows: Sequences
    labels: np.ndarray  # (sequences,)
    classes: np.ndarray
    partition: Partition
    fragments: bool

    @classmethod
    def read(cls, sequences: Path, fragments: Path | None, split: Path) -> "Sides":
        rows, source, labels, classes = _read_rows(sequences, fragments)
        stored = read_arrays(split)
        by_fragment, given = bool(stored["by_fragment"]), int(stored["given"])
        partition = Partition(stored["side"], stored["groups"], source, by_fragment, given)
        return cls(rows, labels, classes, partition, fragments is not None)

    def training(self, subset: str) -> tuple[Training, np.ndarray]:
        """The rows to fit, and the class number of each class among them."""
        rows = self.partition.rows(subset)
        present, labels = np.unique(self.labels[self.partition.source[rows]], return_inverse=True)
        groups = np.unique(self.partition.row_groups(rows), return_inverse=True)[1]
        return Training(self.rows.take(rows), labels, self.classes[present], groups), present

    def subset(self, name: str) -> Subset:
        rows, sequences = self.partition.rows(name), self.partition.sequences(name)
        source = np.searchsorted(sequences, self.partition.source[rows]) if self.fragments else None
        groups = self.partition.groups[sequences]
        return Subset(self.rows.take(rows), source, sequences, self.labels[sequences], groups)


# Paths name their content, so a worker's next task can safely reuse what its last one read.
@lru_cache(maxsize=1)
def _read_rows(
    sequences: Path, fragments: Path | None
) -> tuple[Sequences, np.ndarray, np.ndarray, np.ndarray]:
    labels, classes = read_array(sequences, "labels"), np.array(read_names(sequences, "classes"))
    if fragments:
        return (
            Sequences.of(read_array(fragments, "matrix")),
            read_array(fragments, "sequence"),
            labels,
            classes,
        )
    return read_sequences(sequences), np.arange(len(labels)), labels, classes
