"""The model file: a zip archive of one JSON header and plain numpy arrays. Reading it runs no code."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from seqgrid import __version__
from seqgrid.errors import DataError
from seqgrid.store.files import publish

FORMAT = "seqgrid-model"
VERSION = 1  # every release opens all earlier versions
HEADER = "model.json"


def write_model(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    stamped = {"format": FORMAT, "version": VERSION, "seqgrid": __version__, **header}
    with (
        publish(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(HEADER, "w") as member:
            member.write(json.dumps(stamped, indent=1).encode())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_model(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if path.is_dir():
        raise DataError(f"{path} is a folder. Make a model file from a run with `seqgrid export`.")
    if not is_model_file(path):
        raise DataError(f"{path} is not a seqgrid model file. Make one with `seqgrid export`.")
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(HEADER))
            if header["format"] != FORMAT:
                raise ValueError(f"its format is not {FORMAT}")
            if header["version"] > VERSION:
                raise too_new(path, header)
            names = [name for name in archive.namelist() if name != HEADER]
            return header, {name.removesuffix(".npy"): _read_array(archive, name) for name in names}
    except DataError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        KeyError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise damaged(path, error) from error


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is only tested at the end
            raise ValueError(f"{name} is longer than it says")
        return array


def is_model_file(path: Path) -> bool:
    """Whether `path` is an archive that starts with the header, even if the rest is lost."""
    with open(path, "rb") as stream:
        start = stream.read(30 + len(HEADER))
    return start.startswith(b"PK\x03\x04") and start.endswith(HEADER.encode())


def damaged(path: Path, cause: Exception) -> DataError:
    return DataError(f"{path} is damaged or cut short ({cause}). Copy or export it again.")


def too_new(path: Path, header: Mapping[str, Any]) -> DataError:
    return DataError(
        f"{path} is from a newer seqgrid ({header.get('seqgrid')}) than {__version__}. Upgrade to open it."
    )
