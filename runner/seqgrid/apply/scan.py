"""Slide a site model along both strands of whole sequences, and write the sites as BED6."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from joblib import cpu_count
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import logit, logsumexp
from threadpoolctl import threadpool_limits

from seqgrid.apply.classifier import load_model
from seqgrid.apply.streaming import in_order, open_output, refuse_overwriting
from seqgrid.apply.stretches import BREAK, Stretch, read_stretches
from seqgrid.data import alphabet
from seqgrid.errors import DataError, UsageError
from seqgrid.models.protocol import Model

log = logging.getLogger(__name__)

_STRETCH_LETTERS = 1 << 17
_BLOCK_LETTERS = 1 << 21  # of the windows that are scored at once
_MOST_AMBIGUOUS = 0.1  # of a window's letters
_COMPLEMENT = np.append(alphabet.COMPLEMENT, np.full(256 - len(alphabet.COMPLEMENT), BREAK, np.uint8))

Tally = Counter[str]


def scan(
    model: Path,
    fasta: Path,
    out: Path | None,
    prior: float,
    min_score: int,
    workers: int | None = None,
    trusted: Sequence[str] = (),
) -> None:
    """The command: BED to `out`, and a summary to the log."""
    refuse_overwriting(out, [model, fasta])
    classifier = load_model(model, trusted)
    scanner = Scanner(classifier.model, classifier.sites, prior, min_score)
    with open_output(out) as stream:
        tally = scanner.write(fasta, stream, workers)
    log.info(
        f"{tally['sites']:,} sites among {tally['scored']:,} candidates in {tally['letters']:,} letters."
    )
    if tally["skipped"]:
        log.warning(
            f"Another {tally['skipped']:,} were not scored: their window of {scanner.width} letters runs "
            "past a sequence's end, or more than a tenth of it is ambiguous."
        )


class Scanner:
    """Finds sites with a fitted `model` and what `describe_sites` said of it.

    `prior` is the share of true sites among the GTs, or the AGs, of the sequences to scan. A site's score
    is 1000 times its probability under that prior.
    """

    def __init__(self, model: Model, sites: dict[str, Any] | None, prior: float, min_score: int) -> None:
        if sites is None:
            raise DataError(
                "This is not a splice-site model. scan needs one trained on whole windows of one length, "
                "with a class of donors or acceptors (GT or AG in one place) and a class of non-sites. "
                "For other models, use `seqgrid predict`."
            )
        if not 0 < prior < 1:
            raise UsageError(f"The prior must lie between 0 and 1, not {prior}.")
        self.model, self.min_score = model, min_score
        self.width, self.sites = sites["width"], sites["sites"]
        self.shared = [(at, alphabet.encode(one)[0]) for at, one in enumerate(sites["shared"]) if one != "."]
        classes = [str(label) for label in model.classes_]
        self.columns = [classes.index(site["label"]) for site in self.sites]
        self.background = [classes.index(label) for label in sites["background"]]
        # Swap the odds that a GT or AG was a site in training for the odds that it is one here.
        decoys = logsumexp(model.log_prior_[self.background]) + np.log([s["decoy_share"] for s in self.sites])
        self.shift = logit(prior) - (model.log_prior_[self.columns] - decoys)
        types = [site["type"] for site in self.sites]
        self.names = [
            type if types.count(type) == 1 else f"{type}_{re.sub(r'[^!-~]+', '_', site['label'])}"[:255]
            for type, site in zip(types, self.sites, strict=True)
        ]

    def write(self, fasta: Path, out: IO[bytes], workers: int | None = None) -> Tally:
        """Write BED lines in the order of the file, then by coordinate.

        Returns counts of `letters`, of the candidates `scored` and `skipped`, and of the `sites` written.
        """
        total: Tally = Counter()
        stretches = read_stretches(fasta, _STRETCH_LETTERS, self.width)
        with threadpool_limits(1):
            for lines, tally in in_order(self._scan, stretches, workers or cpu_count()):
                out.write(lines)
                total += tally
        return total

    def _scan(self, stretch: Stretch) -> tuple[bytes, Tally]:
        codes = stretch.codes
        tally = Counter(letters=int(np.count_nonzero(codes[self.width : -self.width] != BREAK)))
        # A dinucleotide belongs to the stretch that owns its first letter on the plus strand.
        plus = self._scan_strand(codes, self.width, tally)
        minus = self._scan_strand(_COMPLEMENT[codes[::-1]], self.width - 1, tally)
        minus[0] = len(codes) - 2 - minus[0]
        strand = np.repeat([0, 1], [plus.shape[1], minus.shape[1]])
        found = np.vstack([np.hstack([plus, minus]), strand])
        place, site, score, strand = found[:, np.argsort(found[0], kind="stable")]
        record = np.searchsorted(stretch.starts, place, side="right") - 1
        fields = np.column_stack([record, place - stretch.starts[record], site, score, strand]).tolist()
        tally["sites"] = len(fields)
        return "".join(
            f"{stretch.names[record]}\t{start}\t{start + 2}\t{self.names[site]}\t{score}\t{'+-'[strand]}\n"
            for record, start, site, score, strand in fields
        ).encode(), tally

    def _scan_strand(self, codes: np.ndarray, first: int, tally: Tally) -> np.ndarray:
        """(3, calls): the place in `codes`, the site and the score, for own dinucleotides from `first`."""
        weight = np.where(codes == BREAK, self.width, codes >= alphabet.BASES)
        unknown = np.concatenate([[0], np.cumsum(weight)])
        usable = unknown[self.width :] - unknown[: -self.width] <= _MOST_AMBIGUOUS * self.width
        own = codes[first : first + len(codes) - 2 * self.width + 1]
        calls = []
        for index, site in enumerate(self.sites):
            ends = [(own[:-1] == one) & (own[1:] == two) for one, two in map(alphabet.encode, site["ends"])]
            starts = np.flatnonzero(np.any(ends, axis=0)) + first - site["position"]
            tally["skipped"] += int(np.count_nonzero(~usable[starts]))
            starts = starts[usable[starts]]
            for offset, code in self.shared:
                starts = starts[codes[starts + offset] == code]
            tally["scored"] += len(starts)
            scores = self._scores(sliding_window_view(codes, self.width), starts)[:, index]
            found = np.array([starts + site["position"], np.full(len(starts), index), scores])
            calls.append(found[:, scores >= self.min_score])
        return np.hstack(calls)

    def _scores(self, windows: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """(starts, sites) scores from 0 to 1000."""
        scores = np.empty((len(starts), len(self.sites)), np.int64)
        step = max(1, _BLOCK_LETTERS // self.width)
        for at in range(0, len(starts), step):
            log_proba = self.model.predict_log_proba(windows[starts[at : at + step]])
            proba = np.exp(np.maximum(log_proba, -100, dtype=np.float64))
            weights = proba[:, self.columns] * np.exp(self.shift)
            total = weights.sum(axis=1) + proba[:, self.background].sum(axis=1)
            scores[at : at + step] = np.rint(1000 * weights / total[:, None])
        return scores
