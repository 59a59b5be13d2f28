"""What `predict` and `scan` share: work on threads in input order, and output that loses nothing."""

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeVar

from xopen import xopen

from seqgrid.data.files import STDIN, read_blocks
from seqgrid.errors import DataError, UsageError
from seqgrid.store.files import publish
from seqgrid.store.model_file import is_model_file

Item = TypeVar("Item")
Result = TypeVar("Result")

_SEQUENCES = re.compile(rb"^(\xef\xbb\xbf)?[ \t]*[>@]|([ACGTUN][,\t ]?){20}", re.MULTILINE | re.IGNORECASE)
COMPRESSIONS: dict[str, Any] = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}


def in_order(work: Callable[[Item], Result], batches: Iterable[Item], workers: int) -> Iterator[Result]:
    """Threads suffice, since the kernels release the GIL. Reading stays only a little ahead of them."""
    if workers == 1:
        yield from map(work, batches)
        return
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for batch in batches:
            pending.append(pool.submit(work, batch))
            if len(pending) > workers + 1:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def is_standard_output(path: Path | None) -> bool:
    return path is None or str(path) in ("-", "/dev/stdout")


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[Any]]:
    """A file appears whole or not at all. A pipe or a device is written to, never replaced."""
    if path is None or is_standard_output(path):
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    special, compression = path.exists() and not path.is_file(), COMPRESSIONS.get(path.suffix)
    with (
        open(path, "wb") if special else publish(path.resolve()) as raw,
        xopen(raw, "wb", format=compression, threads=0) if compression else nullcontext(raw) as stream,
    ):
        yield stream


def refuse_overwriting(out: Path | None, inputs: Sequence[Path]) -> None:
    if out is None or is_standard_output(out) or out.is_char_device():
        return
    if out.resolve() in (path.resolve() for path in inputs) or (STDIN in inputs and _is_standard_input(out)):
        raise UsageError(f"{out} is already in use by this command. Choose another name for the output.")
    # After `--out *.fastq`, the first file of reads is no input of this command.
    if out.is_file() and (out.suffix in (".toml", ".json") or is_model_file(out) or _holds_sequences(out)):
        raise UsageError(
            f"{out} looks like one of seqgrid's inputs, so it is left alone. Choose another name."
        )


def _is_standard_input(path: Path) -> bool:
    return path.is_file() and os.path.samestat(path.stat(), os.fstat(0))


def _holds_sequences(path: Path) -> bool:
    try:
        start = next(read_blocks(path), b"")
    except DataError:
        return True  # no table of ours, and perhaps BAM or GenBank
    return not start.startswith(b"id\tlabel\tconfidence") and bool(_SEQUENCES.search(start))
