from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import log_loss

from seqgrid.data import alphabet
from seqgrid.data.sequences import Sequences
from seqgrid.models import RankSvm, SiteBoost
from seqgrid.models.site_boost.chains import Chain, CodingChain
from seqgrid.models.site_boost.features import words_of
from seqgrid.models.site_boost.tree_kernels import add_trees, best_split
from seqgrid.models.site_boost.trees import grow


@pytest.mark.parametrize("k", [1, 3, 6])
def test_a_chain_sums_the_log_ratios_of_known_words(k):
    random = np.random.default_rng(k)
    windows = random.choice(6, (40, 30), p=[0.5, 0.3, 0.1, 0.06, 0.02, 0.02]).astype(np.uint8)
    texts, labels = Sequences.of(windows).strings(), np.arange(40) % 2

    def known(text):
        words = (text[stop - k : stop] for stop in range(max(k, 3), 26))
        return [word for word in words if set(word) <= set("ACGT")]

    def chance(word, seen):
        shorter = chance(word[1:], seen) if len(word) > 1 else 0.25
        return (seen[word] + 100 * shorter) / (sum(seen[word[:-1] + base] for base in "ACGT") + 100)

    seen = [
        Counter(word[cut:] for text in texts[label::2] for word in known(text) for cut in range(k))
        for label in (0, 1)
    ]
    expected = [sum(np.log(chance(w, seen[1]) / chance(w, seen[0])) for w in known(text)) for text in texts]
    chain, words = Chain(2, 25, k), words_of(windows)
    tables = chain.learn(words, np.array([labels == 0, labels == 1], float))
    assert np.allclose(chain.apply(words, tables)[0], expected, atol=1e-4)


def test_codons_are_learned_without_their_frames():
    random = np.random.default_rng(0)
    codons = alphabet.encode("GCTGAAGATAAGCTGATCGGCACC").reshape(-1, 3)
    genes = codons[random.integers(0, 8, (200, 21))].reshape(200, -1)
    coding = np.array([gene[at % 3 :][:60] for at, gene in enumerate(genes)])
    chain = CodingChain(0, 60)
    tables = chain.learn(words_of(coding[:100]), np.ones((1, 100)))
    shuffled = random.permuted(coding[100:], axis=1)
    assert chain.apply(words_of(coding[100:]), tables).min() > chain.apply(words_of(shuffled), tables).max()


@pytest.mark.parametrize("seed", range(5))
def test_the_split_is_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    binned, leaf = random.integers(0, 6, (7, 80), np.uint8), random.integers(0, 4, 80, np.uint8)
    slopes = np.column_stack([random.normal(size=(80, 2)), random.random(80)])

    def gain(split):
        child = 2 * leaf + (binned[split[0]] > split[1])
        sums = np.array([slopes[child == node].sum(axis=0) for node in range(8)])
        return (sums[:, :2] ** 2 / (sums[:, 2:] + 1)).sum()

    found = best_split(binned, np.full(7, 6), np.arange(7), np.arange(80), leaf, 4, slopes, 1.0)
    assert found == max(np.ndindex(7, 5), key=gain)


def test_trees_learn_what_no_linear_model_can():
    columns = np.random.default_rng(0).random((5, 3000), np.float32)
    labels = (columns[0] > 0.4) ^ (columns[3] > 0.7)
    forest = grow(columns[:, :2000], labels[:2000].astype(int), np.zeros((1, 2000)), 200, 3, 0.3)
    totals = np.zeros((1, 1000), np.float32)
    add_trees(columns[:, 2000:].copy(), *forest, totals)
    assert ((totals[0] > 0) == labels[2000:]).mean() > 0.95


def test_it_beats_the_papers_best_single_classifier(splice):
    windows, labels, unseen, truth = splice
    ours, theirs = (model.fit(windows, labels) for model in (SiteBoost(), RankSvm()))
    assert ours.score(unseen, truth) > theirs.score(unseen, truth) + 0.01
    assert log_loss(truth, ours.predict_proba(unseen)) < 0.11
    alone = [ours.predict_log_proba(unseen[at : at + 1])[0] for at in range(20)]
    assert np.allclose(alone, ours.predict_log_proba(unseen)[:20], atol=1e-5)


def test_noise_gives_no_confidence():
    windows = np.random.default_rng(0).integers(0, 4, (1500, 50), np.uint8)
    labels = np.arange(1500) % 2
    proba = SiteBoost().fit(windows[:1000], labels[:1000]).predict_proba(windows[1000:])
    assert (proba.max(axis=1) > 0.9).mean() < 0.05
