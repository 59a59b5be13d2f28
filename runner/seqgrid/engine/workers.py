"""Making sure that a worker is fit for the run."""

import hashlib
import os
import secrets
import socket
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import seqgrid
from seqgrid.errors import SeqgridError
from seqgrid.store.folder import RunFolder

if TYPE_CHECKING:
    from distributed import Client


@cache
def fingerprint() -> str:
    """The version, and a hash of the code that decides results: two checkouts can share a version."""
    package = Path(seqgrid.__file__).parent
    hashed = hashlib.sha256()
    for layer in ("data", "models", "store", "results", "engine"):
        for path in sorted((package / layer).rglob("*.py")):
            hashed.update(path.read_bytes())
    return f"{seqgrid.__version__}+{hashed.hexdigest()[:8]}"


def prepare_worker(folder: RunFolder, expected: str | None) -> None:
    """Run by every task, because workers may join, or be started by others, at any time."""
    from threadpoolctl import threadpool_limits

    if expected and fingerprint() != expected:
        raise SeqgridError(f"A worker on {socket.gethostname()} has seqgrid {fingerprint()}, not {expected}.")
    if not folder.manifest_path.exists():
        raise SeqgridError(f"A worker on {socket.gethostname()} cannot see the run folder {folder.path}.")
    threadpool_limits(1)


def check_workers(client: "Client", folder: RunFolder) -> None:
    """Raise an error that names each worker with another seqgrid, or without the run folder."""

    # Nested, so that it travels by value and runs even where seqgrid is not installed.
    def probe(token: str, expected: str) -> str | None:
        try:
            from seqgrid.engine.workers import fingerprint
        except ImportError as error:
            return f"cannot import seqgrid ({error})"
        if fingerprint() != expected:
            return f"has seqgrid {fingerprint()}, not {expected}"
        if not os.path.exists(token):
            return f"does not see the run folder {os.path.dirname(token)}"
        return None if os.access(os.path.dirname(token), os.W_OK) else "cannot write to the run folder"

    token = folder.path / f".probe-{secrets.token_hex(6)}"
    token.touch()
    try:
        faults = client.run(probe, str(token), fingerprint())
    finally:
        token.unlink()
    if lines := [f"Worker {address} {fault}." for address, fault in sorted(faults.items()) if fault]:
        raise SeqgridError("\n".join(lines))
