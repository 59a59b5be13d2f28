"""Training rows as the solver takes them: the paper's numbers for letters, and equal rows merged."""

from dataclasses import dataclass

import numpy as np

from seqgrid.data.alphabet import LETTERS
from seqgrid.data.folds import assign_folds
from seqgrid.models.protocol import Training

FOLDS = 5

# An ambiguity letter is read as the base, of those it stands for, whose number is nearest their mean.
_READ_AS = dict(zip("NRYSWKMBDHV", "CACCATATTCC", strict=True))
_NUMBERS = np.array(["ACTG".index(_READ_AS.get(letter, letter)) for letter in LETTERS], np.uint8)


def coded(matrix: np.ndarray) -> np.ndarray:
    """(rows, codes): A, C, T, G as 0 to 3, two to a byte, padded with zeros to a multiple of ten letters."""
    letters = np.zeros((len(matrix), -(-matrix.shape[1] // 10) * 10), np.uint8)
    letters[:, : matrix.shape[1]] = _NUMBERS[matrix]
    return letters[:, ::2] * 4 + letters[:, 1::2]


@dataclass(frozen=True, eq=False)
class Distinct:
    """The distinct rows of each class in turn."""

    codes: np.ndarray  # (rows, codes)
    starts: np.ndarray  # (classes + 1,) where each class begins
    copies: np.ndarray  # (rows, FOLDS) how often a row occurs in each inner fold

    @classmethod
    def of(cls, training: Training, seed: int) -> "Distinct":
        codes = coded(training.rows.matrix())
        labelled = np.column_stack([training.labels.astype(np.uint8), codes])
        records = labelled.view(f"V{labelled.shape[1]}").ravel()
        _, first, place = np.unique(records, return_index=True, return_inverse=True)
        folds = assign_folds(training.labels, training.groups, FOLDS, seed)
        copies = np.bincount(place * FOLDS + folds, minlength=len(first) * FOLDS).reshape(-1, FOLDS)
        starts = np.searchsorted(training.labels[first], np.arange(len(training.classes) + 1))
        return cls(codes[first], starts, copies)

    def members(self, label: int) -> np.ndarray:
        return np.arange(self.starts[label], self.starts[label + 1])
