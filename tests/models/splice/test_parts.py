from itertools import combinations_with_replacement

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from seqgrid.data import alphabet
from seqgrid.models.held_out import cross_fit
from seqgrid.models.protocol import Training
from seqgrid.models.site_layout import Site, find_junction, find_sites
from seqgrid.models.splice import (
    EditNearestNeighbour,
    KarhunenLoeve,
    MahalanobisRanking,
    OrthonormalEncoder,
    PcaSvm,
    RankSvm,
    Subspace,
)
from seqgrid.models.splice.evidence import fit_sharpness


def test_the_encoding_is_the_papers_table():
    assert (OrthonormalEncoder().transform(list("AGTCDNSR")).toarray() == np.eye(8)).all()
    assert OrthonormalEncoder().transform(["YK"]).indices.tolist() == [5, 13]


def test_the_ranking_is_the_papers_sum_over_pairs(splice):
    windows, labels, *_ = splice
    values = OrthonormalEncoder().transform(windows).toarray().astype(float)
    variance = np.where(values.var(axis=0) > 0, values.var(axis=0), np.inf)
    distances = [
        (values[labels == c].mean(axis=0) - values.mean(axis=0)) ** 2 / variance for c in set(labels)
    ]
    expected = sum(one + other for one, other in combinations_with_replacement(distances, 2))
    assert set(MahalanobisRanking().fit(values, labels).columns_) == set(np.argsort(-expected)[:100])


@pytest.mark.parametrize("columns", [30, 1100])
def test_the_transform_agrees_with_pca(columns):
    random = np.random.default_rng(0)
    values = random.normal(size=(60, 4)) @ random.normal(size=(4, columns)) + 3
    ours, theirs = KarhunenLoeve(3).fit_transform(values), PCA(3, svd_solver="full").fit_transform(values)
    assert np.allclose(abs(ours), abs(theirs), atol=1e-6)


@pytest.mark.parametrize(("model", "ranking"), [(PcaSvm(1), []), (RankSvm(0.1), [MahalanobisRanking()])])
def test_the_svms_agree_with_libsvm(splice, model, ranking):
    windows, labels, unseen, _ = splice
    steps = [OrthonormalEncoder(), *ranking, KarhunenLoeve(), SVC(kernel="linear", C=model.C)]
    expected = make_pipeline(*steps).fit(windows, labels).predict(unseen)
    assert (model.fit(windows, labels).predict(unseen) == expected).mean() > 0.99


def test_the_subspace_measures_the_squared_projection(splice):
    windows, labels, unseen, _ = splice
    model = Subspace(axes=2).fit(windows, labels)
    known, new = (OrthonormalEncoder().transform(x).toarray()[:, model.columns_] for x in (windows, unseen))
    known, new = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (known, new))
    axes = [np.linalg.svd(known[labels == label], full_matrices=False)[2][:2] for label in model.classes_]
    expected = np.column_stack([((new @ basis.T) ** 2).sum(axis=1) for basis in axes])
    assert np.allclose(model.evidence(unseen), expected, atol=1e-4)


def edit_distance(one, other):
    row = list(range(len(other) + 1))
    for letter in one:
        above, row = row, [row[0] + 1]
        for at, theirs in enumerate(other):
            row.append(min(row[at] + 1, above[at + 1] + 1, above[at] + (letter != theirs)))
    return row[-1]


def test_the_neighbour_is_nearest_by_edit_distance():
    windows = np.random.default_rng(0).integers(0, 5, (90, 12), np.uint8)
    known, new, labels = windows[:60], windows[60:], np.arange(60) % 3
    distances = np.array([[edit_distance(one[4:], other[4:]) for other in known] for one in new])
    expected = np.column_stack([distances[:, labels == label].min(axis=1) for label in range(3)])
    model = EditNearestNeighbour(reach=5, junction=9).fit(known, labels)
    assert (np.floor(model.evidence(new)) == -expected).all()


@pytest.mark.parametrize("model", [Subspace(), RankSvm(), PcaSvm(), EditNearestNeighbour()], ids=repr)
def test_confidence_matches_accuracy(splice, model):
    windows, labels, unseen, truth = splice
    confidence = model.fit(windows, labels).predict_proba(unseen).max(axis=1)
    assert confidence.mean() == pytest.approx(model.score(unseen, truth), abs=0.03)


def test_sharpness_recovers_a_known_factor_and_stays_positive():
    random = np.random.default_rng(0)
    evidence = random.normal(size=(20000, 3))
    labels = (2.5 * evidence + random.gumbel(size=evidence.shape)).argmax(axis=1)
    assert fit_sharpness(evidence, labels) == pytest.approx(2.5, rel=0.05)
    assert 0 < fit_sharpness(-evidence, labels) < 0.1


def test_cross_fitting_keeps_groups_apart_and_rows_in_order():
    groups = np.random.default_rng(0).integers(0, 20, 100)
    training = Training.of(["A"] * 100, groups % 2, groups)

    def own_places(learning, held):
        assert not set(groups[learning]) & set(groups[held])
        return np.flatnonzero(held)

    assert cross_fit(training, 3, own_places).tolist() == list(range(100))


def test_sites_are_found_whatever_the_labels(splice):
    windows, labels, *_ = splice
    numbered = np.unique(labels, return_inverse=True)[1]
    assert find_sites(windows, numbered) == [Site(0, "donor", 30), Site(1, "acceptor", 28)]
    assert find_sites(windows[:, 7:], 2 - numbered) == [Site(1, "acceptor", 21), Site(2, "donor", 23)]


def test_decoys_that_carry_the_dinucleotide_are_not_sites(splice):
    windows, labels, *_ = splice
    windows, labels = windows[labels != "EI"], labels[labels != "EI"]
    windows[:, 28:30] = alphabet.encode("AG")
    assert find_sites(windows, (labels == "N").astype(int)) == [Site(0, "acceptor", 28)]


def test_without_a_site_the_junction_is_where_classes_differ():
    windows, labels = np.random.default_rng(0).integers(0, 4, (200, 80), np.uint8), np.arange(200) % 2
    windows[labels == 1, 10:20] = alphabet.encode("TTATAATCCA")
    assert find_sites(windows, labels) == []
    assert find_junction(windows, labels) == 15
