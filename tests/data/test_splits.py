import random

import numpy as np
import pytest

from seqgrid.data.folds import assign_folds
from seqgrid.data.fragments import Cut
from seqgrid.data.partition import Partition
from seqgrid.data.sequences import Sequences
from seqgrid.data.splits import (
    FIT,
    TEST,
    Items,
    hold_out_each,
    hold_out_folds,
    hold_out_share,
    hold_out_total,
)

SEEDS = pytest.mark.parametrize("seed", range(30))


def singles(rng):
    labels = rng.permutation(np.repeat(np.arange(6), rng.integers(10, 200, 6)))
    return Items(labels, np.arange(len(labels)), np.ones(len(labels), np.int64))


def tangled(rng):
    """Groups of very different sizes, some of mixed labels, and classes of one group."""
    groups = np.repeat(np.arange(80), rng.zipf(2, 80).clip(max=60))
    labels = rng.zipf(1.6, 80).clip(max=20)[groups]
    labels = np.where(rng.random(len(labels)) < 0.05, rng.permutation(labels), labels)
    return Items(np.unique(labels, return_inverse=True)[1], groups, rng.integers(1, 4, len(labels)))


@SEEDS
def test_fragments_reassemble_to_their_source(seed):
    rng = random.Random(seed)
    texts = ["".join(rng.choices("ACGTN", k=rng.randrange(150))) for _ in range(20)]
    cut = Cut.overlapping(rng.randint(1, 60), rng.choice([0, 0.25, 0.5, 0.99]))
    sequences = Sequences.of(texts)
    source, offset = cut.origins(sequences.lengths)
    rebuilt = [""] * len(texts)
    for owner, start, piece in zip(
        source, offset, Sequences.of(cut.rows(sequences, source, offset)).strings(), strict=True
    ):
        assert piece == texts[owner][start : start + cut.length]
        rebuilt[owner] += piece[-cut.step :] if rebuilt[owner] else piece
    for text, whole in zip(texts, rebuilt, strict=True):
        assert text.startswith(whole)
        assert len(text) - len(whole) < (cut.step if whole else cut.length)


def test_the_overlap_is_rounded_down():
    assert [Cut.overlapping(*cut).step for cut in [(50, 0.25), (50, 0.75), (100, 0.29)]] == [38, 13, 71]


@SEEDS
def test_no_split_shares_a_group_or_takes_a_whole_class(seed):
    items = tangled(np.random.default_rng(seed))
    for held in (
        hold_out_share(items, 0.2, seed),
        hold_out_share(items, 0.9, seed),
        hold_out_total(items, 30, seed),
        hold_out_each(items, 3, seed),
        *hold_out_folds(items, 2, seed),
        *hold_out_folds(items, 5, seed),
    ):
        assert held.any()
        assert not set(items.groups[held]) & set(items.groups[~held])
        assert set(items.labels[~held]) == set(items.labels)


@SEEDS
def test_splits_are_stratified_and_seeded(seed):
    items = singles(np.random.default_rng(seed))
    held = hold_out_share(items, 0.2, seed)
    assert held.sum() == round(0.2 * len(held))
    assert np.abs(np.bincount(items.labels[held]) - np.bincount(items.labels) * held.mean()).max() < 1
    assert np.bincount(items.labels[hold_out_each(items, 4, seed)]).tolist() == [4] * 6
    assert (held == hold_out_share(items, 0.2, seed)).all()
    assert (held != hold_out_share(items, 0.2, seed + 1)).any()


@SEEDS
def test_grouped_splits_miss_a_class_share_by_less_than_a_group(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(300), rng.integers(1, 6, 300))
    items = Items(rng.integers(0, 4, 300)[groups], groups, np.ones(len(groups), np.int64))
    held = hold_out_share(items, 0.3, seed)
    assert np.abs(np.bincount(items.labels[held]) - 0.3 * np.bincount(items.labels)).max() < 5
    assert (held == hold_out_share(items, 0.3, seed)).all()
    assert (held != hold_out_share(items, 0.3, seed + 1)).any()


@SEEDS
def test_folds_test_each_item_once_and_spread_each_class(seed):
    items = singles(np.random.default_rng(seed))
    folds = hold_out_folds(items, 5, seed)
    assert (np.sum(folds, axis=0) == 1).all()
    assert np.ptp([np.bincount(items.labels[fold]) for fold in folds], axis=0).max() <= 1
    assert np.array_equal(folds, hold_out_folds(items, 5, seed))
    assert not np.array_equal(folds, hold_out_folds(items, 5, seed + 1))


@SEEDS
def test_inner_folds_keep_groups_whole(seed):
    items = tangled(np.random.default_rng(seed))
    folds = assign_folds(items.labels, items.groups, 4, seed)
    assert len(set(zip(items.groups, folds, strict=True))) == len(set(items.groups))
    assert set(folds) == {0, 1, 2, 3}


@pytest.mark.parametrize("seed", range(8))
def test_the_shares_that_leak_match_a_direct_count(seed):
    rng = np.random.default_rng(seed)
    cut, relatives = Cut(20, int(rng.integers(3, 21))), rng.integers(0, 25, 30)
    source, offset = cut.origins(rng.integers(10, 70, 30))
    side = rng.choice([FIT, TEST], len(source))
    partition = Partition(side, np.arange(30), source, by_fragment=True)
    train, test = np.flatnonzero(side == FIT), np.flatnonzero(side == TEST)
    touched = [any(source[a] == source[b] and abs(offset[a] - offset[b]) < 20 for b in train) for a in test]
    assert partition.share_overlapping(cut) == pytest.approx(np.mean(touched))
    related = [relatives[sequence] in relatives[source[train]] for sequence in set(source[test])]
    assert partition.share_related(relatives) == pytest.approx(np.mean(related))
