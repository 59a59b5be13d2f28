import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqgrid
from seqgrid.errors import DataError

# Every release must open this file and give these calls. Never write it again: add a file for a new format.
FORMAT_1 = Path(__file__).with_name("format-1.model")
CALLS = Path(__file__).with_name("format-1.tsv")


def altered(folder, header=None, **arrays):
    with zipfile.ZipFile(FORMAT_1) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | (header or {}))
    for name, array in arrays.items():
        np.save(stream := io.BytesIO(), array)
        members[f"model/{name}.npy"] = stream.getvalue()
    with zipfile.ZipFile(folder / "altered.model", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return folder / "altered.model"


def test_format_1_opens_and_gives_the_same_calls():
    expected = pd.read_csv(CALLS, sep="\t")
    calls = seqgrid.load_model(FORMAT_1).predict(expected.read)
    assert calls.label.tolist() == expected.label.tolist()
    np.testing.assert_allclose(calls.confidence, expected.confidence, atol=2e-4)


def test_the_file_is_json_and_plain_arrays():
    with np.load(FORMAT_1, allow_pickle=False) as archive:
        header = json.loads(archive["model.json"])
        kinds = {archive[name].dtype.kind for name in archive.files if name != "model.json"}
    assert (header["version"], header["kind"]) == (1, "markov") and kinds <= set("biufU")


@pytest.mark.parametrize("header", [{"version": 2}, {"kind": "future"}, {"kind_version": 99}])
def test_a_newer_file_asks_for_an_upgrade(tmp_path, header):
    with pytest.raises(DataError, match="newer seqgrid"):
        seqgrid.load_model(altered(tmp_path, header))


@pytest.mark.parametrize(
    "arrays",
    [
        {"log_prior_": np.array([{"pickled": 1}])},
        {"table_": np.zeros((3, 32), np.int16)},
        {"class_count_": np.arange(40)},
        {"trusted": np.array(["builtins.print"])},
    ],
    ids=lambda arrays: next(iter(arrays)),
)
def test_arrays_that_do_not_belong_are_refused(tmp_path, arrays):
    with pytest.raises(DataError, match="damaged"):
        seqgrid.load_model(altered(tmp_path, **arrays))


def test_damage_anywhere_is_reported_or_harmless(tmp_path):
    content, path = FORMAT_1.read_bytes(), tmp_path / "damaged.model"
    reads = pd.read_csv(CALLS, sep="\t").read
    expected = seqgrid.load_model(FORMAT_1).predict(reads)
    for place in np.random.default_rng(0).integers(len(content), size=150):
        path.write_bytes(content[:place])
        with pytest.raises(DataError, match=r"damaged\.model"):
            seqgrid.load_model(path)
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x10]) + content[place + 1 :])
        try:
            model = seqgrid.load_model(path)
        except DataError:
            continue
        pd.testing.assert_frame_equal(model.predict(reads), expected)


def test_other_files_are_named_as_such(tmp_path):
    with pytest.raises(DataError, match="not a seqgrid model file"):
        seqgrid.load_model(CALLS)
    with pytest.raises(DataError, match="is a folder"):
        seqgrid.load_model(tmp_path)
