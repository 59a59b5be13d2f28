"""`activity.json`: the heartbeat by which readers on any host know whether a run is alive."""

import socket
import time

from pydantic import BaseModel, Field

from seqgrid.store.files import publish
from seqgrid.store.folder import RunFolder

BEAT_SECONDS = 1.0
# Generous, because NFS caches attributes and hosts' clocks differ.
SILENCE_SECONDS = 90.0


class Activity(BaseModel):
    pid: int
    host: str = Field(default_factory=socket.gethostname)
    started: float = Field(default_factory=time.time)
    updated: float = 0.0
    ended: bool = False
    workers: int | None = None  # None until a cluster is up
    seconds_left: float | None = None
    dask_dashboard: str | None = None

    @property
    def alive(self) -> bool:
        if self.ended:
            return False
        if self.host != socket.gethostname():
            return time.time() - self.updated < SILENCE_SECONDS
        import psutil

        try:
            process = psutil.Process(self.pid)
            # A process that began after the run did has only inherited its number.
            return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < self.started + 2
        except psutil.Error:
            return False

    def write(self, folder: RunFolder) -> None:
        self.updated = time.time()
        with publish(folder.activity_path) as stream:
            stream.write(self.model_dump_json().encode())


def read_activity(folder: RunFolder) -> Activity | None:
    try:
        return Activity.model_validate_json(folder.activity_path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
