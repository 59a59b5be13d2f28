"""Sequences and fragment matrices as zarr groups, which plain `zarr.open` reads too."""

import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from seqgrid.data import alphabet
from seqgrid.data.dataset import Dataset
from seqgrid.data.fragments import Cut
from seqgrid.data.sequences import Sequences
from seqgrid.store.files import draft_of
from seqgrid.store.records import DamagedError

CHUNK_BYTES = 8 << 20


def write_sequences(path: Path, dataset: Dataset) -> None:
    """`codes`, `offsets` and `labels`, and the `ids` and `classes` as JSON bytes."""
    with _new_group(path) as group:
        _write(group, "codes", dataset.sequences.codes)
        _write(group, "offsets", dataset.sequences.offsets)
        _write(group, "labels", dataset.class_index)
        for name, texts in (("ids", dataset.ids), ("classes", dataset.classes)):
            _write(group, name, np.frombuffer(json.dumps(texts).encode(), np.uint8))


def read_names(path: Path, name: str) -> list[str]:
    return json.loads(read_array(path, name).tobytes())


def read_sequences(path: Path) -> Sequences:
    return Sequences(read_array(path, "codes"), read_array(path, "offsets"))


def read_dataset(path: Path) -> Dataset:
    classes = read_names(path, "classes")
    labels = [classes[place] for place in read_array(path, "labels").tolist()]
    return Dataset(read_names(path, "ids"), read_sequences(path), labels)


def write_fragments(path: Path, sequences: Sequences, cut: Cut) -> None:
    """`matrix` (fragments, length), with each row's source in `sequence` and `offset`."""
    source, offset = cut.origins(sequences.lengths)
    with _new_group(path) as group:
        group.attrs.update(length=cut.length, step=cut.step)
        _write(group, "matrix", cut.rows(sequences, source, offset))
        _write(group, "sequence", source)
        _write(group, "offset", offset)


def read_array(path: Path, name: str) -> np.ndarray:
    """One whole array. zarr reads a missing chunk as zeros, so the content's own checksum decides."""
    try:
        stored = zarr.open_array(path / name, mode="r")
        values = np.asarray(stored[...])
    except (FileNotFoundError, ValueError, RuntimeError, TypeError, KeyError) as error:
        raise DamagedError(path) from error
    if stored.attrs.get("crc32") != zlib.crc32(values.reshape(-1).data):
        raise DamagedError(path)
    return values


def is_whole(path: Path) -> bool:
    try:
        for name in json.loads((path / "zarr.json").read_bytes())["attributes"]["arrays"]:
            read_array(path, name)
    except (FileNotFoundError, ValueError, KeyError):
        return False
    return True


@contextmanager
def _new_group(path: Path) -> Iterator[zarr.Group]:
    draft = draft_of(path)
    try:
        group = zarr.create_group(draft, attributes={"alphabet": alphabet.LETTERS})
        yield group
        group.attrs["arrays"] = sorted(group.array_keys())
        if not is_whole(path):
            shutil.rmtree(path, ignore_errors=True)
            draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write(group: zarr.Group, name: str, values: np.ndarray) -> None:
    rows = max(1, min(len(values), CHUNK_BYTES // (values.itemsize * int(np.prod(values.shape[1:])))))
    stored = group.create_array(
        name,
        shape=values.shape,
        dtype=values.dtype,
        chunks=(rows, *values.shape[1:]),
        compressors=[ZstdCodec(level=1), Crc32cCodec()],
        attributes={"crc32": zlib.crc32(values.reshape(-1).data)},
        config={"write_empty_chunks": True},
    )
    stored[...] = values
