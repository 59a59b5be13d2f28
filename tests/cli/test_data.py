import csv
import gzip
import json
import os
import random
import shlex
from pathlib import Path

import pytest

INPUTS = Path(__file__).parents[1] / "inputs"
CLASSES = {"Eubacterium_hallii": 4, "Treponema_pallidum": 4, "Vibrio_coralliilyticus": 4}


@pytest.mark.parametrize(
    "arguments", ["clean.fasta", "by_class", "unlabelled.fasta --labels taxonomy.tsv --label species"]
)
def test_inspect_counts(arguments, cli):
    found = json.loads(cli("inspect", *arguments.split(), "--json", cwd=INPUTS).stdout)
    assert (found["sequences"], found["bases"], found["classes"]) == (12, 1800, CLASSES)


def test_inspect_reads_a_compressed_pipe(cli, tmp_path):
    (tmp_path / "x").write_bytes(gzip.compress((INPUTS / "clean.fasta").read_bytes()))
    with open(tmp_path / "x") as stream:
        assert json.loads(cli("inspect", "-", "--json", stdin=stream).stdout)["classes"] == CLASSES


def test_inspect_shows_what_could_spoil_an_experiment(cli):
    text = ">a label=x\nAACC\n>b label=y\nGGTT\n>c label=x\nAN-RT\n"
    found = json.loads(cli("inspect", "-", "--json", input=text).stdout)
    assert found["conflicts"] == [{"ids": ["a", "b"], "labels": ["x", "y"]}]
    assert (found["duplicates"], found["too_small"], found["gaps_dropped"]) == (1, ["y"], 1)
    assert (found["ambiguous_bases"], found["ambiguous_sequences"]) == (2, 1)


def test_inspect_prints_any_label_on_any_terminal(cli):
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    shown = cli("inspect", "-", input=">a label=é\nAC\n>b label=\x1b[2J\nAG\n", env=plain).stdout
    assert r"1  \xe9" in shown
    assert r"1  \x1b[2J" in shown


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("refuse/duplicate_id.fasta", ["'g2'", "records 2 and "]),
        ("refuse/protein.fasta", ["record ", "letter ", "looks like protein"]),
        ("refuse/truncated.fasta.gz", ["truncated.fasta.gz is cut short"]),
        ("unlabelled.fasta --labels refuse/labels_missing.csv", ["'g11', 'g12'"]),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(arguments, named, cli, tmp_path):
    done = cli("init", *arguments.split(), "--out", tmp_path / "new/x.toml", cwd=INPUTS, status=1)
    assert all(part in done.stderr for part in named)
    assert (done.stdout, done.stderr.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])


def test_init_replaces_only_an_experiment_file_and_only_when_told(cli, tmp_path):
    for name, options in (("experiment.toml", []), ("genes.fa", ["--out", "genes.fa", "--force"])):
        (tmp_path / name).write_text("mine")
        cli("init", INPUTS / "clean.fasta", *options, cwd=tmp_path, status=2)
        assert (tmp_path / name).read_text() == "mine"


def test_what_init_suggests_runs_and_bad_input_later_leaves_its_results(cli, tmp_path):
    rng = random.Random(0)
    with open(tmp_path / "my promoters.data", "w") as stream:
        for number in range(80):
            left, right = ("".join(rng.choices("acgt", k=size)) for size in (20, 31))
            stream.write(
                f"{'+-'[number % 2]},P{number},\t\t{left}{['tataat', 'gccggc'][number % 2]}{right}\n"
            )
    said = cli("init", "my promoters.data", "--out", "it's here/x.toml", cwd=tmp_path).stdout
    spec = tmp_path / "it's here/x.toml"
    # The first model is enough to follow the path, and keeps the test quick.
    spec.write_text("[[model]]".join(spec.read_text().split("[[model]]")[:2]))
    command = shlex.split(said.partition("Next: seqgrid")[2])
    cli(*command, "--workers", 1, cwd=tmp_path)
    table = cli("table", command[-1], "--format", "tsv", cwd=tmp_path).stdout
    rows = csv.DictReader(table.splitlines(), delimiter="\t")
    top1 = {row["model"]: float(row["top1"]) for row in rows if row["subset"] == "test"}
    assert top1["site-boost"] > 0.9

    def contents():
        return {path: path.read_bytes() for path in (tmp_path / command[-1]).rglob("*") if path.is_file()}

    before = contents()
    with open(tmp_path / "my promoters.data", "a") as stream:
        stream.write("+,P80,\t\tacgt!cgt\n")
    assert "line 81 ('P80')" in cli(*command, cwd=tmp_path, status=1).stderr
    assert contents() == before


def test_a_negative_control_gives_a_table_with_no_rows(cli, tmp_path):
    spec = f"[data]\npath = '{INPUTS / 'clean.fasta'}'\n[[model]]\nkind = 'kmer-bayes'\nk = 6\n"
    (tmp_path / "x.toml").write_text(spec)
    cli("run", "x.toml", "--out", "run", "--workers", 1, cwd=tmp_path)
    cli("export", "run", "--out", "model", cwd=tmp_path)
    (heading,) = cli("predict", "model", INPUTS / "empty.fastq", cwd=tmp_path).stdout.splitlines()
    assert heading.startswith("id\tlabel\tconfidence")
