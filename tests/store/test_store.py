"""Stored things are whole or noticed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import seqgrid
from seqgrid.data.fragments import Cut
from seqgrid.data.sequences import Sequences
from seqgrid.engine.winner import winner
from seqgrid.errors import DataError
from seqgrid.results.status import status
from seqgrid.store import matrices
from seqgrid.store.files import publish
from seqgrid.store.folder import RunFolder
from seqgrid.store.records import DamagedError, read_arrays, read_summary, write_record


def test_no_flipped_bit_or_cut_changes_a_record_unnoticed(tmp_path):
    path, arrays = tmp_path / "key.zst", {"a": np.arange(12.0).reshape(3, 4), "none": np.empty(0, np.int8)}
    write_record(path, {"x": 1}, arrays)
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place])
        assert read_summary(path) is None
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        if read_summary(path) is not None:
            assert read_summary(path) == {"x": 1}
            np.testing.assert_equal(read_arrays(path), arrays)


def test_a_record_under_another_name_is_not_served(tmp_path):
    write_record(tmp_path / "one.zst", {}, {})
    assert read_summary((tmp_path / "one.zst").rename(tmp_path / "other.zst")) is None


def test_a_missing_chunk_is_never_read_as_zeros(tmp_path):
    path = tmp_path / "fragments.zarr"
    matrices.write_fragments(path, Sequences.of(["ACGTACGTAC"]), Cut(4, 2))
    assert matrices.is_whole(path)
    (path / "matrix" / "c" / "0" / "0").unlink()
    assert not matrices.is_whole(path)
    with pytest.raises(DamagedError):
        matrices.read_array(path, "matrix")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), publish(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("file", "old")]


def test_a_folder_of_the_users_own_is_not_taken_over(tmp_path):
    (tmp_path / "results").mkdir()
    with pytest.raises(DataError, match="has its own results"), RunFolder(tmp_path).claim():
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["results"]


def test_a_folder_of_format_1_opens_whole(tmp_path):
    """The archive is what the first release wrote. Never make it again."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    run = seqgrid.open_run(tmp_path / "run")
    assert status(run).state == "finished"
    for name, rows in json.loads((tmp_path / "tables.json").read_text()).items():
        for now, then in zip(run.rows(name), rows, strict=True):
            assert {column: now[column] for column in then} == pytest.approx(then, abs=0.01)
    assert len(winner(tmp_path / "run").dataset) == 80


def test_a_newer_format_is_neither_read_nor_overwritten(tmp_path):
    folder = RunFolder(tmp_path)
    folder.manifest_path.write_text(json.dumps({"format": 99}))
    for attempt in (folder.read_manifest, folder.claim().__enter__):
        with pytest.raises(DataError, match="newer seqgrid"):
            attempt()
