from importlib.resources import files
from pathlib import Path

import pytest

import seqgrid
from seqgrid.engine.grids import build_grids
from seqgrid.engine.spec import load_experiment
from seqgrid.errors import DataError

PAPER = sorted(Path(__file__).parents[3].glob("experiments/lumini-nanni-2006*.toml"))


def test_the_papers_experiments_are_valid():
    kinds = {grid.kind for path in PAPER for grid in build_grids(load_experiment(path)[0])}
    assert kinds >= {
        "splice-hierarchy",
        "subspace",
        "rank-svm",
        "pca-svm",
        "edit-nn",
        "site-boost",
        "sklearn",
    }


def test_the_demo_lands_near_the_paper(tmp_path):
    table = seqgrid.run(files("seqgrid") / "demo" / "splice.toml", tmp_path / "run", workers=1).table()
    errors = 100 - 100 * table[table.subset == "test"].set_index("model").top1
    paper = {"splice-hierarchy": 3.95, "subspace": 9.54, "rank-svm": 4.43, "pca-svm": 5.54}
    assert errors[list(paper)].to_dict() == pytest.approx(paper, abs=1.5)
    assert errors.idxmin() == "site-boost"


@pytest.mark.parametrize(
    ("lengths", "message"),
    [
        ([40, 40, 39, 40], "one length.*Record 'w2' has 39 letters, but 'w0' has 40"),
        ([12] * 4, "too short for the rules.*Record 'w0'"),
    ],
)
def test_windows_that_cannot_work_are_named(tmp_path, lengths, message):
    records = (f">w{at} label={'ab'[at % 2]}\n{('ACGT' * 10)[:size]}\n" for at, size in enumerate(lengths))
    (tmp_path / "windows.fasta").write_text("".join(records))
    experiment = {"data": {"path": str(tmp_path / "windows.fasta")}, "model": [{"kind": "splice-hierarchy"}]}
    with pytest.raises(DataError, match=message):
        seqgrid.run(experiment, tmp_path / "run", workers=1)
