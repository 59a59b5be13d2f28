"""Letters as numbers, for classifiers that know nothing of DNA."""

import numpy as np
from scipy.sparse import csr_matrix, vstack

from seqgrid.data.alphabet import BASES, LETTERS
from seqgrid.data.sequences import Sequences

_ORDINALS = np.array([{"A": 1, "C": 2, "T": 3, "G": 4}.get(letter, 2.5) for letter in LETTERS])
_BLOCK_ROWS = 4096


def ordinal(matrix: np.ndarray) -> np.ndarray:
    """(rows, length): A, C, T, G as 1 to 4, as in Liu (2019), and their mean for an ambiguous base."""
    return _ORDINALS[matrix]


def one_hot(matrix: np.ndarray) -> np.ndarray:
    """(rows, 4 x length): an ambiguous base sets none of its four columns."""
    return np.eye(len(LETTERS), BASES, dtype=np.float32)[matrix].reshape(len(matrix), -1)


def kmer_profiles(rows: Sequences, k: int) -> csr_matrix:
    """(rows, 4 ** k): each row's k-mer counts, scaled to unit length."""
    blocks = (rows.block(start, start + _BLOCK_ROWS) for start in range(0, len(rows), _BLOCK_ROWS))
    return vstack([_profiles(block, k) for block in blocks], format="csr")


def _profiles(rows: Sequences, k: int) -> csr_matrix:
    size = len(rows.codes)
    codes = np.append(rows.codes, np.zeros(k, np.uint8))
    owner = np.repeat(np.arange(len(rows)), rows.lengths)
    whole = np.arange(size) + k <= rows.offsets[1:][owner]
    kmers = np.zeros(size, np.int32)
    for shift in range(k):
        letters = codes[shift : shift + size]
        kmers = kmers * BASES + letters % BASES
        whole &= letters < BASES
    cells, counts = np.unique(owner[whole] * BASES**k + kmers[whole], return_counts=True)
    row, column = np.divmod(cells, BASES**k)
    lengths = np.sqrt(np.bincount(row, counts**2.0, len(rows)))
    return csr_matrix((counts / lengths[row], (row, column)), shape=(len(rows), BASES**k))
