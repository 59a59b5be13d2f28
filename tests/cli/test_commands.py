"""The commands that run an experiment and print it, as a user types them."""

import csv
import io
import json
import subprocess
import sys

import pytest
from lab import Lab

import seqgrid


@pytest.fixture(scope="module")
def done(tmp_path_factory, client):
    lab = Lab(tmp_path_factory.mktemp("done"))
    seqgrid.run(lab.spec(), lab.out, client)
    return lab


def test_help_loads_no_scientific_library():
    command = [sys.executable, "-X", "importtime", "-m", "seqgrid", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not {"numpy", "pydantic", "dask", "rich"} & set(result.stderr.split())
    for name in [
        "demo",
        "inspect",
        "init",
        "run",
        "status",
        "table",
        "report",
        "dashboard",
        "export",
        "predict",
        "scan",
    ]:
        assert f"\n  {name} " in result.stdout


def test_tsv_json_and_python_give_the_same_table(done, cli):
    rows = json.loads(cli("table", done.out, "--format", "json").stdout)
    assert rows == seqgrid.open_run(done.out).rows()
    lines = list(
        csv.DictReader(io.StringIO(cli("table", done.out, "--format", "tsv").stdout), delimiter="\t")
    )
    assert list(lines[0])[:8] == ["model", "length", "overlap", "split", "train", "subset", "level", "top1"]
    assert [float(line["top1"]) for line in lines] == pytest.approx([row["top1"] for row in rows])
    assert {(row["model"], row["subset"], row["level"]) for row in rows} == {
        (model, subset, level)
        for model in ("sklearn", "prior")
        for subset in ("train", "validation", "test")
        for level in ("fragment", "sequence")
    }


def test_every_cell_is_listed_on_validation_only(done, cli):
    rows = json.loads(cli("table", done.out, "--all", "--format", "json").stdout)
    assert len(rows) == 7 * 2 * 2
    assert {row["subset"] for row in rows} == {"validation"}


def test_resuming_a_finished_run_needs_no_cluster(done, cli):
    fits = done.fits()
    result = cli("run", done.file(), "--out", done.out, "--scheduler", done.path / "never-read.json")
    assert "The best model is sklearn" in result.stdout
    assert f"Report: {done.out / 'report.html'}" in result.stderr
    assert done.fits() == fits
    assert cli("status", done.out).stdout == "finished: 36 of 36 fits done\n"


def test_a_closed_pipe_is_no_error(done):
    table = done.start("seqgrid", "table", done.out, "--all", "--format", "json")
    table.stdout.close()
    assert (table.stderr.read(), table.wait()) == ("", 0)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["table", "nowhere"], 1, "not a run folder"),
        (["run", "nowhere.toml", "--out", "out"], 2, "nowhere.toml: No such file"),
        (["run", "any.toml", "--out", "out", "--workers", "1", "--scheduler", "x"], 2, "Choose one of"),
        (["dashboard", "nowhere"], 1, "There is no folder"),
    ],
)
def test_errors_are_one_line_with_the_right_status(cli, tmp_path, arguments, status, message):
    result = cli(*arguments, status=status, cwd=tmp_path)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_the_demo_runs_both_papers(cli, tmp_path):
    result = cli("demo", cwd=tmp_path)
    for model in ("rbf-svm", "splice-hierarchy", "site-boost", "markov", "prior"):
        assert f"\n{model} " in result.stdout
    assert result.stderr.endswith("Report: seqgrid-demo/report.html\n")
    assert len(list(tmp_path.glob("seqgrid-demo/*/report.html"))) == 3
