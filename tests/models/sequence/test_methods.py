"""Each method against an independent account of it."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from seqgrid.data.sequences import Sequences
from seqgrid.models import KmerBayes, Markov
from seqgrid.models.composition_svm import solver
from seqgrid.models.markov.frames import find_frames
from seqgrid.models.markov.words import Spans, words_of


def all_words(length):
    return ["".join(letters) for letters in product("ACGT", repeat=length)]


def test_words_are_counted_by_the_codon_position_of_their_last_base(dna):
    text = dna(400, "ACGT" * 8 + "N")
    counts = Spans.of(Sequences.of([text])).count(np.zeros(1, int), np.zeros(1, int), (1, 3), 4)
    for length in range(1, 5):
        seen = Counter((end % 3, text[end + 1 - length : end + 1]) for end in range(length - 1, len(text)))
        expected = [[seen[phase, word] for word in all_words(length)] for phase in range(3)]
        assert counts[0, :, words_of(length)].tolist() == expected


@pytest.mark.parametrize(("order", "periodic"), [(0, True), (2, True), (3, False), (5, True)])
def test_a_chain_is_a_distribution_over_sequences(genes, order, periodic):
    model = Markov(order, periodic).fit(*genes[:2])
    for length in (2, 7):
        odds = np.exp(model.log_odds(Sequences.of(all_words(length))))
        np.testing.assert_allclose(odds.mean(axis=0), 1, atol=0.01)


def test_a_periodic_chain_learns_codon_usage_in_unknown_frames(turned):
    random = np.random.default_rng(0)
    codons = [codon for codon in all_words(3) if codon not in ("TAA", "TAG", "TGA")]
    usage = random.dirichlet(np.ones(len(codons)), 2)

    def gene(label, length):
        text = "".join(random.choice(codons, length, p=usage[label]))[random.integers(3) :]
        return turned(text) if random.integers(2) else text

    def true_odds(text, label):
        chance = dict(zip(codons, usage[label], strict=True))
        return sum(np.log(64 * chance[text[at : at + 3]]) for at in range(0, len(text), 3))

    labels = np.arange(400) % 2
    model = Markov(order=2).fit([gene(label, 150) for label in labels], labels)
    tests = ["".join(random.choice(codons, 100, p=usage[label])) for label in labels[:20]]
    found = model.log_odds(Sequences.of(tests))[np.arange(20), labels[:20]]
    expected = [true_odds(text, label) - np.log(6) for text, label in zip(tests, labels, strict=False)]
    np.testing.assert_allclose(found, expected, atol=2)


def test_the_frames_of_real_genes_are_found(genes, turned):
    texts, labels = [text[:480] for text in genes[0]], np.unique(genes[1], return_inverse=True)[1]
    given = find_frames(Sequences.of(texts), labels, 3)
    mixed = find_frames(Sequences.of([turned(text) for text in texts[:400]] + texts[400:]), labels, 3)
    assert np.mean(given == 0) > 0.97
    assert np.mean(mixed[:400] % 2 == 1) > 0.9 and np.mean(mixed[400:] == 0) > 0.9


@pytest.mark.parametrize("k", [1, 4, 9, 12])
def test_kmer_bayes_follows_its_formula(dna, turned, k):
    texts = [dna(length, "ACGT" * 20 + "N") for length in (2500, 300, 700, 40, 900, 5)]
    labels = np.array([0, 1, 2, 0, 3, 4])
    reads = [texts[0], texts[2][100:250], turned(texts[4][:80]) + texts[1][:50], dna(100)]

    def words(text):
        found = (text[at : at + k] for at in range(len(text) - k + 1))
        return [min(word, turned(word)) for word in found if "N" not in word]

    own = [Counter() for _ in range(5)]
    for text, label in zip(texts, labels, strict=True):
        own[label].update(words(text))
    pooled = sum(own, Counter())

    def log_likelihood(read, counts):
        size, everything = max(1, counts.total()), pooled.total()
        known = [word for word in words(read) if word in pooled]
        return sum(np.log(0.7 * counts[word] / size + 0.3 * pooled[word] / everything) for word in known)

    evidence = np.array([[log_likelihood(read, counts) for counts in own] for read in reads])
    scale = 1 / np.sqrt(1 + np.array([[len(read)] for read in reads]) / 130)
    expected = log_softmax(evidence * scale + np.log(np.bincount(labels)), axis=1)
    found = KmerBayes(k, 0.3).fit(texts, labels).predict_log_proba(reads)
    np.testing.assert_allclose(found, expected, atol=0.3, rtol=1e-3)  # weights are stored to 1/1024 nat


@pytest.mark.parametrize("landmarks", [120, 40])
def test_the_svm_solver_is_kernel_ridge_regression(landmarks):
    random = np.random.default_rng(0)
    points, labels, new = (
        random.normal(size=(120, 5)),
        random.integers(3, size=120),
        random.normal(size=(9, 5)),
    )
    targets, held = np.eye(3)[labels] - np.bincount(labels) / 120, np.arange(120) % 4 == 0
    chosen = np.arange(landmarks)

    def expected(rows, centres, at):
        if landmarks == len(points):
            return (
                KernelRidge(alpha=0.5, kernel="rbf", gamma=0.3).fit(points[rows], targets[rows]).predict(at)
            )
        embed = Nystroem(gamma=0.3, n_components=len(centres)).fit(points[centres]).transform
        return Ridge(0.5, fit_intercept=False).fit(embed(points[rows]), targets[rows]).predict(embed(at))

    ((weights, held_margins),) = solver.solve(points, labels, held, chosen, 0.3, [2.0])
    found = solver.margins(new, points[chosen], 0.3, weights)
    np.testing.assert_allclose(found, expected(slice(None), chosen, new), atol=1e-5)
    np.testing.assert_allclose(held_margins, expected(~held, chosen[~held[chosen]], points[held]), atol=1e-5)
