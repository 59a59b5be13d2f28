"""The format of every stored result: one checksummed zstd frame of a JSON line, then raw arrays."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import zstandard

from seqgrid.errors import DataError
from seqgrid.store.files import publish


class DamagedError(DataError):
    """A stored file is missing or fails its checksum."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is missing or damaged. Run the experiment again to rebuild it.")
        self.path = path

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)


def write_record(path: Path, summary: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    header = json.dumps({"name": path.name, "summary": summary, "arrays": layout}).encode()
    content = b"".join([header, b"\n", *(array.tobytes() for array in arrays.values())])
    with publish(path) as stream:
        stream.write(zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content))


def _open(path: Path) -> tuple[dict[str, Any], io.BytesIO]:
    try:
        content = io.BytesIO(zstandard.decompress(path.read_bytes()))
        header = json.loads(content.readline())
    except (FileNotFoundError, zstandard.ZstdError, ValueError, MemoryError) as error:
        raise DamagedError(path) from error
    if header["name"] != path.name:
        raise DamagedError(path)
    return header, content


def read_summary(path: Path) -> dict[str, Any] | None:
    """The summary of a record that is there and whole."""
    try:
        return _open(path)[0]["summary"]
    except DamagedError:
        return None


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    header, content = _open(path)
    arrays = {name: np.empty(shape, dtype) for name, (dtype, shape) in header["arrays"].items()}
    for array in arrays.values():
        content.readinto(array.reshape(-1).view(np.uint8).data)
    return arrays
