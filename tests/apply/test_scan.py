import gzip
import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from seqgrid.apply.export import build
from seqgrid.apply.scan import Scanner
from seqgrid.apply.sites import describe_sites
from seqgrid.apply.stretches import BREAK, read_stretches
from seqgrid.data import alphabet
from seqgrid.data.dataset import Dataset
from seqgrid.data.load import read_dataset
from seqgrid.data.sequences import Sequences
from seqgrid.data.source import Source
from seqgrid.errors import DataError
from seqgrid.models import RankSvm, SiteBoost, Sklearn

ENDS = {"EI": (30, "donor"), "IE": (28, "acceptor")}


def other_strand(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def random_dna(letters, seed=0):
    return alphabet.decode(np.random.default_rng(seed).integers(0, 4, letters, np.uint8))


def dataset_of(pairs):
    texts, labels = zip(*pairs, strict=True)
    return Dataset([f"w{at}" for at in range(len(texts))], Sequences.of(texts), list(labels), None, ())


def parse(bed):
    lines = (line.split("\t") for line in bed.splitlines())
    return [(name, int(start), int(end), site, int(score), s) for name, start, end, site, score, s in lines]


@pytest.fixture(scope="module")
def windows():
    """Pairs of text and label from the bundled set: those to train on, and some that are not among them."""
    data = read_dataset(Source(path="builtin:splice"), Path())
    pairs = list(zip(data.sequences.strings(), data.labels, strict=True))
    known = dict(pair for at, pair in enumerate(pairs) if at % 8)
    return list(known.items()), [pair for pair in pairs[::8] if pair[0] not in known]


@pytest.fixture(scope="module")
def classifier(windows):
    return build(SiteBoost(trees=50), dataset_of(windows[0]))


@pytest.fixture(scope="module")
def model_file(classifier, tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "sites.model"
    classifier.save(path)
    return path


@pytest.fixture
def scan(classifier, tmp_path):
    def run(records, prior=0.01, min_score=0, workers=1, classifier=classifier):
        if isinstance(records, dict):
            records = "".join(f">{name}\n{text}\n" for name, text in records.items()).encode()
        (tmp_path / "in.fasta").write_bytes(records)
        scanner, bed = Scanner(classifier.model, classifier.sites, prior, min_score), io.BytesIO()
        scanner.write(tmp_path / "in.fasta", bed, workers)
        return parse(bed.getvalue().decode())

    return run


def test_known_sites_are_found_at_their_coordinates(cli, scan, model_file, windows, tmp_path):
    genome, known = "", set()
    for at, (text, label) in enumerate(pair for pair in windows[1] if pair[1] in ENDS):
        genome += random_dna(100 + at, at)
        position, site = ENDS[label]
        known.add((len(genome) + (58 - position if at % 2 else position), site, "+-"[at % 2]))
        genome += other_strand(text) if at % 2 else text
    (tmp_path / "genome.fasta").write_text(f">chr1 a description\n{genome}\n")
    done = cli("scan", model_file, tmp_path / "genome.fasta")
    assert re.fullmatch(r"(chr1\t\d+\t\d+\t(donor|acceptor)\t(\d{3}|1000)\t[+-]\n)+", done.stdout)
    calls = parse(done.stdout)
    assert done.stderr.startswith(f"{len(calls)} sites among")
    every = scan({"chr1": genome})
    assert calls == [call for call in every if call[4] >= 250]
    scores = {(start, site, strand): score for _, start, _, site, score, strand in every}
    true = np.array([scores.pop(site, -1) for site in known])
    false = np.array(list(scores.values()))
    assert (true > np.quantile(false, 0.9)).mean() > 0.9
    assert (true >= 250).mean() > 0.3 and (false >= 250).mean() < 0.01


def test_every_candidate_gets_the_score_of_its_window(scan, classifier):
    text, expected = random_dna(1500), []
    for strand, letters in (("+", text), ("-", other_strand(text))):
        for column, site in enumerate(classifier.sites["sites"]):
            for start in range(len(text) - 59):
                at = start + site["position"]
                if letters[at : at + 2] in site["ends"]:
                    place = at if strand == "+" else len(text) - 2 - at
                    expected.append((place, site["type"], strand, column, letters[start : start + 60]))
    expected.sort()
    calls = scan({"s": text})
    assert [(start, end, site, strand) for _, start, end, site, _, strand in calls] == [
        (place, place + 2, site, strand) for place, site, strand, *_ in expected
    ]
    proba, counts = (
        classifier.model.predict_proba([row[4] for row in expected]),
        classifier.model.class_count_,
    )
    decoys = counts[2] * np.array([site["decoy_share"] for site in classifier.sites["sites"]])
    odds = proba[:, :2] / proba[:, 2:] * decoys / counts[:2] / 99
    chances = odds[np.arange(len(odds)), [row[3] for row in expected]] / (1 + odds.sum(axis=1))
    assert np.allclose([call[4] for call in calls], 1000 * chances, atol=0.51)


def test_the_reverse_complement_mirrors_every_call(scan):
    text = random_dna(140_000)  # more than one stretch
    forward, backward = scan({"s": text}), scan({"s": other_strand(text)}, workers=3)
    mirrored = [
        (name, len(text) - end, len(text) - start, site, score, "+" if strand == "-" else "-")
        for name, start, end, site, score, strand in reversed(backward)
    ]
    assert forward == mirrored and max(call[4] for call in forward) > 500


def test_a_sequence_is_scanned_alike_whatever_its_neighbours(scan):
    records = {f"s{size}": random_dna(size, size) for size in (200, 0, 59, 60, 300, 61)}
    assert scan(records) == [call for name, text in records.items() for call in scan({name: text})]


def test_files_as_people_save_them_read_like_a_clean_one(scan):
    text = random_dna(400)
    wrapped = "\r\n".join(text[at : at + 70].lower().replace("t", "u") for at in range(0, 400, 70))
    messy = f"\ufeff\r\n>s Müller's\r\n;a comment\r\n{wrapped} \r\n\r\n".encode()
    assert scan(messy) == scan(gzip.compress(messy)) == scan({"s": text}) != []


def test_gaps_keep_coordinates_and_unknown_windows_are_not_scored(scan):
    text = random_dna(300)
    plain = {(start + 100, *rest) for _, start, _, *rest in scan({"s": text})}
    padded = {(start, *rest) for _, start, _, *rest in scan({"s": "N" * 50 + "-" * 50 + text})}
    assert plain <= padded and min(padded)[0] >= 100 + 28 - 6


@pytest.mark.parametrize("seed", range(10))
def test_stretches_own_each_letter_once(tmp_path, seed):
    random = np.random.default_rng(seed)
    records = {f"s{at}": random_dna(size, at) for at, size in enumerate(random.integers(0, 60, 8))}
    (tmp_path / "in.fasta").write_text("".join(f">{name}\n{text}\n" for name, text in records.items()))
    letters, margin = random.integers(1, 40), random.integers(1, 20)
    rebuilt = dict.fromkeys(records, "")
    for stretch in read_stretches(tmp_path / "in.fasta", letters, margin):
        for at in range(margin, len(stretch.codes) - margin):
            if stretch.codes[at] != BREAK:
                record = np.flatnonzero(stretch.starts <= at)[-1]
                assert at - stretch.starts[record] == len(rebuilt[stretch.names[record]])
                rebuilt[stretch.names[record]] += alphabet.LETTERS[stretch.codes[at]]
    assert rebuilt == records


def test_only_positions_with_the_shared_letters_are_scored(scan, windows):
    pairs = [(text[:30] + "GTA" + text[33:], label) for text, label in windows[0] if label != "IE"]
    model, text = build(RankSvm(), dataset_of(pairs)), random_dna(2000)
    assert model.sites["shared"].strip(".") == "GTA"
    starts = [start for _, start, *_, strand in scan({"s": text}, classifier=model) if strand == "+"]
    assert starts == [at for at in range(30, 1971) if text[at : at + 3] == "GTA"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no sequences"),
        (b"@read\nACGT\n+\nIIII\n", "not FASTA"),
        (b">\nACGT\n", "no name"),
        (b">p\nACGT\nMEL\n", r"\('p'\): letter 6 is 'E'"),
        (b">a 1\nACGT\n>a 2\nACGT\n", "two sequences are named 'a'"),
        (gzip.compress(b">a\n" + b"ACGT" * 100)[:-10], "cut short"),
    ],
    ids=range(6),
)
def test_bad_input_is_explained(scan, content, message):
    with pytest.raises(DataError, match=message):
        scan(content)


@pytest.mark.parametrize(("encoding", "places_sites"), [("one-hot", True), ("kmer", False)])
def test_only_a_model_of_positions_places_sites(windows, encoding, places_sites):
    data = dataset_of(windows[1])
    model = Sklearn(encoding=encoding).fit(data.sequences, data.labels)
    assert (describe_sites(model, data) is not None) == places_sites


def test_a_model_without_sites_is_refused(scan, classifier):
    data = dataset_of((random_dna(40, at), "ab"[at % 2]) for at in range(60))
    assert describe_sites(RankSvm().fit(data.sequences, data.labels), data) is None
    with pytest.raises(DataError, match="not a splice-site model"):
        scan({"s": "ACGT"}, classifier=replace(classifier, sites=None))


def test_output_is_whole_or_untouched(cli, model_file, tmp_path):
    fasta, bed = tmp_path / "in.fasta", tmp_path / "sites.bed"
    fasta.write_text(f">good\n{random_dna(600_000)}\n>bad\nACGT!\n")
    bed.write_text("earlier\n")
    assert "'bad'" in cli("scan", model_file, fasta, "--out", bed, status=1).stderr
    assert bed.read_text() == "earlier\n" and len(list(tmp_path.iterdir())) == 2
    cli("scan", model_file, fasta, "--out", fasta, status=2)
    assert fasta.read_text().startswith(">good")
    done = cli("scan", model_file, "-", "--out", bed, "--min-score", 0, input=f">s\n{random_dna(200)}\n")
    assert not done.stdout and {call[0] for call in parse(bed.read_text())} == {"s"}
