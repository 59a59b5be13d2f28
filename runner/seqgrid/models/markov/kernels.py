"""The loops of Markov chains: counting words, and summing table rows along a sequence.

Words of every length share one numbering: those of `j` letters start at `(4**j - 1) // 3`, after the empty
word. Sums are integers, so they do not depend on the order of their terms, nor therefore on the strand.
"""

from typing import Any

import numpy as np

from seqgrid.jit import kernel

# Rows that are added in 16 bits before their sum is widened.
GROUP = 8
index: Any = np.uint64


@kernel()
def count_words(
    codes: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    frames: np.ndarray,
    slots: np.ndarray,
    letters: int,
    counts: np.ndarray,
) -> None:
    """Add to `counts[slot, phase, word]` the longest word, of `letters` at most, that ends at each base."""
    period = counts.shape[1]
    mask = (1 << 2 * letters) - 1
    for span in range(len(starts)):
        frame, reverse = divmod(frames[span], 2)
        length = stops[span] - starts[span]
        phase = (1 - length - frame if reverse else frame) % period
        own = counts[slots[span]]
        word = first = 0
        for step in range(length):
            code: Any = np.int64(codes[stops[span] - 1 - step if reverse else starts[span] + step])
            if code > 3:
                word = first = 0
            else:
                word = (word << 2 | (3 - code if reverse else code)) & mask
                first = (first << 2 | 1) & mask
                own[phase, first + word] += 1
            phase = phase + 1 if phase + 1 < period else 0


@kernel()
def sum_frames(
    codes: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    table: np.ndarray,
    letters: int,
    sums: np.ndarray,
) -> None:
    """Fill `sums[span, frame, strand and class]` from the table of `Chains`.

    Indices are unsigned throughout, which spares a test for negative ones that would double the time.
    """
    _, period, columns = sums.shape
    width, used = index(table.shape[1]), index(period * columns)
    flat = sums.reshape(-1)
    mask = (1 << 2 * letters) - 1
    whole = mask // 3
    rows = np.zeros((stops - starts).max() + 1 + GROUP * period, np.uint32)
    totals = np.zeros(used + width, np.int32)
    for span in range(len(starts)):
        start, length = starts[span], stops[span] - starts[span]
        at = 0
        while at <= length:
            begin = at
            word = first = 0
            while at < min(length, begin + letters - 1) and codes[index(start + at)] < 4:
                word, first = word << 2 | codes[index(start + at)], first << 2 | 1
                rows[index(at)] = 0
                at += 1
            if first:
                rows[index(at - 1)] = first + word
            while at < length and codes[index(start + at)] < 4:
                word = word << 2 | codes[index(start + at)]
                rows[index(at)] = whole + (word & mask)
                at += 1
            rows[index(at)] = whole + mask + 1 + first + (word & 3 * first)
            at += 1
        for spare in range(GROUP * period):
            rows[index(at + spare)] = 0
        for i in range(used + width):
            totals[i] = 0
        for turn in range(period):
            # Each turn lands one frame further back, in a buffer whose end is then wrapped round.
            shift = index((period - turn) * columns)
            for at in range(turn, length + 1, GROUP * period):
                a, b = rows[index(at)], rows[index(at + period)]
                c, d = rows[index(at + 2 * period)], rows[index(at + 3 * period)]
                e, f = rows[index(at + 4 * period)], rows[index(at + 5 * period)]
                g, h = rows[index(at + 6 * period)], rows[index(at + 7 * period)]
                for i in range(width):
                    half = table[a, i] + table[b, i] + table[c, i] + table[d, i]
                    totals[shift + i] += np.int16(
                        half + table[e, i] + table[f, i] + table[g, i] + table[h, i]
                    )
        for i in range(used):
            flat[index(span) * used + i] = totals[i] + totals[used + i]


@kernel()
def mix_frames(
    sums: np.ndarray, owners: np.ndarray, exp: np.ndarray, log: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out[owner, class]` the log of the mean likelihood of each span's `sums[span, frame, class]`."""
    spans, frames, classes = sums.shape
    last = np.uint32(len(exp) - 1)
    for span in range(spans):
        own = sums[span]
        for i in range(classes):
            best = own[0, i]
            for frame in range(1, frames):
                best = max(best, own[frame, i])
            total = np.uint64(0)
            for frame in range(frames):
                total += exp[min(np.uint32(best - own[frame, i]), last)]
            out[owners[span], i] += best + log[total]
