"""Where things are in a run folder. No stored path is absolute, so the folder can be moved."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from seqgrid.data.fragments import Cut
from seqgrid.errors import DataError, SeqgridError
from seqgrid.store.files import publish
from seqgrid.store.manifest import FORMAT, Manifest

Shelf = Literal["data", "fragments", "splits", "pieces", "results", "scores", "failures"]
SHELVES: tuple[Shelf, ...] = get_args(Shelf)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def manifest_path(self) -> Path:
        return self.path / "run.json"

    @property
    def activity_path(self) -> Path:
        return self.path / "activity.json"

    @property
    def report_path(self) -> Path:
        return self.path / "report.html"

    def sequences(self, data_key: str) -> Path:
        return self.path / "data" / f"{data_key}.zarr"

    def fragments(self, data_key: str, cut: Cut) -> Path:
        return self.path / "fragments" / f"length{cut.length}-step{cut.step}-{data_key}.zarr"

    def record(self, shelf: Shelf, key: str) -> Path:
        return self.path.joinpath(shelf, f"{key}.zst")

    def keys(self, shelf: Shelf) -> set[str]:
        """The records on a shelf. Listing also makes an NFS client look afresh."""
        names = os.listdir(self.path / shelf) if (self.path / shelf).is_dir() else []
        return {name.removesuffix(".zst") for name in names if name.endswith(".zst")}

    def clear(self, shelf: Shelf) -> None:
        for key in self.keys(shelf):
            self.record(shelf, key).unlink(missing_ok=True)

    def read_manifest(self) -> Manifest:
        if not self.manifest_path.is_file():
            within = ", ".join(str(found.parent) for found in sorted(self.path.glob("*/run.json"))[:5])
            hint = f" It holds runs; name one, such as {within}." if within else ""
            raise DataError(f"{self.path} is not a run folder: it has no run.json.{hint}")
        try:
            return Manifest.model_validate(self._read_known_format())
        except DataError:
            raise
        except ValueError as error:
            raise DataError(
                f"{self.manifest_path} is damaged. Run the experiment again to rewrite it."
            ) from error

    def _read_known_format(self) -> object:
        content = json.loads(self.manifest_path.read_bytes())
        if (
            isinstance(content, dict)
            and isinstance(content.get("format"), int)
            and content["format"] > FORMAT
        ):
            raise DataError(
                f"{self.path} was written by a newer seqgrid (format {content['format']}). Upgrade."
            )
        return content

    def write_manifest(self, manifest: Manifest) -> None:
        content = manifest.model_dump_json().encode()
        if not self.manifest_path.exists() or self.manifest_path.read_bytes() != content:
            with publish(self.manifest_path) as stream:
                stream.write(content)

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Hold the folder for one run. The lock is the kernel's, so it ends with its process."""
        from filelock import FileLock, Timeout

        self._refuse_foreign_files()
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / ".seqgrid").touch()
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise SeqgridError(f"{self.path} is in use by another run. Wait for it, or stop it.") from None
        try:
            for shelf in SHELVES:
                (self.path / shelf).mkdir(exist_ok=True)
                self._remove_drafts(self.path / shelf)
            yield
        finally:
            lock.release()

    def _refuse_foreign_files(self) -> None:
        try:
            content = self._read_known_format()
        except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
            content = None
        if (self.path / ".seqgrid").exists() or (isinstance(content, dict) and "searches" in content):
            return
        for path in (
            self.manifest_path,
            self.activity_path,
            self.report_path,
            *map(self.path.joinpath, SHELVES),
        ):
            if path.exists():
                raise DataError(
                    f"{self.path} is not a run folder, and has its own {path.name}. Choose another."
                )

    @staticmethod
    def _remove_drafts(shelf: Path) -> None:
        for draft in shelf.glob(".*.part"):
            if draft.is_dir():
                shutil.rmtree(draft, ignore_errors=True)
            else:
                draft.unlink(missing_ok=True)
