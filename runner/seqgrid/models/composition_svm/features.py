"""What the SVM sees of a row: codons and 4-mers in its likeliest frame, and each class's Markov odds."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from seqgrid.data.alphabet import COMPLEMENT
from seqgrid.data.sequences import Sequences
from seqgrid.models.markov.chains import Chains, add_mixed, in_nats
from seqgrid.models.markov.frames import find_frames
from seqgrid.models.markov.words import Spans, words_of
from seqgrid.models.protocol import Training

CODONS, TETRAMERS = 64, 256
# Each block's share of the squared distance between rows: codons, 4-mers, Markov odds.
SHARES = (0.29, 0.14, 0.57)
# Added to each block's covariance before whitening, as a share of its mean variance.
RIDGE = 0.1
BLOCK = 1024


@dataclass(frozen=True, eq=False)
class Description:
    features: np.ndarray  # (rows, CODONS + TETRAMERS + classes)
    log_odds: np.ndarray  # (rows, classes) under the Markov chains


def describe(rows: Sequences, chains: Chains) -> Description:
    """The same for a row and its reverse complement, even where two frames tie."""
    from seqgrid.models.composition_svm.kernels import lesser_strands

    turned = Sequences(np.empty_like(rows.codes), rows.offsets)
    lesser_strands(rows.codes, rows.offsets, COMPLEMENT, turned.codes)
    parts = [_describe(turned.block(at, at + BLOCK), chains) for at in range(0, max(len(rows), 1), BLOCK)]
    return Description(*map(np.concatenate, zip(*parts, strict=True)))


def _describe(rows: Sequences, chains: Chains) -> tuple[np.ndarray, np.ndarray]:
    spans = Spans.of(rows)
    frames, totals = np.empty(len(spans), np.int64), np.zeros((len(rows), chains.classes), np.int64)
    for block, sums in chains.frame_sums(spans):
        frames[block] = sums.max(axis=2).argmax(axis=1)
        add_mixed(sums, spans.owners[block], totals)
    counts = spans.count(frames, spans.owners, (len(rows), 3), 4)
    odds = in_nats(totals)
    per_base = (odds - odds.mean(axis=1, keepdims=True)) / rows.lengths.clip(1)[:, None]
    blocks = [_root_shares(counts[:, 2, words_of(3)]), _root_shares(counts[..., words_of(4)].sum(axis=1))]
    return np.hstack([*blocks, per_base], dtype=np.float32), odds


def _root_shares(counts: np.ndarray) -> np.ndarray:
    """Square roots give rare and common words about the same noise."""
    return np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1))


def describe_training(training: Training, folds: np.ndarray, letters: int) -> tuple[Chains, Description]:
    """Chains fitted on all rows, and each row as described by chains that never saw its fold."""
    rows, classes = training.rows, len(training.classes)
    spans, frames = Spans.of(rows), find_frames(rows, training.labels, 3)
    labels = training.labels[spans.owners]
    counts = spans.count(frames, labels, (classes, 3), letters)
    features = np.empty((len(rows), CODONS + TETRAMERS + classes), np.float32)
    odds = np.empty((len(rows), classes), np.float32)
    for fold in np.unique(folds):
        held = folds == fold
        own = held[spans.owners]
        left_out = spans.take(own).count(frames[own], labels[own], (classes, 3), letters)
        # A class that lies wholly in this fold keeps its counts: a chain of nothing would describe it worse.
        left_out[np.bincount(training.labels[~held], minlength=classes) == 0] = 0
        part = describe(rows.take(held), Chains.fit(counts - left_out, letters))
        features[held], odds[held] = part.features, part.log_odds
    return Chains.fit(counts, letters), Description(features, odds)


def whitening(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A matrix that shrinks the directions in which rows of one class differ, and scales the total to 1."""
    members = csr_array((1 / np.bincount(labels)[labels], (labels, np.arange(len(labels)))))
    matrices = []
    for block, share in zip(np.split(features, [CODONS, CODONS + TETRAMERS], axis=1), SHARES, strict=True):
        within = block - (members @ block)[labels]
        variances, axes = np.linalg.eigh(within.T @ within / len(block))
        least = 1e-3 * block.var(axis=0).mean() + 1e-12
        matrix = axes / np.sqrt(variances.clip(0) + max(RIDGE * variances.mean(), least))
        matrices.append(matrix * np.sqrt(share / max((block @ matrix).var(axis=0).sum(), 1e-6)))
    return block_diag(*matrices)
