"""The loops of `predict` that numpy has no quick form for."""

import numpy as np

from seqgrid.jit import kernel


@kernel()
def count_bases(
    codes: np.ndarray, offsets: np.ndarray, run: int, bases: np.ndarray, usable: np.ndarray
) -> None:
    """Count each row's A, C, G and T into `bases`, and those in runs of `run` or more into `usable`."""
    for row in range(len(usable)):
        own = codes[offsets[row] : offsets[row + 1]]
        a = c = g = t = 0
        for at in range(len(own)):
            a, c, g, t = a + (own[at] == 0), c + (own[at] == 1), g + (own[at] == 2), t + (own[at] == 3)
        bases[0, row], bases[1, row], bases[2, row], bases[3, row] = a, c, g, t
        total = a + c + g + t
        if total < len(own):
            total = clean = 0
            for code in own:
                clean = clean + 1 if code < 4 else 0
                total += run if clean == run else clean > run
        usable[row] = total


@kernel()
def count_triplets(codes: np.ndarray, offsets: np.ndarray, enough: int, distinct: np.ndarray) -> None:
    """Fill `distinct[row]` with how many different triplets of bases it holds, up to `enough`."""
    for row in range(len(distinct)):
        seen = word = clean = found = 0
        for code in codes[offsets[row] : offsets[row + 1]]:
            word, clean = (word << 2 | code & 3) & 63, clean + 1 if code < 4 else 0
            new = (clean >= 3) & ~(seen >> word)
            seen, found = seen | new << word, found + new
            if found == enough:
                break
        distinct[row] = found


@kernel()
def best_classes(scores: np.ndarray, tie_order: np.ndarray, best: np.ndarray) -> None:
    """Fill each row of `best` with the classes that score highest, in order."""
    left = np.empty(len(tie_order), np.float32)
    for row in range(len(scores)):
        for place in range(len(left)):
            left[place] = scores[row, np.uint64(tie_order[place])]
        for rank in range(best.shape[1]):
            winner, highest = 0, left[0]
            for place in range(1, len(left)):
                winner = place if left[place] > highest else winner
                highest = max(highest, left[place])
            best[row, rank] = tie_order[winner]
            left[winner] = -np.inf


@kernel()
def write_lines(
    ids: np.ndarray, id_starts: np.ndarray, texts: np.ndarray, text_starts: np.ndarray, fields: np.ndarray
) -> np.ndarray:
    """Each row's id, less the byte that ends it, and then the `texts` that its `fields` number."""
    size = len(ids) - len(fields)
    for field in fields.ravel():
        size += text_starts[field + 1] - text_starts[field]
    out = np.empty(size, np.uint8)
    at = np.uint64(0)
    for row in range(len(fields)):
        start, length = np.uint64(id_starts[row]), np.uint64(id_starts[row + 1] - id_starts[row] - 1)
        for i in range(length):
            out[at + i] = ids[start + i]
        at += length
        for column in range(fields.shape[1]):
            field = fields[row, column]
            start, length = (
                np.uint64(text_starts[field]),
                np.uint64(text_starts[field + 1] - text_starts[field]),
            )
            for i in range(length):
                out[at + i] = texts[start + i]
            at += length
    return out
