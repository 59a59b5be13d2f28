"""Ranks, rules and measures against plain loops and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from seqgrid.data.sequences import Sequences
from seqgrid.models import Prior
from seqgrid.models.protocol import Scores
from seqgrid.results import measures, scoring
from seqgrid.results.intervals import Hits, accuracy_interval, difference_interval


class Lookup(Prior):
    """Scores a one-letter row by its letter, which makes ties common."""

    def _score(self, rows):
        return Scores(self.table[rows.codes])


@pytest.mark.parametrize("seed", range(12))
def test_ranks_agree_with_sorting_each_sequence(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(scoring, "BLOCK_ROWS", int(random.integers(1, 40)))
    sizes = random.integers(1, 4, 5)
    model = Lookup().fit(["A"] * sizes.sum(), np.repeat(list("vwxyz"), sizes))
    model.table = np.log(random.dirichlet(np.ones(5), 4))
    model.table[0] = np.log(0.2)
    source, labels = np.sort(random.integers(30, size=100)), random.integers(5, size=30)
    letters = random.integers(4, size=100)
    subset = scoring.Subset(Sequences.of(letters[:, None]), source, np.arange(30), labels, np.arange(30))
    (tallies,) = scoring.score([model], np.arange(5), subset)

    def ranked(scores):
        return sorted(range(5), key=lambda place: (-round(scores[place], 9), -sizes[place], place))

    expected = [
        ranked(model.table[letter]).index(labels[s]) for letter, s in zip(letters, source, strict=True)
    ]
    assert tallies["rows"].arrays["rank"].tolist() == expected
    rules = {
        "sum": lambda rows: rows.sum(0) - (len(rows) - 1) * np.log(sizes / sizes.sum()),
        "mean": lambda rows: np.exp(rows).mean(0),
        "vote": lambda rows: np.bincount([ranked(row)[0] for row in rows], minlength=5),
    }
    for name, rule in rules.items():
        for sequence, rank in enumerate(tallies[name].arrays["rank"]):
            rows = model.table[letters[source == sequence]]
            assert rank == (ranked(rule(rows)).index(labels[sequence]) if len(rows) else scoring.MISS)


def random_calls(classes, seed):
    random = np.random.default_rng(seed)
    labels = random.choice(classes, 400, p=np.arange(classes, 0, -1) / sum(range(classes + 1)))
    scores = random.normal(size=(400, classes)) + np.eye(classes)[labels]
    order = np.argsort(-scores, axis=1)
    phase = random.integers(1, 3, 400)
    return measures.Calls(labels, order[:, 0], order, np.take_along_axis(scores, order, 1), phase), scores


@pytest.mark.parametrize("classes", [2, 4])
def test_measures_agree_with_scikit_learn(classes):
    one, scores = random_calls(classes, seed=classes)
    names = list(range(classes))
    (summary,) = measures.summary_rows([one], names)
    assert summary["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(one.labels, one.calls)
    )
    assert summary["macro_f1"] == pytest.approx(metrics.f1_score(one.labels, one.calls, average="macro"))
    if classes == 2:
        margin = scores[:, 1] - scores[:, 0]
        assert summary["auroc"] == pytest.approx(metrics.roc_auc_score(one.labels, margin))
        assert summary["auprc"] == pytest.approx(metrics.average_precision_score(one.labels, margin))
    matrix = metrics.confusion_matrix(one.labels, one.calls)
    assert all(
        row["rows"] == matrix[row["class"], row["called"]] for row in measures.confusion_rows([one], names)
    )
    rows = list(measures.class_rows([one], names))
    assert sum(row["error_of_all_rows"] for row in rows) == pytest.approx(summary["error"])
    for place, row in enumerate(rows):
        assert row["correlation"] == pytest.approx(
            metrics.matthews_corrcoef(one.labels == place, one.calls == place)
        )


def test_phases_add_up_and_rejection_keeps_the_surest_rows():
    one, scores = random_calls(3, seed=0)
    first, last = measures.phase_rows([one], list("abc"))
    assert first["coverage"] + last["coverage"] == last["cumulative_coverage"] == 1
    assert sum(row["coverage"] * row["error"] for row in (first, last)) == pytest.approx(one.error())
    gaps = np.diff(np.sort(scores)[:, -2:]).ravel()
    (half,) = [row for row in measures.rejection_rows([one], list("abc")) if row["rejected"] == 0.5]
    assert half["error"] == np.mean((one.labels != one.calls)[gaps > np.median(gaps)])


def test_intervals_cover_the_truth_although_fragments_of_a_sequence_agree():
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(300):
        hits = random.binomial(50, random.beta(0.6, 0.4, 150))
        low, high = accuracy_interval(Hits(np.arange(150), hits, np.full(150, 50)))
        covered += low < 0.6 < high
    assert 0.91 < covered / 300 < 0.98


@pytest.mark.parametrize("groups", [2, 3, 5, 12])
def test_a_few_genomes_get_intervals_as_wide_as_their_doubt(groups):
    random = np.random.default_rng(groups)
    covered = false_wins = 0
    for _ in range(400):
        one, other = (
            Hits(np.arange(groups), random.binomial(200, random.beta(14, 6, groups)), np.full(groups, 200))
            for _ in range(2)
        )
        low, high = accuracy_interval(one)
        covered += low < 0.7 < high
        low, high = difference_interval(one, other)
        false_wins += not low <= 0 <= high
    assert covered / 400 > 0.91 and false_wins / 400 < 0.09


def test_sequences_with_no_fragment_do_not_narrow_an_interval():
    tries = (np.arange(30) < 4).astype(int)
    exact = binomtest(4, 4).proportion_ci()
    assert accuracy_interval(Hits(np.arange(30), tries, tries)) == pytest.approx(tuple(exact), abs=1e-5)


def test_repeats_on_the_same_sequences_do_not_narrow_an_interval():
    once = Hits(np.arange(100), np.arange(100) % 2, np.ones(100))
    again = Hits(*(np.tile(column, 5) for column in vars(once).values()))
    assert accuracy_interval(again) == pytest.approx(accuracy_interval(once))


def test_a_paired_comparison_sees_a_small_steady_lead():
    groups = np.arange(400)
    better, worse = (Hits(groups, groups < right, np.ones(400)) for right in (212, 200))
    assert accuracy_interval(better)[0] < 0.5
    assert 0 < difference_interval(better, worse)[0] < 0.03
