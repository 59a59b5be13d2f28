"""The inner loops of `similarity`. They allocate nothing, which keeps their compilation short."""

from typing import Any, NamedTuple

import numpy as np

from seqgrid.data.alphabet import COMPLEMENT, LETTERS
from seqgrid.data.similarity import Index, Queries
from seqgrid.jit import kernel

_MIX = 0x2545F491  # odd, so distinct k-mers keep distinct 32-bit hashes
_LOW = 0xFFFFFFFF
_ONE, _TOP, _NONE, _ALL = np.uint64(1), np.uint64(63), np.uint64(0), ~np.uint64(0)
_int: Any = np.int64  # numba would compile a callee again for each other width of integer
_LETTERS = len(LETTERS)
_VISIT = 4  # the effort of looking at a candidate, where comparing one piece is 1
_GLANCES = 1  # candidates a word once the effort is spent: enough to meet a flood of copies
_STRIP = 32  # letters aligned between two looks at whether the alignment can still succeed

_inner = kernel(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
_outer = kernel(no_cfunc_wrapper=True, _nrt=False)


class _Target(NamedTuple):
    """The sequence that queries are being compared with."""

    hits: np.ndarray  # (hits, 3): position, word, and the previous hit of that word or -1
    latest: np.ndarray  # (words, 2): the last target that held each word, and its last hit there
    matches: np.ndarray  # (blocks of 64 positions, letters): a bit where the target has the letter
    column: np.ndarray  # (blocks, 2): bits where the edit distance rises, and falls, down a column
    tried: np.ndarray  # the last comparison that aligned in each band of diagonals
    queue: np.ndarray  # the words to follow up, the rarer first


def link(queries: Queries, index: Index, first: int, parents: np.ndarray, effort: np.ndarray) -> None:
    """Join, in the forest `parents`, each sequence from `first` on with the indexed ones that it holds.

    Each sequence pays from its `effort` for the candidates that fail.
    """
    longest = int(queries.lengths[-1])
    blocks = longest // 64 + 2
    target = _Target(
        np.empty((longest + 1, 3), np.int32),
        np.full((len(index.keys), 2), -1, np.int32),
        np.empty((blocks, _LETTERS), np.uint64),
        np.empty((blocks, 2), np.uint64),
        np.zeros(blocks, np.int64),
        np.empty(longest + 1, np.int32),
    )
    compared = np.full(2 * len(parents), -1, np.int32)
    skips = np.arange(1, len(index.holders) + 1, dtype=np.int32)
    # Ctrl-C is only noticed between calls.
    for start in range(first, len(parents), 64):
        _link(queries, index, target, start, min(start + 64, len(parents)), parents, compared, skips, effort)


@_outer
def hash_pieces(queries: Queries, starts: np.ndarray, k: int, tagged: np.ndarray) -> None:
    """Each piece's hash above its place. An ambiguous letter hashes as a base, which only adds candidates."""
    for query in range(len(starts) - 1):
        start = queries.starts[query >> 1]
        last = start + queries.lengths[query >> 1] - 1
        for piece in range(starts[query], starts[query + 1]):
            offset, word = (piece - starts[query]) * k, 0
            for at in range(offset, offset + k):
                code = COMPLEMENT[queries.codes[last - at]] if query & 1 else queries.codes[start + at]
                word = word << 2 | _int(code) & 3
            tagged[piece] = np.uint64(word * _MIX & _LOW) << np.uint64(32) | np.uint64(piece)


@_inner
def _root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@_outer
def _link(
    queries: Queries,
    index: Index,
    target: _Target,
    first: int,
    stop: int,
    parents: np.ndarray,
    compared: np.ndarray,
    skips: np.ndarray,
    effort: np.ndarray,
) -> None:
    holders = index.holders
    for own in range(first, stop):
        length, root, masked = queries.lengths[own], _root(parents, own), False
        for place in range(_find_words(queries, index, target, own)):
            word, glances = target.queue[place], _GLANCES
            at, end = _int(index.holder_starts[word]), index.holder_starts[word + 1]
            while at < end and queries.lengths[holders[at] >> 1] <= length and glances:
                query = _int(holders[at])
                other = _root(parents, query >> 1)
                if other == root:
                    # Holders in one group stay so. Skipping them together keeps a flood of copies linear.
                    after = skips[at]
                    while after < end and _root(parents, holders[after] >> 1) == root:
                        after = skips[after]
                    skips[at] = after
                    at = _int(after)
                    continue
                at += 1
                effort[own] -= _VISIT
                glances -= effort[own] < 0
                if compared[query] == own:
                    continue
                compared[query] = own
                spare = queries.breakable[query >> 1]
                for piece in range(index.piece_starts[query], index.piece_starts[query + 1]):
                    spare -= target.latest[index.pieces[piece], 0] != own
                    if spare < 0:
                        break
                effort[own] -= queries.breakable[query >> 1]
                if spare < 0:
                    continue
                if not masked:
                    masked = True
                    for block in range(length // 64 + 2):
                        for letter in range(_LETTERS):
                            target.matches[block, letter] = _NONE
                    for position in range(length):
                        code = queries.codes[queries.starts[own] + position]
                        target.matches[position >> 6, code] |= _ONE << np.uint64(position & 63)
                if _holds(queries, index, target, own, query):
                    parents[other] = root
                else:
                    effort[own] -= 2 * queries.lengths[query >> 1]


@_inner
def _find_words(queries: Queries, index: Index, target: _Target, own: int) -> int:
    """Fill `target` with the indexed words that sequence `own` holds, and give the length of its queue."""
    hits, k, start = target.hits, index.k, queries.starts[own]
    word, mask, passed = 0, (1 << 2 * k) - 1, 0
    # Neither a branch nor the place of a store depends on what this loop loads, so its cache misses overlap.
    for position in range(queries.lengths[own]):
        word = (word << 2 | _int(queries.codes[start + position]) & 3) & mask
        key = word * _MIX & _LOW
        bit = key >> index.present_shift
        hits[position, 1], hits[position, 2] = key, _int(index.present[bit >> 3]) >> (bit & 7) & 1
    for position in range(k - 1, queries.lengths[own]):
        hits[passed, 0], hits[passed, 1] = position + 1 - k, hits[position, 1]
        passed += hits[position, 2]
    for hit in range(passed):
        hits[hit, 2] = index.buckets[(hits[hit, 1] & _LOW) >> index.bucket_shift]
    count, last = 0, len(index.keys) - 1
    for hit in range(passed):
        key, word = hits[hit, 1] & _LOW, _int(hits[hit, 2])
        while word < last and index.keys[word] < key:
            word += 1
        if word <= last and index.keys[word] == key:
            hits[count, 0], hits[count, 1] = hits[hit, 0], word
            count += 1
    for hit in range(count):
        word = _int(hits[hit, 1])
        hits[hit, 2] = target.latest[word, 1] if target.latest[word, 0] == own else -1
        target.latest[word, 0], target.latest[word, 1] = own, hit
    queued, fewest, commonest = 0, 1, 1
    while fewest <= commonest:
        for hit in range(count):
            word = _int(hits[hit, 1])
            holders = index.holder_starts[word + 1] - index.holder_starts[word]
            commonest = holders if holders > commonest else commonest
            if hits[hit, 2] < 0 and fewest <= holders < 4 * fewest:
                target.queue[queued] = word
                queued += 1
        fewest *= 4
    return queued


@_inner
def _holds(queries: Queries, index: Index, target: _Target, own: int, query: int) -> bool:
    """Whether the target holds the query. One that is much longer is aligned only around shared pieces."""
    edits = queries.edits[query >> 1]
    if edits < 0:
        return True
    highest = queries.lengths[own] - queries.lengths[query >> 1] + edits
    width = 2 * edits + 128
    if highest + edits < 2 * width:
        return _aligns(queries, target, own, query, -edits, highest)
    comparison = own << 32 | query
    for piece in range(queries.breakable[query >> 1] + 1):
        word = index.pieces[index.piece_starts[query] + piece]
        hit = target.latest[word, 1] if target.latest[word, 0] == own else -1
        while hit >= 0:
            diagonal, hit = target.hits[hit, 0] - piece * index.k, target.hits[hit, 2]
            band = (diagonal + edits) // width
            if -edits <= diagonal <= highest and target.tried[band] != comparison + 1:
                target.tried[band] = comparison + 1
                if _aligns(queries, target, own, query, band * width - 2 * edits, (band + 1) * width):
                    return True
    return False


@_inner
def _aligns(queries: Queries, target: _Target, own: int, query: int, lowest: int, highest: int) -> bool:
    """Whether the query is within its edits of a stretch of the target, between these diagonals.

    This is Myers's (1999) bit-vector edit distance, a column for each letter of the query, with the
    target's ends free. Only the blocks of rows that are still within the edits are kept up.
    """
    start, length, edits = queries.starts[query >> 1], queries.lengths[query >> 1], queries.edits[query >> 1]
    column, final = target.column, queries.lengths[own] >> 6
    first = lowest >> 6 if lowest > 0 else 0
    stop, live, top = first, highest, 0  # `top` is the distance just above block `first`
    for done in range(0, length, _STRIP):
        while stop <= final and stop * 64 <= live + _STRIP:
            column[stop, 0], column[stop, 1] = _ALL if done else _NONE, _NONE
            stop += 1
        for at in range(done, done + _STRIP if done + _STRIP < length else length):
            code = (
                COMPLEMENT[queries.codes[start + length - 1 - at]] if query & 1 else queries.codes[start + at]
            )
            more, less = _ONE, _NONE
            for block in range(first, stop):
                equal, up, down = target.matches[block, code], column[block, 0], column[block, 1]
                vertical = equal | down
                equal |= less
                horizontal = (((equal & up) + up) ^ up) | equal
                plus, minus = down | ~(horizontal | up), up & horizontal
                plus, more = plus << _ONE | more, plus >> _TOP
                minus, less = minus << _ONE | less, minus >> _TOP
                column[block, 0], column[block, 1] = minus | ~(vertical | plus), plus & vertical
            top += 1
        distance, live = top, first * 64 if top <= edits else -1
        for block in range(first, stop):
            if live < 0:
                first, top = block, distance
            up, down, least = column[block, 0], column[block, 1], distance
            for _ in range(64):
                distance += _int(up & _ONE) - _int(down & _ONE)
                least = distance if distance < least else least
                up, down = up >> _ONE, down >> _ONE
            if least <= edits:
                live = block * 64 + 64
        if live < 0:
            return False
        if live > highest + done + _STRIP:
            live = highest + done + _STRIP
        while stop > first + 1 and (stop - 1) * 64 > live + _STRIP:
            stop -= 1
    return True
