import numpy as np
import pytest
from sklearn.base import clone

from seqgrid.data import alphabet
from seqgrid.data.sequences import Sequences
from seqgrid.errors import SeqgridError
from seqgrid.models import family
from seqgrid.models.protocol import Training
from seqgrid.models.splice import SpliceHierarchy
from seqgrid.models.splice.cascade import Verdict, greedy_order, phases
from seqgrid.models.splice.rules import RULES

KINDS = ["splice-hierarchy", "subspace", "rank-svm", "pca-svm", "edit-nn", "site-boost"]


def scores_of(model, windows):
    return next(model.score_cells([model], Sequences.of(windows)))


def rules_of(model):
    return {rule.name for rule, used in zip(RULES, model.rules_, strict=True) if used}


def test_the_first_stage_to_answer_decides_and_the_most_precise_goes_first():
    labels = np.zeros(8, int)
    rash = Verdict(np.eye(2)[[0, 0, 0, 1, 1, 1, 0, 0]], np.arange(8) < 7)
    careful = Verdict(np.eye(2)[labels], np.arange(8) % 2 == 0)
    assert greedy_order([rash, careful], labels) == [1, 0]
    assert phases([careful, rash]).tolist() == [0, 1, 0, 1, 0, 1, 0, 2]


def test_each_phase_answers_with_its_own_classifier(splice):
    windows, labels, unseen, truth = splice
    model = SpliceHierarchy().fit(windows, labels)
    phase, calls = scores_of(model, unseen).phase, model.predict(unseen)
    texts = Sequences.of(unseen).strings()
    barred = {
        "EI": np.array([text[30:32] not in ("GT", "GC") for text in texts]),
        "IE": np.array([text[28:30] != "AG" for text in texts]),
    }
    assert not any((calls[rows] == label).any() for label, rows in barred.items())
    for number, stage in enumerate(model.stages_.values(), 1):
        own = stage.predict(unseen)
        overruled = (own == "EI") & barred["EI"] | (own == "IE") & barred["IE"]
        assert (calls == own)[(phase == number) & ~overruled].all()
        assert (phase == number).mean() > 0.1
    assert set(calls[phase == 2]) == {"N"}
    assert (calls != truth)[phase < 4].mean() < 0.025 < (calls != truth)[phase == 4].mean()


def test_the_stop_rule_applies_only_as_printed(splice):
    windows, labels, unseen, _ = splice
    printed, checked = (SpliceHierarchy(rules=rules).fit(windows, labels) for rules in ("printed", "checked"))
    assert rules_of(printed) == {"codon", "pyrimidine", "C-rich", "C-poor", "stop"}
    assert "stop" not in rules_of(checked)
    stops = unseen.copy()
    stops[:, 30:33] = alphabet.encode("TAA")
    assert (printed.predict(stops) == "IE").sum() > (checked.predict(stops) == "IE").sum() + 100


def test_a_bar_that_training_contradicts_is_left_out(splice):
    windows, labels, *_ = splice
    windows = windows.copy()
    windows[np.flatnonzero(labels == "EI")[::8], 30] = alphabet.LETTERS.index("A")
    assert rules_of(SpliceHierarchy().fit(windows, labels)) & {"no GT", "no AG"} == {"no AG"}


def test_patterns_count_what_the_paper_says():
    windows = np.random.default_rng(0).integers(0, 4, (3000, 24), np.uint8)
    codons = ["TGG", "GGG", "GGA", "TTA", "CAG", "AGG", "GGT"]
    by_text = {
        "codon": lambda text: text[15:18] in codons or text[16:19] in codons,
        "GT": lambda text: text[18:20] == "GT",
        "AG": lambda text: text[16:18] == "AG",
        "pyrimidine": lambda text: text[2:14].count("C") + text[2:14].count("T") > 6,
        "C-rich": lambda text: text[2:14].count("C") >= 5,
        "C-poor": lambda text: text[2:14].count("C") < 3,
        "stop": lambda text: text[18:21] in ("TAA", "TAG"),
        "no GT": lambda text: text[18:20] not in ("GT", "GC"),
        "no AG": lambda text: text[16:18] != "AG",
    }
    texts = Sequences.of(windows).strings()
    for rule in RULES:
        assert rule.pattern.matches(windows, 18).tolist() == list(map(by_text[rule.name], texts))


