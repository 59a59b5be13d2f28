import io

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from seqgrid.data.sequences import Sequences
from seqgrid.errors import DataError, UsageError
from seqgrid.models.protocol import Shape, Training
from seqgrid.models.svm import RbfSvm

GRID = [0.0625, 0.125, 0.25, 0.5, 1, 2, 3, 4]


@pytest.fixture(scope="module")
def data(fragments):
    return *fragments(20, 1200, [0, 3, 7, 12]), fragments(20, 200, test=True)[0]


def test_pieces_and_memory_change_nothing(data):
    X, y, genes, unseen = data
    training = Training.of(X, y, genes)
    whole, pieced = ([RbfSvm(C, gamma) for C in (4, 0.5) for gamma in (0.0625, 2)] for _ in range(2))
    RbfSvm.fit_cells(whole, training)
    small = Training(training.rows, training.labels, training.classes, training.groups, memory=1 << 20)
    RbfSvm.fit_cells(pieced, small, [RbfSvm.fit_piece(pieced, small, piece, 4) for piece in range(4)])
    scores = (RbfSvm.score_cells(cells, Sequences.of(unseen)) for cells in (whole, pieced))
    for one, other in zip(*scores, strict=True):
        assert np.array_equal(one.log_proba, other.log_proba)


def test_a_cell_does_not_depend_on_its_companions(data):
    X, y, genes, unseen = data
    cells = [RbfSvm(C, gamma) for C in [*GRID, 8] for gamma in (0.0625, 0.25, 1)]
    RbfSvm.fit_cells(cells, Training.of(X, y, genes))
    together = list(RbfSvm.score_cells(cells, Sequences.of(unseen)))
    for cell, scores in zip(cells, together, strict=True):
        alone = RbfSvm(cell.C, cell.gamma).fit(X, y, genes)
        assert abs(alone.pair_margins(unseen) - cell.pair_margins(unseen)).max() < 3e-3, cell
        assert abs(alone.predict_proba(unseen) - np.exp(scores.log_proba)).max() < 0.01, cell


def test_a_row_does_not_depend_on_the_others(data):
    X, y, _, unseen = data
    for gamma in 0.0625, 1:
        model = RbfSvm(1, gamma).fit(X, y)
        assert np.array_equal(model.predict_proba(unseen)[70:73], model.predict_proba(unseen[70:73]))


def test_arrays_round_trip(data):
    X, y, _, unseen = data
    model, file = RbfSvm(2).fit(X, y.astype(str)), io.BytesIO()
    np.savez(file, **model.to_arrays())
    file.seek(0)
    loaded = RbfSvm(2).load_arrays(dict(np.load(file)))
    assert np.array_equal(loaded.predict_proba(unseen), model.predict_proba(unseen))
    assert np.array_equal(loaded.predict(unseen), model.predict(unseen))


def test_a_kernel_near_the_identity_memorises_and_otherwise_gives_the_prior(data):
    X, y, genes, unseen = data
    model = RbfSvm(4, 4).fit(X, y, genes)
    assert (model.predict(X) == y).mean() > 0.99
    assert np.allclose(np.median(model.predict_proba(unseen), axis=0), np.exp(model.log_prior_), atol=0.01)


def test_ambiguous_letters_are_read_as_a_base_that_they_stand_for():
    plain, y = ["ACCACATA", "TTCCGGCA", "GGTGGTAC", "GAGTGTCC"], list("xxyy")
    ambiguous = ["ANYRSWKM", "BDHVGGNA", *plain[2:]]
    expected = RbfSvm().fit(plain, y).pair_margins(plain)
    assert np.array_equal(RbfSvm().fit(ambiguous, y).pair_margins(ambiguous), expected)


@pytest.mark.parametrize("gamma", [1e-9, None, 1e9])
@pytest.mark.parametrize("rows", [["A", "G"], ["ACGT"] * 5, ["AAAA", "AAAA", "GGGG"]])
def test_the_smallest_problems_give_probabilities(rows, gamma):
    model = RbfSvm(gamma=gamma).fit(rows, [0] * (len(rows) - 1) + [1])
    proba = np.exp(model.predict_log_proba(rows))
    assert np.allclose(proba.sum(axis=1), 1) and proba[0, 0] >= proba[-1, 0]
    assert model.predict_proba([]).shape == (0, 2)


def test_it_works_in_a_grid_search(data):
    X, y, *_ = data
    search = GridSearchCV(RbfSvm(), {"gamma": [0.03, 4]}, cv=2).fit(X, y)
    assert search.best_params_ == {"gamma": 0.03}


@pytest.mark.parametrize(
    ("model", "rows", "error", "message"),
    [
        (RbfSvm(C=0), ["AC", "GT"], UsageError, "C above 0"),
        (RbfSvm(gamma=float("nan")), ["AC", "GT"], UsageError, "gamma above 0"),
        (RbfSvm(), ["AC", "GTT"], DataError, "letters"),
        (RbfSvm(), ["A" * 7001, "C" * 7001], DataError, "at most 7000"),
        (RbfSvm(), ["AC"] * 201, DataError, "at most 200"),
    ],
)
def test_bad_input_is_refused(model, rows, error, message):
    with pytest.raises(error, match=message):
        model.fit(rows, range(len(rows)))


def test_a_large_setting_is_planned_as_short_tasks():
    cells = [RbfSvm(C, gamma) for C in GRID for gamma in GRID]
    batches = RbfSvm.plan(cells, Shape(np.full(17, 40_000), 50, 680_000, 2 << 30))
    assert sorted(place for batch in batches for place in batch.cells) == list(range(64))
    assert sum(batch.pieces for batch in batches) > 64
    assert all(batch.seconds / (batch.pieces + 1) < 240 and batch.memory < 2 << 30 for batch in batches)
