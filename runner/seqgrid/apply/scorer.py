"""A fitted model, made to score reads as they come: of any length, and from either strand."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from seqgrid.apply.foreign import Familiarity
from seqgrid.data.fragments import Cut
from seqgrid.data.sequences import Sequences
from seqgrid.errors import DataError
from seqgrid.models.combine import Combiner, Rule
from seqgrid.models.evidence import log_posterior
from seqgrid.models.kmer_bayes import KmerBayes
from seqgrid.models.markov import Markov
from seqgrid.models.markov.chains import UNITS, Chains
from seqgrid.models.markov.frames import bins_by_gc, find_frames
from seqgrid.models.markov.words import Spans
from seqgrid.models.protocol import Model, Training

LETTERS = 6
BINS = 16  # chains that stand for all classes, where the model has none of its own
STRAND_NATS = 3.0  # of evidence, for one strand to weigh e times the other
FRAGMENT_SCORES = 1 << 20  # held at once
LOWEST = -1e4
RARE_WORD = 10  # letters, from which many shared words mean shared descent


@dataclass(frozen=True, eq=False)
class Scorer:
    model: Model
    cut: Cut | None
    combine: Rule
    background: Chains | None = None  # of DNA like the training set
    strands: Chains | None = None  # of the training strand, for a model that knows only that one

    @classmethod
    def fit(cls, model: Model, cut: Cut | None, combine: Rule, whole: Training) -> "Scorer":
        """Fit a copy of `model` on whole sequences, or on their fragments."""
        training = whole
        if cut:
            source, offset = cut.origins(whole.rows.lengths)
            rows = Sequences.of(cut.rows(whole.rows, source, offset))
            training = subset(whole, source, rows)
        model = clone(model)
        model.fit_cells([model], training)
        if model.width_ and not cut:
            return cls(model, cut, combine)
        spans, bins = Spans.of(whole.rows), bins_by_gc(whole.rows, whole.labels, BINS)

        def chains(frames: np.ndarray, period: int) -> Chains:
            return Chains.fit(
                spans.count(frames, bins[spans.owners], (bins.max() + 1, period), LETTERS), LETTERS
            )

        background = (
            None if isinstance(model, Markov) else chains(find_frames(whole.rows, whole.labels, 3), 3)
        )
        strands = None if model.both_strands else chains(np.zeros(len(spans), np.int64), 1)
        return cls(model, cut, combine, background, strands)

    @property
    def window(self) -> int:
        """The one length that a model of fixed windows takes, or 0 for a model of reads."""
        return 0 if self.cut else self.model.width_

    @property
    def needs_fragments(self) -> bool:
        """A model that only adds up words does better on the uncut read. Any other knows one length."""
        return bool(self.cut) and not isinstance(self.model, Markov | KmerBayes)

    def score(self, rows: Sequences) -> tuple[np.ndarray, Familiarity]:
        """(rows, classes) scores on a log scale, and how much each row resembles the training set."""
        if isinstance(self.model, Markov | KmerBayes):
            odds = self.model.log_odds(rows)
            return log_posterior(odds, rows.lengths, self.model.log_prior_), self.familiarity(rows, odds)
        if self.window:
            return self._one_strand(rows), Familiarity(*np.zeros((2, len(rows)), np.float32))
        scores = self._one_strand(rows)
        if self.strands or self.needs_fragments:
            lean = self._lean(rows)[:, None]
            scores = expit(lean) * scores + expit(-lean) * self._one_strand(rows.reverse_complement())
        return scores, self.familiarity(rows)

    def familiarity(self, rows: Sequences, odds: np.ndarray | None = None) -> Familiarity:
        """`odds` are the model's own `log_odds` of these rows, if they are at hand."""

        def best(model: Markov | KmerBayes) -> np.ndarray:
            return (model.log_odds(rows) if odds is None else odds).max(axis=1)

        matches = np.zeros(len(rows))
        if isinstance(self.model, Markov):
            return Familiarity(best(self.model), matches)
        if isinstance(self.model, KmerBayes) and self.model.k >= RARE_WORD:
            matches = best(self.model) / rows.lengths.clip(1)
        assert self.background
        return Familiarity(self.background.log_odds(rows).max(axis=1), matches)

    def _lean(self, rows: Sequences) -> np.ndarray:
        """Above 0 where the given strand looks more like the training strand than the other does."""
        lean = np.zeros(len(rows))
        if self.strands:
            spans = Spans.of(rows)
            for block, sums in self.strands.frame_sums(spans):
                np.add.at(lean, spans.owners[block], sums[:, 0].max(axis=1) - sums[:, 1].max(axis=1))
        return (lean / (UNITS * STRAND_NATS)).astype(np.float32)

    def _one_strand(self, rows: Sequences) -> np.ndarray:
        if not (self.cut and self.needs_fragments):
            return self._log_proba(rows)
        combiner = Combiner(self.combine, len(rows), self.model.log_prior_, self.model.tie_order())
        source, offset = self.cut.origins(rows.lengths)
        step = max(1, FRAGMENT_SCORES // max(len(self.model.classes_), self.cut.length))
        for start in range(0, len(source), step):
            owners = source[start : start + step]
            fragments = self.cut.rows(rows, owners, offset[start : start + step])
            clear = 2 * np.count_nonzero(fragments > 3, axis=1) <= self.cut.length
            combiner.add(self._log_proba(Sequences.of(fragments[clear])), owners[clear])
        scores = combiner.log_proba().astype(np.float32)
        if (short := rows.lengths < self.cut.length).any():
            scores[short] = self._log_proba(rows.take(short))
        return scores

    def _log_proba(self, rows: Sequences) -> np.ndarray:
        scores = next(self.model.score_cells([self.model], rows)).log_proba
        return np.maximum(scores, LOWEST).astype(np.float32, order="C", copy=False)


def subset(whole: Training, which: np.ndarray, rows: Sequences) -> Training:
    """`rows`, with the labels and groups of the sequences `which`, and only the classes that they hold."""
    present, labels = np.unique(whole.labels[which], return_inverse=True)
    if len(present) < 2:
        raise DataError("Training needs at least two classes.")
    return Training(rows, labels, whole.classes[present], whole.groups[which])
