"""Groups of copies and near copies, which a split must keep on one side.

Two sequences are linked when the shorter, on either strand, is within `(1 - identity) * its length` edits of
some stretch of the longer. An edit breaks at most one of the shorter's disjoint k-mers, its *pieces*. So of
any `edits + 1` pieces one occurs whole in the partner, and looking up the rarest finds every link.

In a large set of one gene, most pairs share pieces without being linked. So each sequence follows its rarest
words first, and has a bounded effort for candidates that fail.
"""

import logging
from typing import NamedTuple

import numpy as np

from seqgrid.data import alphabet
from seqgrid.data.sequences import Sequences
from seqgrid.errors import UsageError

SHORTEST = 20  # anything shorter lies inside unrelated sequences by chance, so only its exact copies count
LONGEST_ALIGNED = 10_000  # longer ones are judged by shared pieces, which allows for rearranged genomes
EFFORT = 3e10  # steps for all sequences together, a minute or two, before any search is cut short
EFFORT_A_LETTER = 200  # the least that a sequence gets, however many there are

_WORD = 16  # letters that fit 32 bits
_CHANCE_HITS = 1e8  # more than this would take minutes
_COMPLEMENT = alphabet.COMPLEMENT.tobytes().ljust(256, b"\0")


class Queries(NamedTuple):
    """Sequences by rising length. Query `2 * i` is sequence `i`, and `2 * i + 1` is its other strand."""

    codes: np.ndarray
    starts: np.ndarray  # (sequences,) in `codes`
    lengths: np.ndarray  # (sequences,)
    edits: np.ndarray  # (sequences,) the most that a link may have; -1 where pieces alone decide
    breakable: np.ndarray  # (sequences,) the most pieces that a partner may lack


class Index(NamedTuple):
    """The distinct pieces (*words*) of all queries, and the queries that each word leads to."""

    k: int
    keys: np.ndarray  # (words,) sorted hashes
    buckets: np.ndarray  # where the keys start whose top bits are the same
    bucket_shift: int
    present: np.ndarray  # a bit for each value of more top bits, which turns most k-mers away
    present_shift: int
    pieces: np.ndarray  # (pieces,) words, query after query
    piece_starts: np.ndarray  # (queries + 1,)
    holders: np.ndarray  # queries, word after word, rising
    holder_starts: np.ndarray  # (words + 1,)


def identical_groups(sequences: Sequences) -> np.ndarray:
    """A group for each sequence, shared by exact copies on either strand. Numbered as they first appear.

    >>> identical_groups(Sequences.of(["AAC", "CC", "GTT"])).tolist()
    [0, 1, 0]
    """
    seen: dict[bytes, int] = {}
    codes, offsets = sequences.codes.data, sequences.offsets.tolist()

    def group(start: int, stop: int) -> int:
        text = codes[start:stop].tobytes()
        return seen.setdefault(min(text, text.translate(_COMPLEMENT)[::-1]), len(seen))

    return np.fromiter(map(group, offsets, offsets[1:]), np.int32, len(sequences))


def similarity_groups(sequences: Sequences, identity: float = 0.97) -> np.ndarray:
    """A group for each sequence, shared by all that a chain of links joins. Numbered as they first appear.

    >>> gene = "ATGCTCCCCTGTGCGGTGGTCAACCAACGCAGAAGGAGCG"
    >>> similarity_groups(Sequences.of([gene, "AC" * 20, gene[5:30]])).tolist()
    [0, 1, 0]
    """
    if not 0 < identity <= 1:
        raise UsageError(f"`identity` must be above 0 and at most 1, not {identity}.")
    copies = identical_groups(sequences)
    distinct = np.unique(copies, return_index=True)[1]
    lengths = sequences.lengths[distinct]
    order = np.argsort(lengths, kind="stable")
    order = order[lengths[order] >= SHORTEST]
    if len(order) < 2:
        return copies
    roots = _link(sequences.codes, sequences.offsets[distinct[order]], lengths[order], identity)
    earliest = np.full(len(order), len(distinct))
    np.minimum.at(earliest, roots, order)
    groups = np.arange(len(distinct))
    groups[order] = earliest[roots]
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)[copies]


