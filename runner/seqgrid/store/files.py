"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def draft_of(path: Path) -> Path:
    """A hidden name beside `path` that no other writer, on any host, will pick."""
    return path.with_name(f".{path.name}.{secrets.token_hex(6)}.part")


@contextmanager
def publish(path: Path) -> Iterator[BinaryIO]:
    """Write to a draft, and rename it to `path` once the block ends without an error."""
    draft = draft_of(path)
    try:
        with open(draft, "xb") as stream:
            yield stream
        os.replace(draft, path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)
