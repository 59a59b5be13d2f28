"""The loops of Markov chains: counting words, and summing table rows along a sequence.

Words of every length share one numbering: those of `j` letters start at `(4**j - 1) // 3`, after the empty
word. Sums are integers, so they do not depend on the order of their terms, nor therefore on the strand.
"""

import numpy as np

from seqgrid.jit import kernel

# Rows that are added in 16 bits before their sum is widened.
GROUP = 8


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
        reverse = frames[span] >= period
        length = stops[span] - starts[span]
        phase = (1 - length - frames[span] if reverse else frames[span]) % period
        own = counts[slots[span]]
        word = first = 0
        for step in range(length):
            code = np.int64(codes[stops[span] - 1 - step if reverse else starts[span] + step])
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
    """Fill `sums[span, strand, frame, class]` from a table that `tables.lay_out` made."""
    _, _, period, classes = sums.shape
    width = table.shape[1]
    mask = (1 << 2 * letters) - 1
    whole = mask // 3
    tails = whole + mask + 1
    rows = np.zeros((period, 2 * (stops - starts).max() + GROUP), np.uint32)
    filled = np.zeros(period, np.int64)
    totals = np.zeros((period, width), np.int32)
    for span in range(len(starts)):
        filled[:] = 0
        start, stop = starts[span], stops[span]
        position = start
        while position < stop:
            word = first = run = 0
            while position < stop and codes[position] < 4:
                word = (word << 2 | codes[position]) & mask
                run += 1
                if run < letters:
                    first = first << 2 | 1
                    head = first + word
                else:
                    turn = (position - start) % period
                    rows[turn, filled[turn]] = whole + word
                    filled[turn] += 1
                position += 1
            edge = min(run, letters - 1)
            if edge:
                turn = (position - run + edge - 1 - start) % period
                rows[turn, filled[turn]] = head
                filled[turn] += 1
                turn = (position - 1 - start) % period
                rows[turn, filled[turn]] = tails + first + (word & 3 * first)
                filled[turn] += 1
            position += 1
        for turn in range(period):
            own, total = rows[turn], totals[turn]
            own[filled[turn] : filled[turn] + GROUP] = 0
            total[:] = 0
            for at in range(0, filled[turn], GROUP):
                a, b, c, d = table[own[at]], table[own[at + 1]], table[own[at + 2]], table[own[at + 3]]
                e, f, g, h = table[own[at + 4]], table[own[at + 5]], table[own[at + 6]], table[own[at + 7]]
                for i in range(width):
                    total[i] += np.int16(a[i] + b[i] + c[i] + d[i] + e[i] + f[i] + g[i] + h[i])
        for strand in range(2):
            for frame in range(period):
                out = sums[span, strand, frame]
                out[:] = 0
                for turn in range(period):
                    part = totals[turn, (strand * period + (turn + frame) % period) * classes :]
                    for i in range(classes):
                        out[i] += part[i]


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
