"""Workers as jobs of Slurm, PBS, SGE or LSF, through dask-jobqueue."""

import asyncio
import logging
import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import dask
from dask.utils import parse_bytes
from pydantic import BaseModel, ConfigDict, Field, field_validator

from seqgrid.engine.local import LOOPBACK, MEMORY_ACTIONS, NEVER_GIVE_UP, ONE_THREAD
from seqgrid.engine.toml import check, read_toml
from seqgrid.errors import SeqgridError, UsageError
from seqgrid.store.folder import RunFolder

if TYPE_CHECKING:
    from distributed import Client, Security

KEYS = ".seqgrid-keys-"


class BatchCluster(BaseModel):
    """A cluster file."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    kind: Literal["slurm", "pbs", "sge", "lsf"]
    cores: Annotated[int, Field(ge=1)]  # of one job; each runs a worker
    memory: str  # of one job
    walltime: Annotated[str, Field(pattern=r"^\d+:\d\d:\d\d$")] = "01:00:00"
    jobs: Annotated[int, Field(ge=1)] = 1  # at most, at once
    queue: str | None = None
    account: str | None = None
    interface: str | None = None  # the network that workers and the scheduler share
    host: str | None = None  # the scheduler's address, where the login node has no such interface
    dashboard: str = LOOPBACK
    prologue: list[str] = []  # shell lines, such as `module load`
    directives: list[str] = []  # more options for the batch system
    jobqueue: dict[str, Any] = {}  # any other argument of dask-jobqueue

    @classmethod
    def read(cls, path: Path) -> "BatchCluster":
        return check(cls, read_toml(path), str(path))

    @field_validator("memory")
    @classmethod
    def _is_a_size(cls, memory: str) -> str:
        parse_bytes(memory)
        return memory

    @property
    def capacity(self) -> tuple[int, int]:
        return self.jobs * self.cores, parse_bytes(self.memory) // self.cores

    def options(self, folder: RunFolder) -> dict[str, Any]:
        """The arguments of the dask-jobqueue cluster."""
        hours, minutes, seconds = map(int, self.walltime.split(":"))
        walltime = 3600 * hours + 60 * minutes + seconds
        margin = min(300, walltime // 5)
        worker_arguments = ["--lifetime", f"{walltime - margin}s", "--lifetime-stagger", f"{margin // 3}s"]
        worker_arguments += ["--no-dashboard", "--dashboard-address", LOOPBACK]
        exports = [f"export {name}={value}" for name, value in ONE_THREAD.items()]
        exports += [
            f"export DASK_DISTRIBUTED__WORKER__MEMORY__{action.upper()}=False" for action in MEMORY_ACTIONS
        ]
        options: dict[str, Any] = {
            "job_name": "seqgrid",
            "cores": self.cores,
            "processes": self.cores,
            "memory": self.memory,
            "walltime": f"{hours}:{minutes:02}" if self.kind == "lsf" else self.walltime,
            "queue": self.queue,
            "account" if self.kind in ("slurm", "pbs") else "project": self.account,
            "interface": self.interface,
            "job_script_prologue": [*self.prologue, *exports],
            "job_extra_directives": self.directives,
            "log_directory": str(folder.path / "logs"),
            "death_timeout": 60,
        } | self.jobqueue
        options["worker_extra_args"] = [*worker_arguments, *options.get("worker_extra_args", [])]
        scheduler = {"dashboard_address": self.dashboard} | ({"host": self.host} if self.host else {})
        return options | {"scheduler_options": scheduler | options.get("scheduler_options", {})}

    @contextmanager
    def connect(self, folder: RunFolder, tasks: int) -> Iterator["Client"]:
        try:
            import dask_jobqueue
        except ImportError:
            raise UsageError(
                "--cluster needs dask-jobqueue. In seqgrid's checkout: pip install '.[cluster]'"
            ) from None
        from distributed import Client

        factory = getattr(dask_jobqueue, f"{self.kind.upper()}Cluster")
        with _temporary_keys(folder) as security, dask.config.set(NEVER_GIVE_UP):
            safety = {"security": security, "protocol": "tls://", "silence_logs": logging.CRITICAL}
            try:
                cluster = factory(**self.options(folder) | safety)
            except (ValueError, TypeError) as error:
                raise UsageError(f"The cluster file does not suit dask-jobqueue: {error}") from error
            with cluster, Client(cluster, set_as_default=False) as client:
                self._submit_first_job(cluster)
                jobs = min(self.jobs, math.ceil(max(1, tasks) / self.cores))
                # Dask guesses half a second for a task that it has not seen, and ours take minutes.
                cluster.adapt(
                    minimum_jobs=1,
                    maximum_jobs=jobs,
                    target_duration="100ms",
                    wait_count=30,
                    worker_key=partial(_job_of, cores=self.cores),
                )
                cluster.loop.add_callback(_forget_ended_jobs, cluster, self.cores)
                yield client

    def _submit_first_job(self, cluster: Any) -> None:
        """Adaptive scaling only logs a refused job, and the run would wait for ever."""
        cluster.scale(jobs=1)
        try:
            cluster.sync(cluster._correct_state)
        except (RuntimeError, OSError, ValueError) as error:
            raise SeqgridError(f"{self.kind} did not take the job: {error}") from error


@contextmanager
def _temporary_keys(folder: RunFolder) -> Iterator["Security"]:
    """New TLS keys where workers can read them, in a folder that only this user can enter."""
    from distributed import Security

    for left_by_a_killed_run in folder.path.glob(f"{KEYS}*"):
        shutil.rmtree(left_by_a_killed_run, ignore_errors=True)
    fresh = Security.temporary()
    with tempfile.TemporaryDirectory(prefix=KEYS, dir=folder.path) as private:
        cert, key = Path(private, "cert.pem"), Path(private, "key.pem")
        cert.write_text(fresh.tls_ca_file)
        key.write_text(fresh.tls_client_key)
        files = {
            f"tls_{role}_{path.stem}": str(path)
            for role in ("client", "scheduler", "worker")
            for path in (cert, key)
        }
        yield Security(require_encryption=True, tls_ca_file=str(cert), **files)


def _job_of(worker: Any, cores: int) -> str:
    return worker.name.rpartition("-")[0] if cores > 1 else worker.name


async def _forget_ended_jobs(cluster: Any, cores: int) -> None:
    """Dask still counts on a job of several workers after it has ended, and so would submit no other."""
    before: set[str] = set()
    while cluster.status.name == "running":
        now = {_job_of(worker, cores) for worker in cluster.scheduler.workers.values()}
        if ended := (before - now) & cluster.worker_spec.keys():
            await cluster.scale_down(list(ended))
        before = now
        await asyncio.sleep(0.25)
