"""The live page. It only reads the run folder, so it works during a run, after it and on any host."""

import gzip
import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from seqgrid.errors import DataError, UsageError
from seqgrid.results.run import Run
from seqgrid.results.status import status
from seqgrid.store.folder import RunFolder
from seqgrid.views import content
from seqgrid.views.content import Content
from seqgrid.views.datasets import Datasets
from seqgrid.views.html import fill, page

log = logging.getLogger("seqgrid")

HOST = "127.0.0.1"
USUAL_PORT = 8765
BUSY_SHARE = 0.2  # of a core, at most, goes to redrawing a run that keeps changing


class _Watched:
    """One run folder, read again only where it has changed."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.manifest_version: object = None
        self.shown: Content | None = None
        self.rest_until = 0.0

    def run(self) -> Run:
        facts = self.folder.manifest_path.stat()
        if (version := (facts.st_ino, facts.st_mtime_ns)) != self.manifest_version:
            self.datasets = Datasets(Run(self.folder, self.folder.read_manifest()))
            self.manifest_version = version
        self.datasets.run.refresh()
        return self.datasets.run

    def view(self) -> tuple[Content, str]:
        run, started = self.run(), time.monotonic()
        now = status(run)
        resting = now.state == "running" and started < self.rest_until
        if self.shown is None or (not resting and self.shown.stamp != content.stamp(run)):
            self.shown = content.of_run(self.datasets)
            self.rest_until = started + min(10, (time.monotonic() - started) / BUSY_SHARE)
        return self.shown, fill("progress", status=now)


class _Site:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.watched: dict[Path, _Watched] = {}
        self.lock = threading.Lock()

    def view(self, address: str) -> tuple[Content, str] | None:
        """The content and the progress bar at an address. Addresses are looked up, never made into paths."""
        with self.lock:
            if RunFolder(self.root).manifest_path.exists():
                return self._view_of(RunFolder(self.root)) if address == "/" else None
            folders = content.run_folders(self.root)
            if address == "/":
                runs = {name: self._run(folder) for name, folder in folders.items()}
                return content.of_runs(self.root, runs, "runs/{}/"), ""
            folder = {f"/runs/{name}/": folder for name, folder in folders.items()}.get(address)
            return self._view_of(folder) if folder else None

    def _watch(self, folder: RunFolder) -> _Watched:
        return self.watched.setdefault(folder.path, _Watched(folder))

    def _run(self, folder: RunFolder) -> Run | DataError:
        try:
            return self._watch(folder).run()
        except (DataError, OSError) as error:
            return DataError(str(error))

    def _view_of(self, folder: RunFolder) -> tuple[Content, str]:
        try:
            return self._watch(folder).view()
        except (DataError, OSError) as error:
            self.watched.pop(folder.path)
            section = fill("answer", verdict=[str(error)], cautions=[], failures={})
            return Content(folder.path.name, "unreadable", {"answer": section}), ""


class _Server(ThreadingHTTPServer):
    site: _Site


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        # Another site's script can reach loopback through a name of its own; any port may be a tunnel's.
        if urlsplit(f"//{self.headers.get('Host', '')}").hostname not in (HOST, "localhost", "::1"):
            return self.send_error(HTTPStatus.FORBIDDEN, "Open this page as localhost")
        path, _, known_stamp = self.path.partition("?")
        view = self.server.site.view(unquote(path.removesuffix("state.json"), errors="surrogateescape"))
        if view is None:
            return self.send_error(HTTPStatus.NOT_FOUND)
        shown, progress = view
        if not path.endswith("state.json"):
            return self._send("text/html", page(shown, progress, live=True))
        state = {"progress": progress, "content": None if known_stamp == shown.stamp else vars(shown)}
        self._send("application/json", json.dumps(state).encode())

    def _send(self, kind: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            body = gzip.compress(body, compresslevel=1)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        log.debug(format, *args)


@contextmanager
def serving(root: Path, port: int | None = None) -> Iterator[str]:
    """Serve a run or a folder of runs on loopback until the block ends, and give the page's address."""
    with _listen(port) as server:
        server.site = _Site(root)
        if view := server.site.view("/"):  # so that the first visit is as quick as any other
            page(*view, live=True)
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}/"
        finally:
            server.shutdown()


def _listen(port: int | None) -> _Server:
    try:
        return _Server((HOST, USUAL_PORT if port is None else port), _Handler)
    except OSError as error:
        if port is None:
            return _listen(0)
        raise UsageError(f"Cannot serve on port {port}: {error.strerror}. Choose another --port.") from error
