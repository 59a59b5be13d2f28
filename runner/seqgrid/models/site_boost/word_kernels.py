"""Counting and scoring the short words of many windows.

A *word* describes one position of one window. Its low 12 bits hold the six letters that end there, the
last one lowest. The six bits above say which of those are ambiguous or lie before the window's start.
Words are (positions, rows), so the inner loops run over rows that do not wait for each other.
"""

import numpy as np

from seqgrid.jit import kernel

UNKNOWN = 12  # the bit that marks the word's last letter as unknown


@kernel()
def make_words(letters: np.ndarray) -> np.ndarray:
    """Words from (positions, rows) codes."""
    words = np.empty(letters.shape, np.uint32)
    before = np.full(letters.shape[1], 63 << UNKNOWN, np.uint32)
    for position in range(len(letters)):
        codes, here = letters[position], words[position]
        for row in range(len(codes)):
            code = codes[row]
            here[row] = ((before[row] & 0x3FF) << 2) | ((before[row] & 0x1F000) << 1)
            here[row] |= code if code < 4 else 1 << UNKNOWN
        before = here
    return words


@kernel()
def count_words(words: np.ndarray, k: int, weights: np.ndarray, counts: np.ndarray) -> None:
    """Add (outputs, rows) `weights` to `counts`, (outputs, period, 4^k), for each word of k known letters."""
    letters, unknown = np.uint32(4**k - 1), np.uint32((2**k - 1) << UNKNOWN)
    for output in range(len(counts)):
        weight = weights[output]
        for position in range(len(words)):
            here, count = words[position], counts[output, position % counts.shape[1]]
            for row in range(len(here)):
                if not here[row] & unknown:
                    count[here[row] & letters] += weight[row]


@kernel()
def sum_words(words: np.ndarray, k: int, tables: np.ndarray) -> np.ndarray:
    """(outputs, rows) sums of `tables`, (outputs, period, 4^k), over each row's words of k known letters."""
    letters, unknown = np.uint32(4**k - 1), np.uint32((2**k - 1) << UNKNOWN)
    sums = np.zeros((len(tables), words.shape[1]), np.float32)
    for position in range(len(words)):
        here = words[position]
        for output in range(len(tables)):
            table, total = tables[output, position % tables.shape[1]], sums[output]
            for row in range(len(here)):
                total[row] += table[here[row] & letters] * np.float32(here[row] & unknown == 0)
    return sums


@kernel()
def count_pairs(words: np.ndarray) -> np.ndarray:
    """(16, rows) counts of the pairs of known letters."""
    counts = np.zeros((17, words.shape[1]), np.float32)
    for position in range(len(words)):
        here = words[position]
        for row in range(len(here)):
            counts[16 if here[row] & (3 << UNKNOWN) else here[row] & 15, row] += np.float32(1)
    return counts[:16]
