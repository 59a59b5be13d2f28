"""Experiment files are checked before any work."""

from pathlib import Path

import pytest

import seqgrid
from seqgrid.engine.grids import build_grids, kept_cells
from seqgrid.engine.plan import count_fragments
from seqgrid.engine.spec import load_experiment
from seqgrid.errors import DataError, UsageError

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
SVM = {"kind": "rbf-svm", "C": [1, 2]}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"fragment": {"length": 20}}, "no key 'fragment'. Did you mean 'fragments'"),
        ({"fragments": {"lenght": 20}}, "Did you mean 'length'"),
        ({"fragments": {"length": 20, "overlap": 50}}, "overlap = 50 should be less than 1"),
        ({"split": {"by": "sequnce"}}, "Did you mean 'sequence'"),
        ({"split": {"train": 1.5}}, "train = 1.5 must be a share"),
        ({"split": {"by": "group"}}, "needs the column or header key"),
        ({"evaluate": {"select": "test_max"}}, "Did you mean 'test-max'"),
        ({"model": [{"kind": "rbf_svm"}]}, "Did you mean 'rbf-svm'"),
        ({"model": [SVM | {"gama": 1}]}, "Did you mean 'gamma'"),
        ({"model": [SVM | {"C": -1}]}, "C = -1 should be greater than 0"),
        ({"model": [SVM, SVM]}, "Two models are called"),
        ({"model": [{"kind": "sklearn", "estimator": "sklearn.svm.SVM"}]}, "Did you mean 'SV"),
        ({"model": [{"kind": "sklearn", "max_itre": 5}]}, "Did you mean 'max_iter'"),
        ({"model": [SVM], "exclude": [{"c": 1}]}, "Did you mean 'C'"),
        ({"model": [SVM], "exclude": [{"length": 25}]}, "no length = 25"),
        ({"model": [SVM], "exclude": [{"C": [1, 2]}]}, "leaves nothing"),
        ({"model": [SVM | {"C": list(range(1, 999)), "gamma": list(range(1, 999))}]}, "limit is 200,000"),
    ],
)
def test_a_slip_is_named_and_nothing_is_written(lab, tables, message):
    with pytest.raises(UsageError, match=message):
        seqgrid.run(lab.spec(**tables), lab.out)
    assert not lab.out.exists()


def test_windows_of_unequal_length_name_a_record(lab):
    spec = lab.spec(model=[SVM])
    del spec["fragments"]
    with pytest.raises(DataError, match=r"one length.*Record 'g\d"):
        seqgrid.run(spec, lab.out)


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.glob("*.toml")), ids=lambda path: path.name)
def test_shipped_experiments_are_valid(path):
    assert build_grids(load_experiment(path)[0])


def test_the_papers_grid_is_34_settings_of_64_cells():
    experiment = load_experiment(EXPERIMENTS / "liu-2019.toml")[0]
    svm = build_grids(experiment)[0]
    sizes = [len(kept_cells(experiment, svm, setting)) for setting in experiment.settings()]
    assert [size for size in sizes if size] == [64] * 34


def test_counts_agree_with_sliding_a_window_by_hand(lab):
    lengths = [len(line.split()[2]) for line in lab.genes.read_text().splitlines()[1:]]
    spec = lab.spec(fragments={"length": [10, 30], "overlap": [0, 0.25, 0.75]}, split={"by": "fragment"})
    steps = [10, 8, 3, 30, 23, 8]
    for row, step in zip(count_fragments(spec), steps, strict=True):
        assert row["rows"] == sum(len(range(0, length - row["length"] + 1, step)) for length in lengths)
        assert row["train_rows"] + row["test_rows"] == row["rows"]
        assert abs(row["train_rows"] - 0.8 * row["rows"]) <= 1
