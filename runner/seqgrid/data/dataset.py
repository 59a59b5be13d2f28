"""Labelled sequences, as every reader delivers them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seqgrid.data.sequences import Sequences


@dataclass(frozen=True, eq=False)
class Dataset:
    ids: list[str]
    sequences: Sequences
    labels: list[str]
    groups: list[str] | None = None  # the user's own grouping, such as genome or chromosome
    notes: tuple[str, ...] = ()  # what reading changed or left out, as sentences for the user

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.labels))

    @cached_property
    def class_index(self) -> np.ndarray:
        """Each sequence's place in `classes`."""
        return number(self.labels)


def number(names: Sequence[str]) -> np.ndarray:
    """Each name's place among the sorted distinct names."""
    places = {name: place for place, name in enumerate(sorted(set(names)))}
    return np.fromiter(map(places.__getitem__, names), np.int32, len(names))
