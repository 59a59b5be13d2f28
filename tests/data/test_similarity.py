import random

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from scipy.sparse.csgraph import connected_components

from seqgrid.data import similarity
from seqgrid.data.sequences import Sequences
from seqgrid.data.similarity import LONGEST_ALIGNED, identical_groups, similarity_groups
from seqgrid.errors import UsageError


def dna(rng, length, letters="ACGT"):
    return "".join(rng.choices(letters, k=length))


def flip(text):
    return text.translate(str.maketrans("ACGTRY", "TGCAYR"))[::-1]


def edit(rng, text, count):
    letters = list(text)
    kinds = rng.choice(["s", "i", "d", "sid"])
    for _ in range(count):
        at, kind = rng.randrange(len(letters)), rng.choice(kinds)
        letters[at : at + (kind != "i")] = "" if kind == "d" else rng.choice("ACGT")
    return "".join(letters)


def distance_inside(short, long):
    """The textbook dynamic programme, with both ends of `long` free."""
    other, ramp = np.frombuffer(long.encode(), np.uint8), np.arange(len(long) + 1)
    row = np.zeros(len(long) + 1, int)
    for letter in short.encode():
        row = np.concatenate([row[:1] + 1, np.minimum(row[1:] + 1, row[:-1] + (other != letter))])
        row = np.minimum.accumulate(row - ramp) + ramp
    return row.min()


def brute_force(texts, identity, distance=distance_inside):
    linked = np.zeros((len(texts), len(texts)), bool)
    for i, short in enumerate(texts):
        for j, long in enumerate(texts):
            if i != j and len(short) <= len(long):
                allowed = int(len(short) * (1 - identity) + 1e-9)
                linked[i, j] = any(distance(strand, long) <= allowed for strand in (short, flip(short)))
    return connected_components(linked, directed=False)[1].tolist()


def groups(texts, identity=0.97):
    return similarity_groups(Sequences.of(texts), identity).tolist()


@pytest.mark.parametrize("identity", [1, 0.97, 0.9, 0.8])
@pytest.mark.parametrize("seed", range(12))
def test_families_near_the_threshold_match_brute_force(identity, seed):
    rng = random.Random(f"{seed} {identity}")
    letters = rng.choice(["ACGT", "ACGT", "AAAAAAAT", "ACGTACGTNRY"])
    texts = [dna(rng, rng.choice([60, 64, 128, 200, 700]), letters) for _ in range(2)]
    for _ in range(6):
        parent = rng.choice(texts)
        length = rng.choice([len(parent), rng.randint(min(40, len(parent)), len(parent))])
        part = parent[(start := rng.randint(0, len(parent) - length)) : start + length]
        child = edit(rng, part, max(0, int(length * (1 - identity)) + rng.randint(-1, 2)))
        texts.append(rng.choice([str, flip])(child))
    texts = [text for text in texts if len(text) >= 20]
    assert groups(texts, identity) == brute_force(texts, identity)


def test_windows_match_rapidfuzz_on_every_stretch():
    def by_stretch(short, long):
        ends = range(len(short) - 3, len(long) + 1)
        return min(Levenshtein.distance(short, long[a:b]) for a in range(10) for b in ends)

    rng = random.Random(0)
    texts = [dna(rng, 60) for _ in range(6)]
    texts += [edit(rng, rng.choice(texts), rng.randint(1, 4)) for _ in range(24)]
    found = groups(texts, 0.95)
    assert found == brute_force(texts, 0.95, by_stretch)
    assert 6 < len(set(found)) < 30


@pytest.mark.parametrize(("length", "identity"), [(60, 0.97), (60, 0.9), (1000, 0.97), (1000, 0.9)])
def test_evenly_spread_edits_are_found_up_to_the_threshold_and_no_further(length, identity):
    text = dna(random.Random(1), length)
    allowed = int(length * (1 - identity) + 1e-9)
    for count, expected in ((allowed, [0, 0]), (allowed + 1, [0, 1])):
        letters = list(text)
        for place in range(count):
            letters[(2 * place + 1) * length // (2 * count)] = "N"
        assert groups([text, "".join(letters)], identity) == expected


def test_reads_are_found_in_a_genome_and_a_rotated_genome_is_a_copy():
    rng = random.Random(2)
    genome, other = dna(rng, 5 * LONGEST_ALIGNED), dna(rng, 5 * LONGEST_ALIGNED)
    reads = [flip(edit(rng, genome[start : start + 150], 3)) for start in (0, 20_000, len(genome) - 150)]
    rotated = edit(rng, genome[30_000:] + genome[:30_000], 500)
    distant = edit(rng, other, 5000)
    assert groups([genome, other, *reads, rotated, distant]) == [0, 1, 0, 0, 0, 0, 2]


def test_thousands_of_noisy_amplicons_form_their_two_groups():
    rng = random.Random(3)
    amplicons = [first := dna(rng, 250), first[:150] + dna(rng, 100)]
    texts = [edit(rng, amplicons[place % 2], 2) for place in range(3000)]
    assert groups(texts) == [0, 1] * 1500


def test_a_scrap_does_not_chain_everything_that_holds_it():
    rng = random.Random(4)
    assert groups(["ACG", dna(rng, 300), "", dna(rng, 300), "CGT"]) == [0, 1, 2, 3, 0]


def test_identical_groups_ignore_case_and_strand_but_nothing_else():
    texts = ["AACR", "aacr", "YGTT", "AACA", "AAC", "", ""]
    assert identical_groups(Sequences.of(texts)).tolist() == [0, 0, 0, 1, 2, 3, 3]
    assert groups([]) == []


def test_identity_is_a_share():
    with pytest.raises(UsageError, match="at most 1"):
        groups(["ACGT"], 97)


def test_copies_among_many_relatives_are_found_after_the_effort_is_spent(monkeypatch, caplog):
    rng = random.Random(5)
    start = dna(rng, 170)
    species = [start + dna(rng, 80) for _ in range(300)]
    texts = [edit(rng, text, 2) for text in species * 3]
    monkeypatch.setattr(similarity, "EFFORT", 0)
    monkeypatch.setattr(similarity, "EFFORT_A_LETTER", 0)
    with caplog.at_level("INFO", similarity.__name__):
        assert groups(texts) == list(range(300)) * 3
    assert "only the likeliest near copies were checked" in caplog.text
