import bz2
import gzip
import lzma
import random
import re
import textwrap

import numpy as np
import pytest
import zstandard

from seqgrid.data import alphabet, files, limits
from seqgrid.data.load import read_dataset, read_test
from seqgrid.data.records import expand_paths, read_batches
from seqgrid.data.source import Source
from seqgrid.errors import DataError, UsageError

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstandard.compress}


def fasta(rows):
    return "".join(f">{name} species={label}\n{text}\n" for name, label, text in rows)


def fastq(rows):
    return "".join(f"@{name} species={label}\n{text}\n+\n{'I' * len(text)}\n" for name, label, text in rows)


@pytest.mark.parametrize(
    "name", ["notepad.txt", "lower_case_rna.fasta", "accents.fasta", "aligned.fasta", "blank_last_line.fastq"]
)
def test_files_as_users_bring_them(name, inputs, clean, records):
    assert records(read_dataset(Source(path=name), inputs)) == clean


def test_dropped_gaps_are_counted(inputs):
    lines = (inputs / "aligned.fasta").read_text().splitlines()
    gaps = len(re.findall("[-.]", "".join(line for line in lines if line[0] != ">")))
    assert f"Dropped {gaps} alignment gaps." in read_dataset(Source(path="aligned.fasta"), inputs).notes


def test_ambiguous_letters_stay_what_they_are(inputs, load):
    typed = (inputs / "ambiguous.fasta").read_text().splitlines()[1::2]
    assert read_dataset(Source(path="ambiguous.fasta"), inputs).sequences.strings() == typed
    assert load(">a\nnryswkmbdhv\n", label="file").sequences.codes.min() >= alphabet.BASES


@pytest.mark.parametrize("path", ["by_class", "by_class/*.fna"])
def test_one_file_a_class(path, inputs, clean, records):
    found = records(read_dataset(Source(path=path), inputs))
    assert sorted(row[1:] for row in found) == sorted(row[1:] for row in clean)


@pytest.mark.parametrize("seed", range(60))
def test_wrapping_line_ends_compression_and_block_size_change_nothing(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(files, "BLOCK", rng.choice([16, 61, 500, 1 << 17]))
    texts = ["".join(rng.choices("ACGTN", k=rng.choice([0, 1, 60, rng.randrange(400)]))) for _ in range(40)]
    width, is_fastq, lines = rng.choice([1, 7, 60, 1000, 1000]), seed % 2, []
    for number, text in enumerate(texts):
        lines.append(f"{'>@'[is_fastq]}r{number}{rng.choice(['', ' a > b', chr(9) + '@x'])}")
        lines += textwrap.wrap(rng.choice([text, text.lower(), text.replace("T", "U")]), width) or [""]
        if is_fastq:
            qualities = "".join(rng.choices("@+>I#", k=len(text)))
            lines += ["+", *([qualities[at : at + width] for at in range(0, len(text), width)] or [""])]
    end = rng.choice(["\n", "\n", "\r\n", "\r"])
    raw = (rng.choice(["", "\ufeff", end]) + end.join(lines) + end * rng.randrange(3)).encode()
    path = tmp_path / "reads"
    path.write_bytes(rng.choice([bytes, *PACKERS.values()])(raw))
    bases = rng.choice([1, 700, 1 << 20])
    batches = list(read_batches(path, bases))
    assert [text for batch in batches for text in batch.sequences.strings()] == texts
    assert [name for batch in batches for name in batch.ids] == [f"r{number}" for number in range(40)]
    assert all(len(batch) == 1 or len(batch.sequences.codes) <= bases for batch in batches)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "; exported today\n# by a script\n" + text.replace("\nATG", "\n;note\nATG"),
        lambda text: text.replace("\n>", "\n\n \n\ufeff>").replace(">", "> "),
        lambda text: re.sub("([ACGT]{10})", r"\1 ", text).replace("\n", " \n"),
        lambda text: text.replace(" species=", " [Species=").replace("\nA", "]\nA"),
        lambda text: textwrap.indent(text, "  "),
    ],
    ids=["comments", "joined files", "spaces", "NCBI keys", "indented"],
)
def test_untidy_fasta(change, clean, load, records):
    rows = [row for row in clean if row[2].startswith("ATG")]
    assert records(load(change(fasta(rows)), label="species")) == rows


