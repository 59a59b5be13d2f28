"""What a run needs from a cluster, and the clusters that are already there: a scheduler, or a client."""

import asyncio
import json
import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from seqgrid.errors import SeqgridError, UsageError
from seqgrid.store.folder import RunFolder

if TYPE_CHECKING:
    from distributed import Client, Security

CONNECT_SECONDS = 10


class Cluster(Protocol):
    @property
    def capacity(self) -> tuple[int, int] | None:
        """Workers, and the bytes that each has, if that is known before connecting."""

    def connect(self, folder: RunFolder, tasks: int) -> AbstractContextManager["Client"]: ...


@dataclass(frozen=True)
class Scheduler:
    """A running scheduler, by address or scheduler file. TLS files default to Dask's own configuration."""

    address: str
    ca_file: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    capacity = None

    @contextmanager
    def connect(self, folder: RunFolder, tasks: int) -> Iterator["Client"]:
        from distributed import Client, Security
        from distributed.utils import silence_logging_cmgr

        files = {"tls_ca_file": self.ca_file, "tls_client_cert": self.cert, "tls_client_key": self.key}
        given = {name: str(path) for name, path in files.items() if path}
        security = Security(require_encryption=True, **given) if given else Security()
        address = self._address()
        if "://" not in address and security.require_encryption:
            address = f"tls://{address}"
        with silence_logging_cmgr(logging.CRITICAL):
            try:
                asyncio.run(_knock(address, security))
            except (OSError, TypeError, RuntimeError, ValueError) as error:
                cause = "no TLS keys were given" if isinstance(error, TypeError) else error.__cause__ or error
                raise SeqgridError(
                    f"Cannot connect to the scheduler {address}: {cause}."
                    " One that uses TLS needs the right --tls-ca-file, --tls-cert and --tls-key."
                ) from error
            with Client(address, security=security, timeout=CONNECT_SECONDS, set_as_default=False) as client:
                yield client

    def _address(self) -> str:
        if ":" in self.address and not Path(self.address).is_file():
            return self.address
        try:
            return json.loads(Path(self.address).read_bytes())["address"]
        except (OSError, ValueError, KeyError, TypeError):
            raise UsageError(
                f"--scheduler {self.address} is neither a scheduler file nor an address with a port."
            ) from None


async def _knock(address: str, security: "Security") -> None:
    """A `Client` that fails to connect takes long to go, and prints tracebacks as it does."""
    from distributed.comm import connect

    comm = await connect(address, timeout=CONNECT_SECONDS, **security.get_connection_args("client"))
    comm.abort()


@dataclass(frozen=True)
class Borrowed:
    client: "Client"
    capacity: tuple[int, int] | None = None

    def connect(self, folder: RunFolder, tasks: int) -> AbstractContextManager["Client"]:
        return nullcontext(self.client)


def capacity_of(client: "Client") -> tuple[int, int]:
    """The workers, and the bytes that any task can count on, whichever worker takes it."""

    def share(dask_worker: Any) -> int:
        from distributed.system import MEMORY_LIMIT

        return (dask_worker.memory_manager.memory_limit or MEMORY_LIMIT) // dask_worker.state.nthreads

    shares = client.run(share)
    return len(shares), min(shares.values())