def test_cells_share_stages_and_score_as_they_would_alone(splice):
    windows, labels, unseen, _ = splice
    cells = [SpliceHierarchy(t1=0.1), SpliceHierarchy(t2=0.5, axes=1, order="greedy")]
    SpliceHierarchy.fit_cells(cells, Training.of(windows[:600], labels[:600]))
    assert cells[0].stages_["pairs"] is cells[1].stages_["pairs"]
    for cell, scores in zip(cells, SpliceHierarchy.score_cells(cells, Sequences.of(unseen)), strict=True):
        alone = scores_of(clone(cell).fit(windows[:600], labels[:600]), unseen)
        assert (scores.log_proba == alone.log_proba).all() and (scores.phase == alone.phase).all()


@pytest.mark.parametrize("classes", [["EI", "IE", "N"], ["IE", "N"]])
@pytest.mark.parametrize(
    "model", [*(family(kind)() for kind in KINDS), SpliceHierarchy(last="site-boost")], ids=repr
)
def test_plain_arrays_give_the_model_back(splice, model, classes):
    windows, labels, unseen, _ = splice
    kept = np.flatnonzero(np.isin(labels, classes))[:400]
    arrays = model.fit(windows[kept], labels[kept]).to_arrays()
    assert all(array.dtype != object for array in arrays.values())
    assert (
        clone(model).load_arrays(arrays).predict_log_proba(unseen) == model.predict_log_proba(unseen)
    ).all()


@pytest.mark.parametrize("left_out", ["EI", "IE", "N"])
def test_two_classes_with_other_names_and_another_junction(splice, left_out):
    windows, labels, unseen, truth = splice
    names = {"EI": "z", "IE": "y", "N": "x"}
    kept, tested = labels != left_out, truth != left_out
    model = SpliceHierarchy().fit(windows[kept, 8:], [names[label] for label in labels[kept]])
    roles = [model.classes_[label] if label >= 0 else None for label in model.roles_]
    assert roles == [None if label == left_out else name for label, name in names.items()]
    assert model.junction_ == 22
    assert model.score(unseen[tested, 8:], [names[label] for label in truth[tested]]) > 0.95


def test_rules_that_do_not_fit_around_an_inferred_junction_are_left_out(splice):
    windows, labels, *_ = splice
    rules = rules_of(SpliceHierarchy().fit(windows[:300, 27:], labels[:300]))
    assert rules - {"no GT", "no AG"} == {"codon", "GT", "AG"}


@pytest.mark.parametrize(
    ("parameters", "letters", "message"),
    [
        ({}, slice(25, 35), "10 letters are too short for the rules"),
        ({"junction": 59}, slice(None), "too short for the rules"),
        ({"rules": "printed"}, slice(25, None), "after letter 5, are too short"),
        ({"junction": 70, "rules": "none"}, slice(None), "too short for junction = 70"),
        ({"donor": "ei"}, slice(None), "Did you mean 'EI'"),
        ({"donor": "EI", "neither": "EI"}, slice(None), "different labels"),
        ({"donor": "EI"}, slice(35, None), "Set junction"),
        ({"rules": "printed"}, slice(35, None), "need a donor or acceptor"),
    ],
)
def test_what_cannot_work_is_explained(splice, parameters, letters, message):
    windows, labels, *_ = splice
    with pytest.raises(SeqgridError, match=message):
        SpliceHierarchy(**parameters).fit(windows[:300, letters], labels[:300])


@pytest.mark.parametrize("kind", KINDS)
def test_any_windows_give_probabilities(kind):
    """Narrow, constant and wholly ambiguous windows, and classes of one row."""
    random = np.random.default_rng(0)
    for width, letters, sizes in [
        (1, 4, [9, 9]),
        (5, 1, [4, 2]),
        (23, 15, [1, 1]),
        (33, 4, [30, 1, 8, 2, 7]),
    ]:
        labels = np.repeat(np.arange(len(sizes)), sizes)
        windows = random.integers(0, letters, (len(labels), width), np.uint8)
        model = family(kind)(**{"rules": "none"} if kind == "splice-hierarchy" and width < 19 else {})
        model.fit(windows, labels)
        proba = np.exp(model.predict_log_proba(np.vstack([windows, np.full_like(windows[:1], 4)])))
        assert np.allclose(proba.sum(axis=1), 1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_motif_that_is_no_splice_site_is_learned(kind):
    random = np.random.default_rng(0)
    windows, labels = random.integers(0, 4, (600, 90), np.uint8), np.array(["+", "-"] * 300)
    windows[::2, 12:20] = np.where(
        random.random((300, 8)) < 0.9, alphabet.encode("TATAATCC"), windows[::2, :8]
    )
    assert family(kind)().fit(windows[:400], labels[:400]).score(windows[400:], labels[400:]) > 0.85
