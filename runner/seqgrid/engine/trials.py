"""Settings made concrete: a split for each repeat, with its counts and its keys."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seqgrid.data.partition import SIDES, Partition
from seqgrid.data.splits import (
    FIT,
    TEST,
    VALIDATION,
    Items,
    hold_out_each,
    hold_out_folds,
    hold_out_share,
    hold_out_total,
)
from seqgrid.engine.corpus import Corpus
from seqgrid.engine.spec import Experiment
from seqgrid.errors import DataError
from seqgrid.models.protocol import Arrays
from seqgrid.store.keys import derive_seed, digest
from seqgrid.store.manifest import Setting, Trial

SCORING_VERSION = 1  # raise it when what a result holds, or means, changes


@dataclass(frozen=True, eq=False)
class PlannedTrial:
    trial: Trial
    split: Arrays  # what is stored of the split
    class_rows: dict[str, np.ndarray]  # for `fit` and `train`, the rows of each class that has any


def partitions(experiment: Experiment, corpus: Corpus, setting: Setting) -> Iterator[Partition]:
    """A split for each repeat and fold. Sequences fall on the same sides at every fragment length."""
    by = experiment.split.by[0] if setting.split == "given" else setting.split
    groups, labels = corpus.groups(by), corpus.dataset.class_index
    source = _row_sources(corpus, setting)
    if by == "fragment":
        items = Items(labels[source], np.arange(len(source)), np.ones(len(source), np.int64))
    else:
        items = Items(labels, groups, np.ones(len(labels), np.int64))
    # A share is of sequences, but a count is of rows.
    as_rows = (
        items
        if by == "fragment"
        else Items(labels, groups, np.bincount(source, minlength=len(labels)).clip(1))
    )
    validation = experiment.evaluate.validation
    for repeat in range(experiment.split.repeats):
        seed = derive_seed(experiment.seed, by, setting.train, repeat)
        if setting.split == "given":
            tests = [(source if by == "fragment" else np.arange(len(labels))) >= corpus.own]
        elif experiment.split.folds:
            tests = hold_out_folds(items, experiment.split.folds, seed)
        elif isinstance(setting.train, int):
            if setting.train >= len(source):
                raise DataError(
                    f"train = {setting.train} leaves no test rows: {_name(setting)} has {len(source):,}."
                )
            tests = [hold_out_total(as_rows, int(as_rows.weights.sum()) - setting.train, seed)]
        else:
            tests = [hold_out_share(items, 1 - setting.train, seed)]
        for test in tests:
            side = np.where(test, TEST, FIT).astype(np.int8)
            if experiment.evaluate.select == "validation":
                if isinstance(validation, int):
                    held = hold_out_each(as_rows.take(~test), validation, seed + 1)
                else:
                    held = hold_out_share(items.take(~test), validation, seed + 1)
                side[np.flatnonzero(~test)[held]] = VALIDATION
            yield Partition(side, groups, source, by == "fragment", len(labels) - corpus.own)


def plan_trials(experiment: Experiment, corpus: Corpus, setting: Setting) -> Iterator[PlannedTrial]:
    labels = corpus.dataset.class_index
    cut = setting.cut
    for repeat, partition in enumerate(partitions(experiment, corpus, setting)):
        counts = count_sides(partition)
        class_rows = {
            name: np.bincount(labels[partition.source[partition.rows(name)]]) for name in ("fit", "train")
        }
        class_rows = {name: rows[rows > 0] for name, rows in class_rows.items()}
        _check_sides(experiment, setting, counts, len(class_rows["fit"]))
        seed = derive_seed(experiment.seed, "model", repeat)
        common = digest(
            SCORING_VERSION,
            corpus.key,
            cut and (cut.length, cut.step),
            partition.groups,
            partition.given,
            seed,
        )
        leaks = {name: partition.share_related(groups) for name, groups in corpus.relatives.items()}
        trial = Trial(
            setting=setting,
            repeat=repeat,
            seed=seed,
            split_key=digest(partition.side, partition.groups, partition.by_fragment, partition.given),
            stage_keys={
                "validation": digest(common, partition.by_fragment, partition.side),
                "test": digest(common, partition.by_fragment, partition.side == TEST),
            },
            counts=counts,
            leaks=leaks | {"overlapping": partition.share_overlapping(cut) if cut else 0.0},
            untested=np.setdiff1d(labels, labels[partition.sequences("test")]).tolist()
            if counts["test_sequences"]
            else [],
        )
        split = {
            "side": partition.side,
            "groups": partition.groups,
            "by_fragment": np.array(partition.by_fragment),
            "given": np.array(partition.given),
        }
        yield PlannedTrial(trial, split, class_rows)


def count_sides(partition: Partition) -> dict[str, int]:
    counts = {"rows": len(partition.source)}
    for name in SIDES:
        counts[f"{name}_rows"] = len(partition.rows(name))
        counts[f"{name}_sequences"] = len(partition.sequences(name))
    sequences = len(partition.groups)
    counts["too_short"] = sequences - int(np.count_nonzero(np.bincount(partition.source)))
    for name in ("train", "test"):
        on_this_side = counts[f"{name}_sequences"]
        dealt = partition.by_fragment and on_this_side and not partition.given
        counts[f"left_out_of_{name}"] = sequences - on_this_side if dealt else 0
    return counts


def _row_sources(corpus: Corpus, setting: Setting) -> np.ndarray:
    lengths = corpus.dataset.sequences.lengths
    if not setting.cut:
        return np.arange(len(lengths))
    longest = lengths[: corpus.own].max()
    if setting.cut.length > longest:
        raise DataError(
            f"No sequence gives a fragment of length {setting.length}: the longest has {longest} letters."
        )
    return np.repeat(np.arange(len(lengths), dtype=np.int32), setting.cut.counts(lengths))


def _check_sides(
    experiment: Experiment, setting: Setting, counts: dict[str, int], fitted_classes: int
) -> None:
    needed = ["test"] if setting.train != 1 or setting.split == "given" else []
    needed += ["validation"] if experiment.evaluate.select == "validation" else []
    for name in needed:
        if not counts[f"{name}_rows"]:
            raise DataError(
                f"The split {_name(setting)} leaves no {name} rows. {_why(experiment, counts, name)}"
            )
    if fitted_classes < 2:
        raise DataError(f"The split {_name(setting)} leaves training rows of one class at most.")


def _why(experiment: Experiment, counts: dict[str, int], side: str) -> str:
    if counts[f"{side}_sequences"]:
        return "No sequence on that side is so long. Choose a shorter length."
    if experiment.split.folds and side == "test":
        return f"There are fewer sequences or groups to test than the {experiment.split.folds} folds."
    return (
        "Each class keeps one sequence, or one group of related ones, for training, so more are needed."
        " `seqgrid inspect` shows the class sizes."
    )


def _name(setting: Setting) -> str:
    return f"by {setting.split}" + (f" at length {setting.length}" if setting.length else "")