@pytest.mark.parametrize("suffix", PACKERS)
def test_joined_archives_are_read_whole(suffix, clean, load, records):
    halves = [PACKERS[suffix](fasta(rows).encode()) for rows in (clean[:5], clean[5:])]
    assert records(load(b"".join(halves), f"genes.fa.{suffix}")) == clean


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("lost", [3, 200])
def test_a_truncated_archive_is_refused(suffix, lost, clean, load):
    with pytest.raises(DataError, match=rf"genes\.fa\.{suffix} is cut short"):
        load(PACKERS[suffix](fasta(clean).encode())[:-lost], f"genes.fa.{suffix}")


@pytest.mark.parametrize("lost", [2, 151, 153, 200])
def test_a_truncated_fastq_record_is_refused(lost, clean, load):
    with pytest.raises(DataError, match=r"record 12 \('g12'\) is cut short"):
        load(fastq(clean)[:-lost])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (">a\nACGT\n>b\nAC1T\n", r"data.txt, record 2 \('b'\): letter 3 is '1'"),
        (">a\nACGT>b\nACGT\n", "joined without a line break"),
        (">a\nACXXGT\n", "as N"),
        ("ACGT" * 10 + "\n>a\nACGT\n", "before the first '>'"),
        (">a\nACGT\n".encode("utf-16"), "UTF-16"),
        (">é\nACGT\n".encode("latin-1"), "Save the file as UTF-8"),
        (b"PK\x03\x04rest", "workbook"),
        ("LOCUS       X\n", "GenBank"),
        ("@HD\tVN:1.6\n", "samtools fastq"),
        ("<html>Not found</html>\n", "not FASTA or FASTQ"),
        ("", "no sequences"),
    ],
)
def test_a_refusal_names_the_cause(content, message, load):
    with pytest.raises(DataError, match=message):
        load(content, label="file")


def test_fastq_may_follow_a_comment(clean, load, records):
    assert records(load("# run 7, lane 2\n\n" + fastq(clean))) == clean


def test_an_empty_file_has_no_batches(inputs):
    assert list(read_batches(inputs / "empty.fastq")) == []


def test_a_record_with_no_letters_is_left_out_and_named(clean, load, records):
    data = load(">blank species=x\n" + fasta(clean))
    assert records(data) == clean
    assert "Left out 1 records with no letters: 'blank'." in data.notes


def test_a_folder_gives_its_sequence_files_only(tmp_path):
    for name in ("b.fa", "sub/a.fq.gz", "c[1].FASTA", "._b.fa", "b.fa.fai", "notes.txt", "labels.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("text")
    assert [path.name for path in expand_paths([".", "b.fa"], tmp_path)] == ["b.fa", "c[1].FASTA", "a.fq.gz"]
    assert expand_paths("c[1].FASTA", tmp_path) == [tmp_path / "c[1].FASTA"]
    with pytest.raises(DataError, match="no such file"):
        expand_paths("*.fna", tmp_path)
    with pytest.raises(UsageError, match="Did you mean 'builtin:splice'"):
        expand_paths("builtin:splices", tmp_path)


def test_a_given_test_set_is_labelled_like_the_training_set(inputs, clean, tmp_path, records):
    (tmp_path / "one_class.fa").write_text(fasta(clean[:2]))
    assert (
        records(read_test(Source(path=str(inputs / "clean.fasta"), test="one_class.fa"), tmp_path))
        == clean[:2]
    )


def test_an_overlong_sequence_is_refused_before_the_rest_is_read(load, tmp_path):
    million = gzip.compress(b"ACGT" * 250_000 + b"\n", 1)
    damaged_later = gzip.compress(b">chr1\n") + million * (limits.MAX_LENGTH // 10**6 + 5) + million[:50]
    with pytest.raises(DataError, match="'chr1' is longer than 50,000,000 letters"):
        load(damaged_later, label="file")


def test_too_many_classes_are_refused(load):
    with pytest.raises(DataError, match="50,001 classes, and the limit is 50,000"):
        load("".join(f">{number}\nACGT\n" for number in range(limits.MAX_CLASSES + 1)), label="1")


def test_the_bundle_holds_what_its_credits_say(tmp_path):
    genes, windows = (read_dataset(Source(path=name), tmp_path) for name in files.BUILTIN)
    assert (len(genes), len(genes.classes)) == (4097, 17)
    assert (windows.sequences.width, np.bincount(windows.class_index).tolist()) == (60, [767, 768, 1655])
