import random
import shutil
import tomllib
from pathlib import Path

import pytest

from seqgrid.data.load import read_dataset
from seqgrid.data.source import Source
from seqgrid.engine.spec import load_experiment
from seqgrid.engine.starter import starter
from seqgrid.errors import DataError


def written(path, **options):
    return tomllib.loads(starter(Source(path=str(path), **options), Path())[0])


def kinds(experiment):
    return {model["kind"] for model in experiment["model"]}


def test_windows_get_site_models_and_genes_do_not():
    assert "site-boost" in kinds(written("builtin:splice"))
    assert kinds(written("builtin:markers17")) == {"markov", "kmer-bayes", "composition-svm"}


def test_a_group_decides_the_split(inputs):
    assert written(inputs / "clean.fasta")["split"]["by"] == "similarity"
    assert written(inputs / "clean.fasta", group="1")["split"]["by"] == "group"


def test_one_genome_a_class_is_cut_into_fragments(tmp_path):
    rng = random.Random(0)
    for name in "abc":
        (tmp_path / f"{name}.fa").write_text(">chromosome\n" + "".join(rng.choices("ACGT", k=5000)))
    experiment = written(tmp_path)
    assert (experiment["fragments"], experiment["split"]["by"]) == ({"length": 150}, "fragment")
    assert "site-boost" not in kinds(experiment)


def test_a_label_that_leaves_nothing_to_test_is_refused(inputs):
    with pytest.raises(DataError, match="Choose a broader label"):
        written(inputs / "clean.fasta", label="1")


@pytest.mark.parametrize(
    "name", ['my "best" genes.fa', "gènes 世界.fa", "a[1]*.fa", "back\\slash #.fa", "~x.fa"]
)
@pytest.mark.parametrize("folder", [".", "else [where]/deeper"])
def test_odd_names_are_found_again_from_another_folder(
    name, folder, inputs, clean, records, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(inputs / "clean.fasta", name)
    spec = tmp_path / folder / "x.toml"
    text = starter(Source(path=name), Path(folder))[0]
    spec.parent.mkdir(parents=True, exist_ok=True)
    spec.write_bytes(text.encode())
    monkeypatch.chdir(inputs)
    experiment, base, _ = load_experiment(spec)
    assert records(read_dataset(experiment.source, base)) == clean
