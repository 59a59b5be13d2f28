"""Workers as processes on this machine."""

import atexit
import logging
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING

import psutil

from seqgrid.errors import UsageError

if TYPE_CHECKING:
    from distributed import Client, LocalCluster

    from seqgrid.store.folder import RunFolder

# Given no address, Dask's HTTP servers listen on every interface, even with the dashboard off.
LOOPBACK = "127.0.0.1:0"
ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM")
}
# Workers hold no data, so there is nothing to spill, and a paused one would never resume.
MEMORY_ACTIONS = ("target", "spill", "pause")
# Dask gives a worker up for good if it happens to be restarting 15 s after any earlier death.
NEVER_GIVE_UP = {"distributed.deploy.lost-worker-timeout": "365 days"}
# The fork server's socket lies in the temporary folder, and a socket's path cannot be long.
_FORKS = sys.platform == "linux" and len(os.fsencode(tempfile.gettempdir())) < 70


@dataclass(frozen=True)
class Local:
    """Listens on loopback only, and with temporary TLS keys, since a machine may have other users."""

    workers: int | None = None
    memory: int | None = None

    @classmethod
    def of(cls, workers: int | None, memory: str | None) -> "Local":
        if memory is None:
            return cls(workers)
        from dask.utils import parse_bytes

        try:
            return cls(workers, parse_bytes(memory))
        except ValueError:
            raise UsageError(f"--memory {memory} is not a size such as 4GB.") from None

    @property
    def capacity(self) -> tuple[int, int]:
        from dask.system import CPU_COUNT
        from distributed.system import MEMORY_LIMIT

        workers = self.workers or max(1, min(CPU_COUNT, MEMORY_LIMIT // (self.memory or 2 << 30)))
        return workers, self.memory or MEMORY_LIMIT // workers

    @contextmanager
    def connect(self, folder: "RunFolder", tasks: int) -> Iterator["Client"]:
        import dask
        from distributed import Client, LocalCluster

        warm_up()
        workers, memory = self.capacity
        settings: dict[str, object] = {
            "distributed.worker.multiprocessing-method": "forkserver" if _FORKS else "spawn",
            "distributed.worker.profile.enabled": False,
            "distributed.scheduler.work-stealing-interval": "100ms",
            "distributed.scheduler.worker-ttl": None,  # an estimator may hold the GIL for long
            **{f"distributed.worker.memory.{action}": False for action in MEMORY_ACTIONS},
        }
        with dask.config.set(settings | NEVER_GIVE_UP), _one_thread(), _main_module_hidden():
            cluster = LocalCluster(
                n_workers=min(workers, max(1, tasks)),
                threads_per_worker=1,
                memory_limit=memory,
                host="127.0.0.1",
                security=True,
                dashboard_address=LOOPBACK,
                worker_dashboard_address=LOOPBACK,
                silence_logs=logging.CRITICAL,
            )
            with cluster, Client(cluster, set_as_default=False) as client:
                try:
                    yield client
                finally:
                    _stop_at_once(cluster)


@cache
def warm_up() -> None:
    """Start importing the libraries in the process that workers are forked from, without waiting for it."""
    if not _FORKS:
        return
    from multiprocessing import forkserver, resource_tracker

    resource_tracker.ensure_running()
    others = psutil.Process().children()
    forkserver.set_forkserver_preload(["distributed.nanny", "numba", "seqgrid.engine.tasks"])
    # Workers inherit the blocked signal. Ctrl-C then reaches only this process, which stops them.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with _one_thread(), _main_module_hidden():
            forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    for child in psutil.Process().children():
        if child not in others:
            atexit.register(_end, child)


def _end(server: psutil.Process) -> None:
    """Left alone it would outlive an early error, and `time` would not count what the workers used."""
    with suppress(psutil.Error):
        server.kill()
        server.wait()


def _stop_at_once(cluster: "LocalCluster") -> None:
    """Workers hold nothing of value, and a polite stop would wait for their running tasks."""
    from distributed.core import Status

    # It reports the dropped connections with a traceback, sometimes after the cluster has closed.
    logging.getLogger("distributed.batched").setLevel(logging.WARNING)
    for nanny in list(cluster.workers.values()):
        nanny.status = Status.closing_gracefully  # or it would start another worker
        if nanny.pid:
            with suppress(psutil.Error):
                psutil.Process(nanny.pid).kill()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Cap the thread pools of new processes, then give the caller its environment back."""
    before = dict(os.environ)
    os.environ.update(ONE_THREAD)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """A new worker runs the caller's script again unless it is guarded, or its module is so named."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
