"""An inverted index: entries `starts[word]` to `starts[word + 1]` are the classes that hold a k-mer.

A k-mer and its reverse complement are one word. A word that most classes hold gets an entry for every class,
in order, which is added to a score as one vector.
"""

from typing import Any

import numpy as np

from seqgrid.jit import kernel

# Words are listed a chunk at a time, so that their cache misses overlap.
CHUNK = 2048
UNITS = 1024  # to a nat


@kernel()
def list_words(codes: np.ndarray, start: int, stop: int, k: int, words: np.ndarray) -> int:
    """Put in `words` those that begin in the chunk at `start` and end before `stop`. Returns how many."""
    mask = (1 << 2 * k) - 1
    forward = reverse = run = found = 0
    for position in range(start, min(stop, start + CHUNK + k - 1)):
        code: Any = np.int64(codes[position])
        run = run + 1 if code < 4 else 0
        forward = (forward << 2 | code & 3) & mask
        reverse = reverse >> 2 | (~code & 3) << 2 * (k - 1)
        if run >= k:
            words[found] = min(forward, reverse)
            found += 1
    return found


@kernel()
def count_holders(
    codes: np.ndarray,
    offsets: np.ndarray,
    by_class: np.ndarray,
    labels: np.ndarray,
    k: int,
    tally: np.ndarray,
) -> None:
    """Fill `tally[word]` with how many classes hold the word, and the last of them plus one."""
    words = np.empty(CHUNK, np.uint32)
    for row in by_class:
        mark = labels[row] + 1
        for start in range(offsets[row], offsets[row + 1], CHUNK):
            for at in range(list_words(codes, start, offsets[row + 1], k, words)):
                tally[words[at], 0] += tally[words[at], 1] != mark
                tally[words[at], 1] = mark


@kernel()
def count_entries(
    codes: np.ndarray,
    offsets: np.ndarray,
    by_class: np.ndarray,
    labels: np.ndarray,
    k: int,
    starts: np.ndarray,
    tally: np.ndarray,
    holders: np.ndarray,
    counts: np.ndarray,
    class_words: np.ndarray,
) -> None:
    """Fill each entry's class and count, and each class's total. `tally` is zeroed scratch."""
    words = np.empty(CHUNK, np.uint32)
    entries = np.empty(CHUNK, np.int64)
    for row in by_class:
        label = labels[row]
        for start in range(offsets[row], offsets[row + 1], CHUNK):
            found = list_words(codes, start, offsets[row + 1], k, words)
            class_words[label] += found
            for at in range(found):
                word = words[at]
                tally[word, 0] += tally[word, 1] != label + 1
                tally[word, 1] = label + 1
                full = starts[word + 1] - starts[word] == len(class_words)
                entries[at] = starts[word] + (label if full else tally[word, 0] - 1)
            for at in range(found):
                holders[entries[at]] = label
                counts[entries[at]] += 1


@kernel()
def weigh(
    starts: np.ndarray, holders: np.ndarray, counts: np.ndarray, scale: np.ndarray, weights: np.ndarray
) -> None:
    """Each entry's weight: log(1 + scale of its class x its share of the word's count)."""
    for word in range(len(starts) - 1):
        total = 0.0
        for entry in range(starts[word], starts[word + 1]):
            total += counts[entry]
        for entry in range(starts[word], starts[word + 1]):
            gain = np.float32(1 + scale[holders[entry]] * counts[entry] / total)
            weights[entry] = min(np.log(gain) * UNITS + 0.5, 65535)


@kernel()
def sum_weights(
    codes: np.ndarray,
    offsets: np.ndarray,
    k: int,
    starts: np.ndarray,
    holders: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out[row, class]` with the weights of the row's words, in nats."""
    classes = out.shape[1]
    words = np.empty(CHUNK, np.uint32)
    firsts, lasts = np.empty(CHUNK, np.uint32), np.empty(CHUNK, np.uint32)
    part, total = np.empty(classes, np.uint32), np.empty(classes, np.int64)
    for row in range(len(out)):
        total[:] = 0
        for start in range(offsets[row], offsets[row + 1], CHUNK):
            found = list_words(codes, start, offsets[row + 1], k, words)
            for at in range(found):
                firsts[at], lasts[at] = starts[words[at]], starts[words[at] + 1]
            part[:] = 0
            for at in range(found):
                if lasts[at] - firsts[at] == classes:
                    own = weights[firsts[at] : lasts[at]]
                    for i in range(classes):
                        part[i] += own[i]
                else:
                    for entry in range(firsts[at], lasts[at]):
                        part[holders[entry]] += weights[entry]
            for i in range(classes):
                total[i] += part[i]
        for i in range(classes):
            out[row, i] = total[i] / UNITS
