"""Refit a run's chosen cell on all its data, calibrate it, and save it."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from seqgrid.apply.classifier import Classifier
from seqgrid.apply.confidence import Confidence
from seqgrid.apply.foreign import ForeignTest
from seqgrid.apply.held_out import SLOW, HeldOut, hold_out, in_pieces
from seqgrid.apply.scorer import Scorer
from seqgrid.apply.sites import describe_sites
from seqgrid.data.dataset import Dataset
from seqgrid.data.fragments import Cut
from seqgrid.errors import UsageError
from seqgrid.models.combine import Rule
from seqgrid.models.protocol import Model, Shape, Training
from seqgrid.results.text import duration
from seqgrid.store.model_file import is_model_file

log = logging.getLogger(__name__)

SHORTEST = 20  # bases, for a model of whole sequences
SHORTEST_UNCUT = 50  # for a model of longer fragments that can score less than one
SURE = 0.9
USUAL_READ = 150


def export(run_folder: str | Path, out: str | Path, model: str | None = None) -> Classifier:
    """Save the run's best cell, or the best of the models with the name or kind `model`, as `out`."""
    from seqgrid.engine.winner import winner

    out = Path(out)
    if not out.parent.is_dir():
        raise UsageError(f"There is no folder {out.parent}.")
    if out.exists() and not (out.is_file() and (not out.stat().st_size or is_model_file(out))):
        raise UsageError(f"{out} exists and is not a model file, so it is left alone. Choose another name.")
    best = winner(run_folder, model)
    if missing := best.provenance["missing_fits"]:
        log.warning("The run lacks %d of its fits, so this is only the best cell so far.", missing)
    log.info("Fitting %s on %s sequences, and calibrating it.", best.name, f"{len(best.dataset):,}")
    classifier = build(best.model, best.dataset, best.groups, best.cut, best.combine, best.provenance)
    classifier.save(out)
    return classifier


def build(
    model: Model,
    dataset: Dataset,
    groups: np.ndarray | None = None,
    cut: Cut | None = None,
    combine: Rule = "sum",
    provenance: dict[str, Any] | None = None,
) -> Classifier:
    """Fit a copy of `model` on `dataset`, with confidence calibrated on held-out `groups`."""
    whole = Training.of(dataset.sequences, dataset.labels, groups)
    seconds = _seconds_to_fit(model, cut, whole)
    if seconds > SLOW:
        log.info("A fit on all the data takes about %s, and calibration needs more.", duration(seconds))
    scorer = Scorer.fit(model, cut, combine, whole)
    if lost := len(whole.classes) - len(scorer.model.classes_):
        log.warning("%d classes have no sequence as long as a fragment, and will never be called.", lost)
    shortest = _shortest(scorer, whole)
    pieces, lone = (whole, 0) if scorer.window else in_pieces(whole)
    if lone:
        log.warning(
            "%d classes are one group each, so confidence was calibrated on other parts of the same group. "
            "It may be too high for other strains.",
            lone,
        )
    held = hold_out(scorer, pieces, shortest, seconds)
    foreign, kept = None, np.ones(len(held.right), bool)
    if not scorer.window:
        foreign = ForeignTest.fit(scorer.familiarity, held.familiarity, held.content)
        kept = ~foreign.rejects(held.familiarity, held.content)
    fitted = kept if kept.any() else ~kept
    sequences = len(np.unique(held.source[fitted]))
    confidence = Confidence.fit(held.gaps[fitted], held.right[fitted], held.lengths[fitted], sequences)
    about = (provenance or {}) | {"calibration": _summary(held, kept, confidence)}
    sites = None if cut else describe_sites(scorer.model, dataset)
    return Classifier(scorer, confidence, foreign, shortest, sites, about)


def _seconds_to_fit(model: Model, cut: Cut | None, whole: Training) -> float:
    lengths = whole.rows.lengths
    class_rows = np.bincount(whole.labels, cut.counts(lengths) if cut else None).astype(np.int64)
    shape = Shape(class_rows[class_rows > 0], cut.length if cut else lengths.mean(), 0, whole.memory)
    return sum(batch.seconds for batch in model.plan([model], shape))


def _shortest(scorer: Scorer, whole: Training) -> int:
    if scorer.cut:
        any_length = scorer.model.both_strands and not scorer.model.width_
        return min(scorer.cut.length, SHORTEST_UNCUT) if any_length else scorer.cut.length
    return scorer.window or int(np.clip(np.median(whole.rows.lengths), 1, SHORTEST))


def _summary(held: HeldOut, kept: np.ndarray, confidence: Confidence) -> dict[str, int]:
    """How the held-out reads of a usual length fared."""
    lengths, reads = np.unique(held.lengths, return_counts=True)
    common = lengths[10 * reads >= reads.max()]
    length = int(common[np.abs(common - USUAL_READ).argmin()])
    usual = held.lengths == length
    gaps = held.gaps[usual]
    chances = confidence.of(-gaps, gaps.argmin(axis=1)[:, None], held.lengths[usual])[:, 0]
    called, right = kept[usual], held.right[usual]
    sure = called & (chances >= SURE)
    masks = {"called": called, "right": called & right, "sure": sure, "sure_and_right": sure & right}
    counts = {"length": length, "reads": len(gaps)} | {name: int(mask.sum()) for name, mask in masks.items()}
    log.info(
        "Of %(reads)d held-out reads of %(length)d bases, %(called)d got a call and %(right)d the right one. "
        "Of %(sure)d calls at a confidence of 0.9 or more, %(sure_and_right)d were right.",
        counts,
    )
    if 2 * counts["called"] < counts["reads"]:
        log.warning(
            "Most of them look like random DNA to this model. `predict --keep-foreign` calls them anyway."
        )
    return counts
