"""Finding the strand and reading frame of training sequences, which no input file states."""

import numpy as np

from seqgrid.data.sequences import Sequences
from seqgrid.models.markov.chains import UNITS, Chains
from seqgrid.models.markov.words import Spans, first_word, words_of

ROUNDS = 8
LETTERS = 4
BINS = 4
STOP_CODONS = [0b110000, 0b110010, 0b111000]  # TAA, TAG, TGA


def bins_by_gc(rows: Sequences, labels: np.ndarray, bins: int) -> np.ndarray:
    """A bin for each row, which holds whole classes of like GC content. No bin is empty."""
    spans = Spans.of(rows)
    classes = int(labels.max()) + 1
    bases = spans.count(np.zeros(len(spans), np.int64), labels[spans.owners], (classes, 1), 1)[:, 0, 1:]
    order = np.argsort(bases[:, 1:3].sum(axis=1) / bases.sum(axis=1).clip(1), kind="stable")
    return (np.argsort(order) * min(bins, classes) // classes)[labels]


def find_frames(rows: Sequences, labels: np.ndarray, period: int) -> np.ndarray:
    """The frame of each of `Spans.of(rows)`, by turns fitting pooled chains and moving spans to their best.

    How many spans lie on each strand is learned too, so a file whose genes all run forwards stays that way.
    """
    spans = Spans.of(rows)
    bins = bins_by_gc(rows, labels, BINS)[spans.owners]
    frames = np.zeros(len(spans), np.int64)
    if period == 3:
        frames = _best_frames(_any_gene(), spans, np.zeros_like(bins), np.zeros(6))
    for _ in range(ROUNDS):
        chains = Chains.fit(spans.count(frames, bins, (BINS, period), LETTERS), LETTERS, smoothing=100)
        strands = np.bincount(frames % 2, minlength=2) + 1
        before, frames = frames, _best_frames(chains, spans, bins, np.tile(np.log(strands), period))
        if np.mean(frames != before) < 0.002:
            break
    return frames


def _any_gene() -> Chains:
    """Where the search starts: codons are not stops, and often begin with G."""
    counts = np.full((1, 3, first_word(4)), 1000)
    counts[0, 2, words_of(3)][STOP_CODONS] = 0
    counts[0, 0, words_of(3)][2::4] = 1500
    return Chains.fit(counts, 3, smoothing=1)


def _best_frames(chains: Chains, spans: Spans, bins: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    frames = np.empty(len(spans), np.int64)
    for block, sums in chains.frame_sums(spans):
        frames[block] = (sums[np.arange(len(sums)), :, bins[block]] + UNITS * log_prior).argmax(axis=1)
    return frames
