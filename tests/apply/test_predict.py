"""From a run to classified files."""

import gzip
import io
import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest

import seqgrid
from seqgrid.apply.export import export
from seqgrid.errors import DataError, UsageError

INPUTS = Path(__file__).parents[1] / "inputs"
EXPERIMENT = """
data = {path = "genes.fasta", label = "species"}
split = {by = "sequence"}
model = [
    {kind = "markov", order = [0, 4]},
    {kind = "sklearn", name = "neighbours", estimator = "sklearn.neighbors.KNeighborsClassifier", k = 1},
]
"""


def fastq(reads):
    return "".join(f"@r{n} note\n{read}\n+\n{'I' * len(read)}\n" for n, read in enumerate(reads))


def table(text):
    return pd.read_csv(io.StringIO(text), sep="\t", dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cli, sample):
    """A finished run, its exported model, and several batches' worth of reads."""
    folder, genes = tmp_path_factory.mktemp("predict"), sample.training
    records = zip(genes.ids, genes.labels, genes.sequences.strings(), strict=True)
    (folder / "genes.fasta").write_text("".join(">{} species={}\n{}\n".format(*record) for record in records))
    (folder / "experiment.toml").write_text(EXPERIMENT)
    (folder / "reads.fastq").write_text(fastq(sample.reads(150)[0] * 12))
    cli("run", "experiment.toml", "--out", "run", "--workers", 1, cwd=folder)
    (folder / "genes.fasta").unlink()
    cli("export", "run", "--out", "best.model", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return seqgrid.load_model(folder / "best.model")


def start_predict(folder, *arguments, **options):
    command = [sys.executable, "-m", "seqgrid", "predict", folder / "best.model", *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, **options)


def test_export_refits_the_chosen_cell_on_all_the_data(model, sample):
    assert model.model.order == 4 and model.model.class_count_.sum() == len(sample.training)
    assert model.provenance["parameters"] == {"order": 4} and "numpy" in model.provenance["versions"]


def test_export_explains_what_it_cannot_do(folder, tmp_path):
    with pytest.raises(UsageError, match="Did you mean 'markov'"):
        export(folder / "run", tmp_path / "x.model", "markow")
    with pytest.raises(UsageError, match="left alone"):
        export(folder / "run", folder / "reads.fastq")
    assert not list(tmp_path.iterdir())


def test_a_scikit_learn_model_needs_trust(folder, cli):
    export(folder / "run", folder / "neighbours.model", "sklearn")
    command = ["predict", folder / "neighbours.model", INPUTS / "clean.fasta"]
    refusal = cli(*command, status=1)
    assert not refusal.stdout
    trust = refusal.stderr.partition("add: ")[2].split()
    assert trust[0] == "--trust" and len(table(cli(*command, *trust).stdout)) == 12


def test_every_read_gets_a_line_in_order_and_each_file_its_counts(folder, cli, model, sample, tmp_path):
    odd = ["ACGT", "N" * 100, "G" * 150, "", sample.genes[0].lower()]
    (tmp_path / "odd.fq.gz").write_bytes(gzip.compress(fastq(odd).encode()))
    files = [folder / "reads.fastq", INPUTS / "empty.fastq", "odd.fq.gz"]
    options = ["--workers", 3, "--top", 2, "--min-confidence", 0.6, "--out", "calls.tsv.gz"]
    counts = table(cli("predict", folder / "best.model", *files, *options, cwd=tmp_path).stdout)
    calls = table(gzip.decompress((tmp_path / "calls.tsv.gz").read_bytes()).decode())
    reads = sample.reads(150)[0]
    assert list(calls) == ["id", "label", "confidence", "label2", "confidence2", "reason", "file"]
    assert calls.id.tolist() == [f"r{n}" for n in [*range(12 * len(reads)), *range(len(odd))]]
    once, last = model.predict(reads, min_confidence=0.6), model.predict(odd, min_confidence=0.6)
    expected = pd.concat([*[once] * 12, last])
    assert calls.label.tolist() == expected.label.tolist()
    assert calls.confidence.astype(float).tolist() == expected.confidence.tolist()
    assert calls.reason.tolist()[-5:-1] == ["short", "ambiguous", "foreign", "short"]
    tally = counts.set_index(["file", "label"]).reads.astype(int)
    assert tally[tally > 0].to_dict() == calls.groupby(["file", "label"]).size().to_dict()
    assert tally[str(INPUTS / "empty.fastq"), "unclassified"] == 0


def test_standard_input_and_output_keep_ids_as_text(folder, cli, sample, tmp_path):
    ids = ["=1+1", '"quoted"', "gène", "007", "007"]
    fasta = "".join(f">{name} words\n{sample.genes[0]}\n" for name in ids)
    done = cli("predict", folder / "best.model", "-", "--counts", tmp_path / "counts.tsv", input=fasta)
    assert table(done.stdout).id.tolist() == ["'=1+1", *ids[1:]]
    assert table((tmp_path / "counts.tsv").read_text()).reads.astype(int).sum() == len(ids)


def test_a_closed_pipe_is_no_error(folder):
    with start_predict(folder, folder / "reads.fastq", stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"id\tlabel\tconfidence\t")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_an_interrupted_command_leaves_no_output(folder, tmp_path):
    with start_predict(folder, "-", "--out", tmp_path / "calls.tsv", stdin=subprocess.PIPE) as process:
        process.stdin.write((folder / "reads.fastq").read_bytes())  # returns once most of it has been read
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert process.returncode == 130 and not list(tmp_path.iterdir())


def test_bad_input_leaves_the_old_output(folder, model, tmp_path):
    (out := tmp_path / "calls.tsv").write_text("earlier calls")
    with pytest.raises(DataError, match="cut short"):
        model.predict_files([folder / "reads.fastq", INPUTS / "refuse/truncated.fasta.gz"], out)
    assert out.read_text() == "earlier calls" and os.listdir(tmp_path) == ["calls.tsv"]


def test_no_output_replaces_reads_or_a_model(folder, model, tmp_path):
    (reads := tmp_path / "reads.csv").write_text("id,sequence\na," + "ACGT" * 20)
    (tmp_path / "link.tsv").symlink_to(reads)
    (tmp_path / "other.fq.gz").write_bytes(gzip.compress(fastq(["ACGT"]).encode()))
    (tmp_path / "training.csv").write_text("label,sequence\nx," + "ACGT" * 20)
    (tmp_path / "commented.txt").write_text("; a comment\n>one\nACGT\n")
    others = [tmp_path / name for name in ("link.tsv", "other.fq.gz", "training.csv", "commented.txt")]
    for out in (reads, *others, folder / "best.model", folder / "run" / "run.json"):
        before = out.read_bytes()
        with pytest.raises(UsageError, match="another name"):
            model.predict_files(reads, out)
        assert out.read_bytes() == before


def test_the_counts_do_not_replace_standard_input(folder, cli, tmp_path):
    (reads := tmp_path / "reads.csv").write_text("id,sequence\na," + "ACGT" * 20)
    with reads.open() as stream:
        done = cli("predict", folder / "best.model", "-", "--counts", reads, stdin=stream, status=2)
    assert "already in use" in done.stderr and reads.read_text().startswith("id,sequence")


def test_memory_does_not_grow_with_the_file(folder, model, tmp_path):
    (tmp_path / "more.fastq").write_bytes((folder / "reads.fastq").read_bytes() * 5)
    peaks = []
    for path in (folder / "reads.fastq", folder / "reads.fastq", tmp_path / "more.fastq"):
        tracemalloc.start()
        model.predict_files(path, tmp_path / "calls.tsv", workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
