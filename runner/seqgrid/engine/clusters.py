"""Where tasks run: this machine, a scheduler that is already there, or a client that the caller made."""

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import dask
import psutil
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from seqgrid.engine.workers import ONE_THREAD
from seqgrid.errors import SeqgridError, UsageError
from seqgrid.store.folder import RunFolder

if TYPE_CHECKING:
    from distributed import Client

# Given no address, Dask's HTTP servers listen on every interface, even with the dashboard off.
LOOPBACK = "127.0.0.1:0"
CONNECT_SECONDS = 10


class Cluster(Protocol):
    @property
    def capacity(self) -> tuple[int, int] | None:
        """Workers, and the bytes that each has, if that is known before connecting."""

    def connect(self, folder: RunFolder, tasks: int) -> AbstractContextManager["Client"]: ...


@dataclass(frozen=True)
class Local:
    """Processes on this machine, which listen on loopback only."""

    workers: int | None = None
    memory: int | None = None

    @classmethod
    def of(cls, workers: int | None, memory: str | None) -> "Local":
        try:
            return cls(workers, parse_bytes(memory) if memory else None)
        except ValueError:
            raise UsageError(f"--memory {memory} is not a size such as 4GB.") from None

    @property
    def capacity(self) -> tuple[int, int]:
        from distributed.system import MEMORY_LIMIT

        workers = self.workers or max(1, min(CPU_COUNT, MEMORY_LIMIT // (self.memory or 2 << 30)))
        return workers, self.memory or MEMORY_LIMIT // workers

    @contextmanager
    def connect(self, folder: RunFolder, tasks: int) -> Iterator["Client"]:
        from distributed import Client, LocalCluster

        workers, memory = self.capacity
        settings = {
            f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in ONE_THREAD.items()
        }
        # With no data on the workers there is nothing to spill, and a paused worker would never resume.
        settings_for_memory = {
            f"distributed.worker.memory.{name}": False for name in ("target", "spill", "pause")
        }
        with dask.config.set(settings | settings_for_memory), _main_module_hidden():
            cluster = LocalCluster(
                n_workers=min(workers, max(1, tasks)),
                threads_per_worker=1,
                memory_limit=memory,
                host="127.0.0.1",
                dashboard_address=LOOPBACK,
                worker_dashboard_address=LOOPBACK,
                silence_logs=logging.CRITICAL,
            )
            with cluster, Client(cluster, set_as_default=False) as client:
                try:
                    yield client
                finally:
                    _stop_at_once(cluster.workers.values())


def _stop_at_once(nannies: object) -> None:
    """Workers hold nothing of value, and a polite stop would wait for their running tasks."""
    from distributed.core import Status

    for nanny in list(nannies):  # type: ignore[call-overload]
        nanny.status = Status.closing_gracefully  # or it would start another worker
        if nanny.pid:
            with suppress(psutil.Error):
                psutil.Process(nanny.pid).kill()


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """A spawned worker runs the caller's script again unless it is guarded, or its module is so named."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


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

    def share(dask_worker: object) -> int:
        from distributed.system import MEMORY_LIMIT

        return (dask_worker.memory_manager.memory_limit or MEMORY_LIMIT) // dask_worker.state.nthreads  # type: ignore[attr-defined]

    return min(client.run(share).values())
