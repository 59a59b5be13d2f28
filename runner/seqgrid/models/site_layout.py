"""Which classes are splice sites, and where in the window, as the training rows show it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from seqgrid.data import alphabet
from seqgrid.errors import DataError

ENDS = {"donor": "GT", "acceptor": "AG"}  # an intron's first and last two letters
_CONSERVED = 0.85  # of a class's windows; the rest are minor introns and annotation errors
_FEWEST_ROWS = 6
_MOST_ENDS = 4  # more conserved GTs and AGs than a consensus has: an alignment of one gene
_FLANK = 12


@dataclass(frozen=True)
class Site:
    label: int  # a place in the classes
    type: str  # a key of `ENDS`
    position: int  # letters before the intron's terminal dinucleotide

    @classmethod
    def at(cls, label: int, type: str, junction: int) -> "Site":
        return cls(label, type, junction - 2 * (type == "acceptor"))

    @property
    def junction(self) -> int:
        """Letters before the boundary of exon and intron."""
        return self.position + 2 * (self.type == "acceptor")


def find_sites(windows: np.ndarray, labels: np.ndarray) -> list[Site]:
    """The classes that have a GT or an AG in one place.

    Where several classes share it, the sites are those with a consensus around it; the others are decoys.
    """
    members = [windows[labels == label] for label in range(labels.max() + 1)]
    ends = [(type, position) for type in ENDS for position in range(windows.shape[1] - 1)]
    shares = np.array([np.concatenate([_share(rows, word) for word in ENDS.values()]) for rows in members])
    carried = shares >= _CONSERVED
    bits = information(windows, labels)
    sites = []
    for label, rows in enumerate(members):
        own = np.flatnonzero(carried[label])
        if len(rows) < _FEWEST_ROWS or not 0 < len(own) <= _MOST_ENDS:
            continue
        end = max(own, key=lambda end: (shares[:, end].mean() * carried[:, end].all(), shares[label, end]))
        type, position = ends[end]
        flanks = bits[:, max(0, position - _FLANK) : position + 2 + _FLANK].sum(axis=1)
        flanks -= bits[:, position : position + 2].sum(axis=1)
        if carried[:, end].sum() == 1 or flanks[label] > max(0, flanks[carried[:, end]].min()) + 1:
            sites.append(Site(label, type, position))
    return sites


def find_junction(windows: np.ndarray, labels: np.ndarray) -> int:
    """Letters before the splice junction or, without one, before the stretch where classes differ most."""
    if sites := find_sites(windows, labels):
        return sites[0].junction
    counts = letter_counts(windows, labels)
    gain = _entropy(counts.sum(axis=0)) - np.bincount(labels) @ _entropy(counts) / len(labels)
    span = min(10, len(gain))
    return int(np.convolve(gain, np.ones(span), "valid").argmax()) + span // 2


def check_junction(junction: int | None, width: int | None) -> None:
    if junction is not None and width is not None and junction > width:
        raise DataError(f"Windows of {width} letters are too short for junction = {junction}.")


def letter_counts(windows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(classes, letters, 4) counts of A, C, G and T."""
    members = (windows[labels == label] for label in range(labels.max() + 1))
    return np.array([[(rows == base).sum(axis=0) for base in range(4)] for rows in members]).swapaxes(1, 2)


def information(windows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(classes, letters) bits of consensus, less what a sample of that size shows by chance."""
    counts = letter_counts(windows, labels)
    return 2 - _entropy(counts) - 1.5 / np.log(2) / np.maximum(counts.sum(axis=2), 1)


def _entropy(counts: np.ndarray) -> np.ndarray:
    shares = (counts + 1e-9) / (counts + 1e-9).sum(axis=-1, keepdims=True)
    return -xlogy(shares, shares).sum(axis=-1) / np.log(2)


def _share(rows: np.ndarray, word: str) -> np.ndarray:
    first, second = alphabet.encode(word)
    return ((rows[:, :-1] == first) & (rows[:, 1:] == second)).mean(axis=0)
