"""Running, resuming and extending, and whether the numbers are honest."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import zarr
from lab import ALPHAS, comparable, wait_for, write_genes
from sklearn.naive_bayes import BernoulliNB

import seqgrid
from seqgrid.data.load import read_dataset
from seqgrid.data.source import Source
from seqgrid.data.splits import FIT, TEST, VALIDATION
from seqgrid.errors import DataError
from seqgrid.results.verdict import standings
from seqgrid.store.records import read_arrays

SVM = {"kind": "rbf-svm", "C": [0.25, 4], "gamma": [0.0625, 1]}


def row(run, **wanted):
    (found,) = [one for one in run.rows() if wanted.items() <= one.items()]
    return found


def sides(run, trial):
    return read_arrays(run.folder.record("splits", trial.split_key))["side"]


def test_one_worker_and_two_give_identical_tables(lab):
    spec = lab.spec(model=[SVM, {"kind": "markov"}, *lab.spec()["model"]])
    environment = dict(os.environ)
    one, two = (seqgrid.run(spec, lab.path / f"on{workers}", workers=workers) for workers in (1, 2))
    assert not one.failures
    assert comparable(one) == comparable(two)
    assert dict(os.environ) == environment


def test_an_extended_grid_reuses_the_rest_and_agrees_with_a_fresh_run(lab, client, undisturbed):
    seqgrid.run(lab.spec(ALPHAS[:0:-1], fragments={"length": 30}, split={}), lab.out, client)
    before = lab.stored()
    seqgrid.run(lab.spec(), lab.out, client)
    assert lab.table() == undisturbed
    assert before.items() < lab.stored().items()
    fits = lab.fits()
    seqgrid.run(lab.spec(), lab.out, client)
    assert lab.fits() == fits


def test_an_extended_svm_grid_agrees_with_a_fresh_run(lab, client):
    seqgrid.run(lab.spec(model=[SVM | {"C": 4}]), lab.out, client)
    extended = seqgrid.run(lab.spec(model=[SVM]), lab.out, client).table(all=True)
    fresh = seqgrid.run(lab.spec(model=[SVM]), lab.path / "fresh", client).table(all=True)
    assert extended.cell.tolist() == fresh.cell.tolist()
    np.testing.assert_allclose(extended.top1, fresh.top1, atol=0.005)


def test_changed_data_is_never_served_old_results(lab, client):
    first = comparable(seqgrid.run(lab.spec(1.0), lab.out, client))
    times = lab.genes.stat()
    lab.genes.write_text(lab.genes.read_text().replace("\tb\t", "\tc\t", 5))
    os.utime(lab.genes, ns=(times.st_atime_ns, times.st_mtime_ns))
    again = comparable(seqgrid.run(lab.spec(1.0), lab.out, client))
    assert again != first
    assert again == comparable(seqgrid.run(lab.spec(1.0), lab.path / "fresh", client))


def test_cells_that_turn_out_slow_are_stored_one_by_one(lab):
    (hold := lab.path / "hold-4.0").touch()
    run = lab.start_run(lab.spec([1.0, 2.0, 4.0], 1.1, split={}, fragments={"length": 20}), "--workers", 2)
    wait_for(lambda: len(lab.stored()) == 4)  # the two free cells, and the prior's two fits
    hold.unlink()
    assert run.wait() == 0
    assert len(lab.fits()) == 4


def test_a_folder_can_be_moved(lab, client):
    before = comparable(seqgrid.run(lab.spec(1.0), lab.out, client))
    fits = lab.fits()
    moved = shutil.move(lab.out, lab.path / "elsewhere")
    assert comparable(seqgrid.run(lab.spec(1.0), moved, client)) == before
    assert lab.fits() == fits


def test_shuffled_labels_score_like_the_prior(lab, client):
    genes = read_dataset(Source(path="builtin:markers17", label="species"), lab.path)
    random = np.random.default_rng(0)
    kept = random.permutation(len(genes))[:600]
    labels = random.permutation(np.array(genes.labels)[kept])
    lines = (
        f"{label}\t{text[:120]}\n"
        for label, text in zip(labels, genes.sequences.take(kept).strings(), strict=True)
    )
    lab.genes.write_text("label\tsequence\n" + "".join(lines))
    spec = lab.spec(model=[SVM], fragments={"length": 20}, split={"repeats": 2, "train": 0.6})
    run = seqgrid.run(spec, lab.out, client)
    for level in ("fragment", "sequence"):
        svm, prior = (row(run, model=name, subset="test", level=level) for name in ("rbf-svm", "prior"))
        assert svm["top1"] == pytest.approx(prior["top1"], abs=0.04)
        assert svm["top10"] == pytest.approx(prior["top10"], abs=0.06)


def test_only_the_fragment_split_puts_a_sequence_on_both_sides(lab, client):
    split = {"by": ["fragment", "sequence", "similarity"], "repeats": 2}
    run = seqgrid.run(lab.spec(1.0, split=split, fragments={"length": 20, "overlap": 0.5}), lab.out, client)
    for search in run.manifest.searches:
        trial = run.trial(search)
        stored = read_arrays(run.folder.record("results", run.key(search, "test", 0)))
        shared = np.intersect1d(stored["train.sequence"], stored["test.sequence"])
        assert bool(len(shared)) == (trial.setting.split == "fragment") == (trial.leaks["similar"] > 0)


def test_tables_agree_with_a_computation_from_plain_zarr(lab, client):
    run = seqgrid.run(lab.spec(split={}, fragments={"length": 20, "overlap": 0.25}), lab.out, client)
    (path,) = lab.out.glob("fragments/*.zarr")
    stored = zarr.open(path, mode="r")
    matrix, source, offset = (stored[name][:] for name in ("matrix", "sequence", "offset"))
    _, labels, texts = np.loadtxt(lab.genes, str, skiprows=1).T
    letters = np.array(list(stored.attrs["alphabet"]))[matrix]
    assert ["".join(one) for one in letters] == [
        texts[s][o : o + 20] for s, o in zip(source, offset, strict=True)
    ]

    X, y = np.eye(4)[matrix].reshape(len(matrix), -1), labels[source]
    side = sides(run, run.manifest.trials[0])[source]

    def accuracy(alpha, fitted, scored):
        model = BernoulliNB(alpha=alpha).fit(X[fitted], y[fitted])
        evidence = model.predict_log_proba(X) - model.class_log_prior_
        genes = np.unique(source[scored])
        sums = np.array([evidence[source == gene].sum(0) + model.class_log_prior_ for gene in genes])
        return model.score(X[scored], y[scored]), np.mean(model.classes_[sums.argmax(1)] == labels[genes])

    validation = {alpha: accuracy(alpha, side == FIT, side == VALIDATION)[1] for alpha in ALPHAS}
    cells = run.table(all=True).query("model == 'sklearn' and level == 'sequence'")
    assert dict(zip(cells.alpha, cells.top1, strict=True)) == pytest.approx(validation)
    chosen = cells.query("chosen == 1").alpha.item()
    assert validation[chosen] == max(validation.values())
    tested = [row(run, model="sklearn", subset="test", level=one)["top1"] for one in ("fragment", "sequence")]
    assert tested == pytest.approx(accuracy(chosen, side != TEST, side == TEST))
    assert [int(rows) for _, rows, *_ in lab.fits()].count((side != TEST).sum()) == 1


def test_test_max_takes_each_columns_maximum_and_says_so(lab, client):
    spec = lab.spec(split={"train": [0.6, 1.0]}, fragments={"length": 20}, evaluate={"select": "test-max"})
    run = seqgrid.run(spec, lab.out, client)
    keys, tops = ["model", "train", "subset", "level"], ["top1", "top2"]
    table = run.table().set_index(keys).sort_index()
    assert table[tops].equals(run.table(all=True).groupby(keys)[tops].max())
    assert set(table.selection) == {"test-max (optimistic)"}
    assert set(table.query("train == 1").index.get_level_values("subset")) == {"train"}


def test_a_given_test_set_is_scored_and_its_copies_counted(lab, client):
    lines = lab.genes.read_text().splitlines()
    others = write_genes(lab.path / "test.tsv", seed=1).read_text().splitlines()[1:16]
    (lab.path / "test.tsv").write_text("\n".join([*lines[:6], *(f"other{line}" for line in others)]))
    data = {"path": str(lab.genes), "label": "label", "test": str(lab.path / "test.tsv")}
    run = seqgrid.run(lab.spec(1.0, data=data, split={}, fragments={"length": 20}), lab.out, client)
    (split,) = run.rows("splits")
    assert (split["train_sequences"], split["test_sequences"], split["test_identical"]) == (80, 20, 0.25)


def test_a_sequence_too_short_for_a_fragment_is_a_miss(lab, client):
    run = seqgrid.run(lab.spec(1.0, split={}, fragments={"length": 150}), lab.out, client)
    lengths = np.char.str_len(np.loadtxt(lab.genes, str, skiprows=1)[:, 2])
    long_enough = np.mean(lengths[sides(run, run.manifest.trials[0]) == TEST] >= 150)
    assert 0 < long_enough < 1
    assert row(run, model="sklearn", subset="test", level="sequence")["top10"] == long_enough


def test_short_sequences_of_a_given_test_set_are_misses_under_any_split(lab, client):
    data = {"path": str(lab.genes), "label": "label", "test": str(write_genes(lab.path / "test.tsv", seed=1))}
    spec = lab.spec(1.0, data=data, split={"by": "fragment"}, fragments={"length": 150})
    tested = row(seqgrid.run(spec, lab.out, client), model="sklearn", subset="test", level="sequence")
    assert tested["rows"] == 80 and tested["top10"] < 0.6


def test_log_loss_does_not_favour_a_length_that_skips_most_sequences(lab, client):
    spec = lab.spec(
        model=[{"kind": "markov"}], fragments={"length": [70, 170]}, evaluate={"measure": "log_loss"}
    )
    assert standings(seqgrid.run(spec, lab.out, client))[0][1].length == 70


def test_each_fold_tests_other_sequences(lab, client):
    run = seqgrid.run(lab.spec(1.0, split={"folds": 4}, fragments={"length": 20}), lab.out, client)
    assert (sum(sides(run, trial) == TEST for trial in run.manifest.trials) == 1).all()


def test_bad_input_leaves_earlier_results_untouched(lab, client):
    before = comparable(seqgrid.run(lab.spec(1.0), lab.out, client))
    lab.genes.write_text(lab.genes.read_text() + "bad\ta\tACGT??ACGT\n")
    with pytest.raises(DataError, match=r"genes\.tsv"):
        seqgrid.run(lab.spec(1.0), lab.out, client)
    assert lab.table() == before


def test_a_script_needs_no_main_guard_nor_a_short_temporary_path(lab, monkeypatch):
    (deep := lab.path / ("deep" * 25)).mkdir()
    monkeypatch.setenv("TMPDIR", str(deep))
    script = lab.path / "script.py"
    script.write_text(f"import seqgrid\nprint(len(seqgrid.run({lab.spec(1.0)}, 'out', workers=1).table()))\n")
    done = subprocess.run([sys.executable, script], cwd=lab.path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("24\n", "")
