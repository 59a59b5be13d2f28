"""The data of an experiment: read once, hashed, and grouped for splitting."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from seqgrid.data.dataset import Dataset, number
from seqgrid.data.load import read_dataset, read_test
from seqgrid.data.records import expand_paths
from seqgrid.data.sequences import Sequences
from seqgrid.engine.spec import Experiment
from seqgrid.errors import DataError
from seqgrid.store.folder import RunFolder
from seqgrid.store.keys import digest
from seqgrid.store.manifest import DataSummary
from seqgrid.store.records import DamagedError, read_arrays, write_record

GROUPING_VERSION = 1


@dataclass(eq=False)
class Corpus:
    dataset: Dataset  # `data.path`, then any given test set
    own: int  # how many sequences are from `data.path`
    identity: float
    inputs: dict[str, str]
    folder: RunFolder | None = None

    @classmethod
    def read(cls, experiment: Experiment, base: Path, folder: RunFolder | None = None) -> "Corpus":
        source = experiment.source
        own = read_dataset(source, base)
        if len(own.classes) < 2:
            raise DataError(
                f"Every sequence has the label {own.classes[0]!r}, so there is nothing to tell apart."
            )
        test = read_test(source, base)
        paths = [
            path
            for given in (source.path, source.test, source.labels)
            if given
            for path in expand_paths(given, base)
        ]
        return cls(
            _joined(own, test) if test else own, len(own), experiment.split.identity, _hashes(paths), folder
        )

    @cached_property
    def key(self) -> str:
        data = self.dataset
        return digest(data.sequences.codes, data.sequences.offsets, data.ids, data.labels)

    @cached_property
    def relatives(self) -> dict[str, np.ndarray]:
        """Each sequence's group of `identical` and of `similar` ones, as stored if they were."""
        if self.folder:
            try:
                return read_arrays(self._relatives_path(self.folder))
            except DamagedError:
                pass
        from seqgrid.data.similarity import identical_groups, similarity_groups

        sequences = self.dataset.sequences
        return {
            "identical": identical_groups(sequences),
            "similar": similarity_groups(sequences, self.identity),
        }

    def store_relatives(self, folder: RunFolder) -> None:
        write_record(self._relatives_path(folder), {}, self.relatives)

    def _relatives_path(self, folder: RunFolder) -> Path:
        return folder.record("data", digest(self.key, self.identity, GROUPING_VERSION))

    def groups(self, by: str) -> np.ndarray:
        if by == "similarity":
            return self.relatives["similar"].astype(np.int32)
        return (
            number(self.dataset.groups or [])
            if by == "group"
            else np.arange(len(self.dataset), dtype=np.int32)
        )

    def summary(self, splits: list[str]) -> DataSummary:
        data = self.dataset
        lengths = data.sequences.lengths[: self.own]
        step = int(np.ptp(lengths)) // 60 + 1
        counts = np.bincount((lengths - lengths.min()) // step).tolist()
        starts = range(int(lengths.min()), int(lengths.max()) + 1, step)
        sizes = np.bincount(data.class_index[: self.own], minlength=len(data.classes))
        return DataSummary(
            key=self.key,
            sequences=self.own,
            bases=int(lengths.sum()),
            classes=dict(zip(data.classes, sizes.tolist(), strict=True)),
            lengths=[(start, start + step, count) for start, count in zip(starts, counts, strict=True)],
            inputs=self.inputs,
            groups={by: self._describe_groups(by) for by in splits if by in ("similarity", "group")},
            notes=list(data.notes),
        )

    def _describe_groups(self, by: str) -> dict[str, int]:
        groups = self.groups(by).astype(np.int64)
        classes = len(self.dataset.classes)
        classes_in_group = np.bincount(np.unique(groups * classes + self.dataset.class_index) // classes)
        return {
            "groups": int((classes_in_group > 0).sum()),
            "largest": int(np.bincount(groups).max()),
            "mixed": int((classes_in_group > 1).sum()),
        }


def _joined(own: Dataset, test: Dataset) -> Dataset:
    unseen = sorted(set(test.classes) - set(own.classes))
    if len(unseen) == len(test.classes):
        raise DataError(f"No label of the test set, such as {unseen[0]!r}, occurs in the training data.")
    notes = [*own.notes, *(f"Test set: {note}" for note in test.notes if note not in own.notes)]
    if unseen:
        notes.append(
            f"Test classes that are not in training count as misses ({len(unseen)}, such as {unseen[0]!r})."
        )
    sequences = Sequences.from_lengths(
        np.concatenate([own.sequences.codes, test.sequences.codes]),
        np.concatenate([own.sequences.lengths, test.sequences.lengths]),
    )
    groups = own.groups + test.groups if own.groups and test.groups else None
    return Dataset(own.ids + test.ids, sequences, own.labels + test.labels, groups, tuple(notes))


def _hashes(paths: list[Path]) -> dict[str, str]:
    """SHA-256 by file name, or by folder and name where names repeat. Pipes cannot be read twice."""
    files = [path for path in dict.fromkeys(paths) if path.is_file()]
    names_differ = len({path.name for path in files}) == len(files)
    hashes = {}
    for path in files:
        with open(path, "rb") as stream:
            name = path.name if names_differ else f"{path.parent.name}/{path.name}"
            hashes[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return hashes
