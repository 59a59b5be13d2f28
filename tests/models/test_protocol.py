"""What every kind of model owes the engine and scikit-learn's users."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_limits

from seqgrid.data.load import read_dataset
from seqgrid.data.sequences import Sequences
from seqgrid.data.source import Source
from seqgrid.models import KINDS, family
from seqgrid.models.protocol import Shape


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    data = read_dataset(Source(path="builtin:splice"), tmp_path_factory.getbasetemp())
    order = np.random.default_rng(0).permutation(len(data))[:700]
    X, y = np.array(data.sequences.take(order).strings()), np.array(data.labels)[order]
    return X[:600], y[:600], X[600:]


@pytest.fixture(scope="module", params=KINDS)
def model(request, windows):
    return family(request.param)().fit(*windows[:2])


def test_probabilities_are_proper_and_give_the_calls(model, windows):
    rows = [*windows[2], "N" * 60, "ACGTRY" * 10]
    proba = model.predict_proba(rows)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    called = np.searchsorted(model.classes_, model.predict(rows))
    assert (proba[np.arange(len(rows)), called] == proba.max(axis=1)).all()


def test_a_rows_scores_do_not_depend_on_the_others(model, windows):
    alone = np.concatenate([model.predict_proba([row]) for row in windows[2][:5]])
    np.testing.assert_allclose(alone, model.predict_proba(windows[2])[:5], atol=1e-4)


def test_a_clone_is_unfitted_and_learns_the_same(model, windows):
    twin = clone(model)
    with pytest.raises(NotFittedError):
        twin.predict(windows[2])
    assert (twin.fit(*windows[:2]).predict_proba(windows[2]) == model.predict_proba(windows[2])).all()


def test_plain_arrays_hold_all_that_was_learned(model, windows):
    arrays = model.to_arrays()
    assert not any(array.dtype.hasobject for array in arrays.values())
    assert (
        clone(model).load_arrays(arrays).predict_proba(windows[2]) == model.predict_proba(windows[2])
    ).all()


def test_it_treats_strands_as_it_says(model, windows):
    flipped = model.predict_proba(Sequences.of(windows[2]).reverse_complement())
    assert np.allclose(flipped, model.predict_proba(windows[2]), atol=1e-4) == model.both_strands


def test_threads_do_not_change_what_is_learned(windows):
    def learned(_):
        return family("pca-svm")().fit(*windows[:2]).predict_proba(windows[2])

    with threadpool_limits(1), ThreadPoolExecutor(4) as pool:
        first = learned(0)
        assert all((other == first).all() for other in pool.map(learned, range(12)))


def test_a_plan_covers_each_cell_once(model):
    batches = model.plan([clone(model)] * 3, Shape(np.array([300, 150, 150]), 60, 100, 1 << 30))
    assert sorted(place for batch in batches for place in batch.cells) == [0, 1, 2]
    assert all(batch.seconds > 0 for batch in batches)
