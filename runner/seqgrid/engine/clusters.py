"""What a run needs from a cluster, and the clusters that are already there: a scheduler, or a client."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from seqgrid.errors import SeqgridError, UsageError
from seqgrid.store.folder import RunFolder

if TYPE_CHECKING:
    from distributed import Client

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

        files = {"tls_ca_file": self.ca_file, "tls_client_cert": self.cert, "tls_client_key": self.key}
        given = {name: str(path) for name, path in files.items() if path}
        is_file = Path(self.address).is_file()
        if not is_file and ":" not in self.address:
            raise UsageError(
                f"--scheduler {self.address} is neither a scheduler file nor an address with a port."
            )
        try:
            security = Security(require_encryption=True, **given) if given else None
            where = {"scheduler_file" if is_file else "address": self.address}
            client = Client(**where, security=security, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, TypeError, RuntimeError, ValueError) as error:
            raise SeqgridError(
                f"Cannot connect to the scheduler {self.address}: {error.__cause__ or error}."
                " One that uses TLS needs the right --tls-ca-file, --tls-cert and --tls-key."
            ) from error
        with client:
            yield client


@dataclass(frozen=True)
class Borrowed:
    client: "Client"
    capacity = None

    def connect(self, folder: RunFolder, tasks: int) -> AbstractContextManager["Client"]:
        return nullcontext(self.client)


def task_memory(client: "Client") -> int:
    """The bytes that any task can count on, whichever worker takes it."""

    def share(dask_worker: Any) -> int:
        from distributed.system import MEMORY_LIMIT

        return (dask_worker.memory_manager.memory_limit or MEMORY_LIMIT) // dask_worker.state.nthreads

    return min(client.run(share).values())