def _link(codes: np.ndarray, starts: np.ndarray, lengths: np.ndarray, identity: float) -> np.ndarray:
    """The root of each sequence's group."""
    from seqgrid.data import similarity_kernels

    edits = np.floor(lengths * (1 - identity) + 1e-9).astype(np.int64)
    long = lengths > LONGEST_ALIGNED
    sizes = _piece_sizes(lengths, edits, identity)
    pieces = lengths // sizes
    # Where pieces are too few for the guarantee, ask for far fewer than scattered edits would leave whole.
    whole = identity**sizes
    likely = np.maximum(pieces * whole - 4 * np.sqrt(pieces * whole * (1 - whole)), 1)
    needed = np.where(pieces > edits, pieces - edits, likely)
    needed = np.where(long, pieces * np.maximum(0.85 * whole, 0.1), needed).astype(np.int64)
    # One signature, whatever the flags of the caller's array, means one compilation.
    codes = np.ascontiguousarray(codes).view()
    codes.flags.writeable = False
    queries = Queries(codes, starts, lengths, np.where(long, -1, edits), pieces - needed)
    parents = np.arange(len(lengths))
    effort = np.maximum(EFFORT_A_LETTER * lengths, int(EFFORT / len(lengths)))
    for k in np.unique(sizes).tolist():
        index = _index(queries, np.where(sizes == k, pieces, 0), k)
        similarity_kernels.link(queries, index, int(np.argmax(sizes == k)), parents, effort)
    if crowded := int((effort < 0).sum()):
        logging.getLogger(__name__).info(
            "%s sequences resemble so many others that only the likeliest near copies were checked.",
            f"{crowded:,}",
        )
    while ((grandparents := parents[parents]) != parents).any():
        parents = grandparents
    return parents


def _piece_sizes(lengths: np.ndarray, edits: np.ndarray, identity: float) -> np.ndarray:
    """Each sequence's k: small enough for the guarantee, unless such pieces would match everywhere."""
    total = float(lengths.sum())

    def chance_hits(letters: float, k: int) -> float:
        return 2 * letters / k * total / 4**k

    # Counting shared pieces turns away most relatives when a true partner has half of them.
    telling = round(0.5 / max(1 - identity, 0.01))
    quiet = next((k for k in range(8, _WORD) if chance_hits(total, k) < _CHANCE_HITS / 8), _WORD)
    sizes = np.clip(lengths // (edits + 1), 1, min(max(telling, quiet), _WORD))
    sizes[lengths > LONGEST_ALIGNED] = _WORD
    for k in range(1, _WORD):
        if chance_hits(float(lengths[sizes == k].sum()), k) > _CHANCE_HITS:
            sizes += sizes == k
    return sizes


def _index(queries: Queries, counts: np.ndarray, k: int) -> Index:
    from seqgrid.data import similarity_kernels

    counts = np.repeat(counts, 2)
    piece_starts = np.concatenate([[0], np.cumsum(counts)])
    # Sorting numbers that carry their own place is several times quicker than an argsort.
    tagged = np.empty(piece_starts[-1], np.uint64)
    similarity_kernels.hash_pieces(queries, piece_starts, k, tagged)
    tagged.sort()
    places = tagged.astype(np.uint32)
    tagged >>= np.uint64(32)
    keys = tagged.astype(np.uint32)
    del tagged
    new = np.concatenate([[True], keys[1:] != keys[:-1]])
    keys = keys[new]
    words = np.cumsum(new, dtype=np.int32) - 1
    pieces = np.empty_like(words)
    pieces[places] = words
    chosen = _rarest(pieces, piece_starts, np.repeat(queries.breakable, 2) + 1)[places]
    holders = np.repeat(np.arange(len(counts), dtype=np.int32), counts)[places[chosen]]
    holder_starts = _starts(words[chosen], len(keys))
    bits = len(keys).bit_length()
    bucket_shift, present_shift = 32 - max(bits - 2, 1), 32 - min(bits + 3, 32)
    buckets = _starts(keys >> bucket_shift, 1 << (32 - bucket_shift))
    present = np.zeros(1 << (29 - present_shift), np.uint8)
    np.bitwise_or.at(
        present, keys >> (present_shift + 3), 1 << ((keys >> present_shift) & 7).astype(np.uint8)
    )
    return Index(
        k, keys, buckets, bucket_shift, present, present_shift, pieces, piece_starts, holders, holder_starts
    )


def _starts(values: np.ndarray, size: int) -> np.ndarray:
    """Where each number up to `size` starts in the sorted `values`."""
    starts = np.zeros(size + 1, np.int32)
    np.add.at(starts[1:], values, np.int32(1))
    return np.cumsum(starts, out=starts)


def _rarest(pieces: np.ndarray, starts: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A mask of the `wanted` pieces of each query that the fewest others share."""
    shared = np.diff(_starts(pieces, int(pieces.max()) + 1))
    chosen = np.empty(len(pieces), bool)
    for first in range(0, len(wanted), 4096):
        bounds = starts[first : first + 4097]
        query = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        order = np.argsort(query << 32 | shared[pieces[bounds[0] : bounds[-1]]], kind="stable")
        chosen[bounds[0] + order] = np.arange(bounds[0], bounds[-1]) - bounds[query] < wanted[first + query]
    return chosen
