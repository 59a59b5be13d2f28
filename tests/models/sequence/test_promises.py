"""What markov, kmer-bayes and composition-svm all promise."""

import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone

from seqgrid.data.sequences import Sequences
from seqgrid.models import CompositionSvm, KmerBayes, Markov
from seqgrid.models.protocol import Shape, Training

GRIDS = {
    "markov": [Markov(), Markov(3), Markov(4, periodic=False), Markov(3, smoothing=50)],
    "kmer-bayes": [KmerBayes(6), KmerBayes(6, 0.02), KmerBayes(12)],
    "composition-svm": [CompositionSvm(), CompositionSvm(C=1), CompositionSvm(gamma=0.3, landmarks=300)],
}
LEAST_ACCURACY = {"markov": 0.65, "kmer-bayes": 0.55, "composition-svm": 0.7}  # class sizes give 0.18


@pytest.fixture(scope="module", params=GRIDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def cells(kind, genes):
    cells = [clone(cell) for cell in GRIDS[kind]]
    cells[0].fit_cells(cells, Training.of(*genes[:2]))
    return cells


@pytest.fixture
def awkward(genes, dna):
    lengths = [0, 1, 2, 5, 6, 7, 8, 13, 150, 499, 500, 501, 1000, 1501, 20_000]
    ambiguous = [dna(length, "ACGT" * 5 + "NRY") for length in lengths]
    return [*map(dna, lengths), *ambiguous, "N" * 40, "ACGT" * 200, "A" * 5000, *genes[2][:20]]


def test_it_tells_species_apart(kind, cells, genes):
    assert cells[0].score(*genes[2:]) > LEAST_ACCURACY[kind]


def test_any_row_gets_probabilities(cells, awkward):
    for cell in cells:
        np.testing.assert_allclose(np.exp(cell.predict_log_proba(awkward)).sum(axis=1), 1, atol=1e-4)


def test_a_row_with_no_evidence_gets_the_prior(cells):
    np.testing.assert_allclose(cells[0].predict_log_proba(["", "NNN"]), [cells[0].log_prior_] * 2, atol=1e-5)


def test_both_strands_get_the_same_scores(cells, awkward, turned):
    for cell in cells:
        other_strand = cell.predict_log_proba([turned(text) for text in awkward])
        np.testing.assert_array_equal(cell.predict_log_proba(awkward), other_strand)


def test_a_row_does_not_depend_on_the_others(cells, awkward):
    alone = [cells[0].predict_log_proba([text])[0] for text in awkward]
    np.testing.assert_allclose(cells[0].predict_log_proba(awkward), alone, rtol=1e-6, atol=1e-6)


def test_a_cell_does_not_depend_on_its_grid(cells, genes):
    together = list(cells[0].score_cells(cells, Sequences.of(genes[2])))
    alone = clone(cells[1]).fit(*genes[:2]).predict_log_proba(genes[2])
    np.testing.assert_allclose(together[1].log_proba, alone, atol=1e-4)


def test_training_genes_may_lie_on_either_strand(kind, genes, turned):
    mixed = [turned(text) if place % 2 else text for place, text in enumerate(genes[0])]
    assert clone(GRIDS[kind][0]).fit(mixed, genes[1]).score(*genes[2:]) > LEAST_ACCURACY[kind]


def test_one_short_sequence_a_class_is_enough(kind, dna):
    texts = [dna(60, "AAATTTGC"), dna(80, "GGGCCCAT")]
    assert clone(GRIDS[kind][0]).fit(texts, ["low", "high"]).predict(texts).tolist() == ["low", "high"]


def test_the_planned_memory_is_near_what_fitting_takes(cells, genes):
    cell, training = (
        clone(cells[-1] if isinstance(cells[0], KmerBayes) else cells[0]),
        Training.of(*genes[:2]),
    )
    (batch,) = cell.plan([cell], Shape(np.bincount(training.labels), training.rows.lengths.mean(), 0, 2**30))
    tracemalloc.start()
    cell.fit_cells([cell], training)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= batch.memory < 3 * peak
