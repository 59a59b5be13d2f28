"""Exported models, from Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqgrid
from seqgrid.apply.export import build
from seqgrid.data.dataset import Dataset
from seqgrid.data.fragments import Cut
from seqgrid.data.load import read_dataset
from seqgrid.data.sequences import Sequences
from seqgrid.data.source import Source
from seqgrid.errors import DataError, UsageError
from seqgrid.models import KINDS, KmerBayes, Markov, family

READ_KINDS = {
    "prior": ({}, None),
    "markov": ({}, Cut(50, 50)),
    "kmer-bayes": ({"k": 6}, None),
    "composition-svm": ({}, None),
    "rbf-svm": ({}, Cut(40, 200)),
    "sklearn": ({"estimator": "sklearn.naive_bayes.BernoulliNB"}, Cut(30, 30)),
}


def turned(texts):
    return Sequences.of(texts).reverse_complement().strings()


def dataset_of(texts, labels):
    return Dataset([str(place) for place in range(len(texts))], Sequences.of(texts), list(labels))


def reopened(classifier, folder):
    classifier.save(folder / "saved.model")
    return seqgrid.load_model(folder / "saved.model")


@pytest.fixture(scope="module")
def markov(sample):
    return build(Markov(), sample.training)


@pytest.mark.parametrize("kind", READ_KINDS)
def test_a_model_of_reads_survives_its_file_and_takes_either_strand(kind, sample, part_of, tmp_path):
    params, cut = READ_KINDS[kind]
    built = build(family(kind)(**params), part_of(sample.training, np.s_[::3]), cut=cut)
    model = reopened(built, tmp_path)
    reads = [*sample.genes[::9], sample.genes[0][:75] + "N" + sample.genes[0][75:150], "", "N" * 90]
    calls = model.predict(reads, keep_foreign=True)
    pd.testing.assert_frame_equal(calls, built.predict(reads, keep_foreign=True))
    pd.testing.assert_frame_equal(calls, model.predict(turned(reads), keep_foreign=True), atol=2e-4)
    alone = pd.concat([model.predict([read], keep_foreign=True) for read in reads[:5]], ignore_index=True)
    pd.testing.assert_frame_equal(calls[:5], alone, check_dtype=False)
    assert calls.reason.tolist()[-3:] == ["", "short", "ambiguous"]
    commonest = pd.Series(sample.labels[::9]).value_counts(normalize=True).max()
    assert kind == "prior" or np.mean(calls.label[:-3] == sample.labels[::9]) > commonest


def test_a_model_of_short_fragments_sees_a_read_as_fragments(sample, part_of):
    model = build(
        family("composition-svm")(landmarks=50), part_of(sample.training, np.s_[::8]), cut=Cut(12, 60)
    )
    gene = sample.genes[0]
    other_letters = "".join("A" if 12 <= place % 60 < 48 else base for place, base in enumerate(gene[:120]))
    scores, _ = model.scorer.score(Sequences.of([gene[:120], other_letters]))
    np.testing.assert_allclose(scores[0], scores[1], atol=1e-5)


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - READ_KINDS.keys()))
def test_a_model_of_windows_survives_its_file(kind, part_of, tmp_path):
    splice = read_dataset(Source(path="builtin:splice", label="label"), Path())
    built = build(family(kind)(), part_of(splice, np.s_[::10]))
    held = part_of(splice, np.s_[1::20])
    reads = [*held.sequences.strings(), "ACGT" * 14, "ACGT" * 16]
    calls = reopened(built, tmp_path).predict(reads)
    pd.testing.assert_frame_equal(calls, built.predict(reads))
    assert np.mean(calls.label[:-2] == held.labels) > 0.6
    assert calls.reason.tolist()[-2:] == ["short", "long"]


@pytest.mark.parametrize("length", [50, 150, 400])
def test_confidence_means_what_it_says(markov, sample, length):
    reads, labels = sample.reads(length)
    calls = markov.predict(reads).assign(truth=labels).query("reason == ''")
    right = calls.label == calls.truth
    assert (calls.confidence >= 0.9).sum() > 100 and right[calls.confidence >= 0.9].mean() >= 0.9
    assert calls.confidence.mean() == pytest.approx(right.mean(), abs=0.04)
    chances = calls[["confidence", "confidence2", "confidence3"]].to_numpy()
    assert (np.diff(chances) <= 0).all() and (chances.sum(axis=1) <= 1.0002).all()


@pytest.mark.parametrize("gc", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("length", [150, 3000])
def test_random_reads_are_unclassified(markov, random_reads, gc, length):
    reads = random_reads(60_000 // length, length, gc)
    assert (markov.predict(reads).label == "unclassified").mean() >= 0.9
    assert "unclassified" not in set(markov.predict(reads, keep_foreign=True).label)


def test_most_real_reads_are_classified(markov, sample):
    assert (markov.predict(sample.reads(150)[0]).label != "unclassified").mean() > 0.75


def test_simple_repeats_are_unclassified(markov):
    repeats = [(unit * 150)[:150] for unit in ("G", "A", "CA", "AAG", "ACGT", "TTAGGG")]
    assert set(markov.predict([*repeats, "G" * 70 + "T" + "G" * 79]).reason) == {"foreign"}


def test_repeats_are_called_where_the_classes_are_repeats():
    texts = [unit * count for unit in ("CAG", "AT") for count in range(40, 60)]
    model = build(Markov(), dataset_of(texts, ["cag"] * 20 + ["at"] * 20))
    assert model.predict(["CAG" * 50, "TA" * 70]).label.tolist() == ["cag", "at"]


def test_reads_that_match_a_genome_are_called_however_plain_it_looks(random_reads):
    genomes = random_reads(3, 400_000)
    model = build(KmerBayes(k=11), dataset_of(genomes, "abc"))
    reads = [genome[at : at + 150] for genome in genomes for at in range(0, 20_000, 1000)]
    assert model.predict(reads).label.tolist() == np.repeat(list("abc"), 20).tolist()
    assert (model.predict(random_reads(400, 150)).label == "unclassified").mean() >= 0.9


def test_a_higher_bar_only_turns_calls_into_unclassified(markov, sample):
    reads = sample.reads(150)[0]
    plain, strict = markov.predict(reads), markov.predict(reads, min_confidence=0.9)
    kept = plain.confidence >= 0.9
    pd.testing.assert_frame_equal(plain[kept], strict[kept])
    assert set(strict.label[~kept]) == {"unclassified"} and set(strict.reason[~kept]) == {"unsure", "foreign"}


def test_a_class_named_unclassified_stays_distinct(sample):
    labels = ["Unclassified" if label.startswith("E") else "other" for label in sample.training.labels]
    model = build(Markov(order=2), dataset_of(sample.training.sequences, labels))
    assert model.predict(["ACG"]).label[0] == "(unclassified)"


def test_no_reads_give_an_empty_table(markov):
    assert markov.predict([], top=9).columns[-3:].tolist() == ["label4", "confidence4", "reason"]


def test_bad_arguments_are_explained(markov):
    with pytest.raises(DataError, match="not one string"):
        markov.predict("ACGT")
    with pytest.raises(UsageError, match="from 0 to 1"):
        markov.predict(["ACGT"], min_confidence=90)
    with pytest.raises(DataError, match="too few sequences"):
        build(Markov(), dataset_of(["ACGT" * 20, "GGCC" * 20], "ab"))
