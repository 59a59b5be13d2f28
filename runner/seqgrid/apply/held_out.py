"""Reads of many lengths, scored by models that never saw their group: what confidence is fitted on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from seqgrid.apply.foreign import LENGTHS, Content, Familiarity
from seqgrid.apply.scorer import Scorer, subset
from seqgrid.data.folds import assign_folds
from seqgrid.data.fragments import Cut
from seqgrid.data.sequences import Sequences
from seqgrid.errors import DataError
from seqgrid.models.protocol import Training

FOLDS = 5
ENOUGH = 2000  # held-out sequences, after which no further fold is fitted
ENOUGH_IF_SLOW = 500
SLOW = 30  # seconds a fit
READS = 4000  # of one length
BASES = 600_000  # in the reads of one length
SCORES = 2_000_000  # of the reads of one length
GENOME = 5000  # bases in a sequence whose pieces can stand for one another's unseen DNA
PIECES = 20


@dataclass(frozen=True, eq=False)
class HeldOut:
    source: np.ndarray  # (reads,) sequences
    gaps: np.ndarray  # (reads, classes) below the best score; infinite for classes that the fold lacked
    right: np.ndarray
    content: Content
    familiarity: Familiarity

    @property
    def lengths(self) -> np.ndarray:
        return self.content.usable

    @classmethod
    def join(cls, parts: list["HeldOut"]) -> "HeldOut":
        def joined(tuples: Iterable[tuple[np.ndarray, ...]]) -> Iterator[np.ndarray]:
            return map(np.concatenate, zip(*tuples, strict=True))

        source, gaps, right = joined((part.source, part.gaps, part.right) for part in parts)
        content = Content(*joined(part.content for part in parts))
        return cls(source, gaps, right, content, Familiarity(*joined(part.familiarity for part in parts)))


def in_pieces(whole: Training) -> tuple[Training, int]:
    """Cut up the long sequences of classes that are one group, such as a genome; count those classes."""
    pairs = np.unique(np.column_stack([whole.labels, whole.groups]), axis=0)
    lone = np.bincount(pairs[:, 0])[whole.labels] == 1
    lengths = whole.rows.lengths
    freed = lone if lone.all() else lone & (lengths >= GENOME)
    pieces = np.where(freed & (lengths >= GENOME), PIECES, 1)
    source = np.repeat(np.arange(len(pieces)), pieces)
    place = np.arange(len(source)) - (np.cumsum(pieces) - pieces)[source]
    starts = whole.rows.offsets[source] + lengths[source] * place // pieces[source]
    groups = np.where(freed[source], whole.groups.max() + 1 + np.arange(len(source)), whole.groups[source])
    rows = Sequences(whole.rows.codes, np.append(starts, whole.rows.offsets[-1]))
    return Training(rows, whole.labels[source], whole.classes, groups), len(np.unique(whole.labels[freed]))


def hold_out(final: Scorer, whole: Training, shortest: int, seconds: float) -> HeldOut:
    """Refit `final`, which takes `seconds`, without each fold in turn until enough has been held out."""
    folds = assign_folds(whole.labels, whole.groups, FOLDS, seed=0)
    wanted = np.searchsorted(np.cumsum(np.bincount(folds)), ENOUGH_IF_SLOW if seconds > SLOW else ENOUGH) + 1
    used = np.unique(folds)[:wanted]
    random, parts = np.random.default_rng(0), []
    for fold in used:
        rest, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        try:
            scorer = Scorer.fit(
                final.model, final.cut, final.combine, subset(whole, rest, whole.rows.take(rest))
            )
        except DataError:
            continue  # the fold held a class that this model cannot do without
        lengths = [0] if final.window else [0, shortest, *LENGTHS[shortest < LENGTHS]]
        for length in lengths:
            bases = length or whole.rows.lengths.mean()
            count = min(READS, max(500, BASES // bases), SCORES // len(whole.classes)) // len(used)
            source, reads = _reads(whole.rows, held, length, int(count) + 1, shortest, random)
            if (clear := ~Content.of(reads).too_ambiguous).any():
                parts.append(_score(scorer, whole, source[clear], reads.take(clear)))
    if not parts:
        raise DataError("There are too few sequences to hold any out, so confidence cannot be calibrated.")
    return HeldOut.join(parts)


def _reads(
    rows: Sequences, held: np.ndarray, length: int, count: int, shortest: int, random: np.random.Generator
) -> tuple[np.ndarray, Sequences]:
    """Reads of `length` from the sequences `held`, and their sources. Length 0 takes sequences whole."""
    lengths = rows.lengths
    if not length:
        source = random.permutation(held[(lengths[held] >= shortest) & (lengths[held] <= GENOME)])[:count]
        return source, rows.take(source)
    long = held[lengths[held] >= length]
    # A few long sequences would be drawn over and over, and would not speak for the rest.
    count = min(count, 2 * int((lengths[long] // length).sum()))
    source = np.resize(random.permutation(long), count)
    offset = random.integers(lengths[source] - length + 1)
    return source, Sequences.of(Cut(length, 1).rows(rows, source, offset))


def _score(scorer: Scorer, whole: Training, source: np.ndarray, reads: Sequences) -> HeldOut:
    scores, familiarity = scorer.score(reads)
    order, places = scorer.model.tie_order(), np.searchsorted(whole.classes, scorer.model.classes_)
    right = places[order[scores[:, order].argmax(axis=1)]] == whole.labels[source]
    gaps = np.full((len(reads), len(whole.classes)), np.inf, np.float32)
    gaps[:, places] = scores.max(axis=1, keepdims=True) - scores
    return HeldOut(source, gaps, right, Content.of(reads), familiarity)
