"""Stream files of reads through a classifier: in order, in bounded memory, on all cores."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits
from xopen import xopen

from seqgrid.apply.calls import Lines, Options, columns, field
from seqgrid.apply.classifier import Classifier, load_model
from seqgrid.data.files import STDIN, describe, read_blocks
from seqgrid.data.records import Batch, expand_paths, read_batches
from seqgrid.errors import DataError, UsageError
from seqgrid.store.files import publish
from seqgrid.store.model_file import is_model_file

log = logging.getLogger(__name__)

Counts = dict[str, dict[str, int]]  # by file, then label
Result = TypeVar("Result")

BATCH_BASES = 1 << 20
COMPRESSIONS: dict[str, Any] = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}


def predict(
    model: Path,
    reads: Sequence[str],
    out: Path | None,
    counts: Path | None,
    options: Options,
    workers: int | None = None,
    trusted: Sequence[str] = (),
) -> None:
    """The command: calls to `out`, and counts to `counts` or else to the stream that the calls leave free."""
    files = expand_paths(reads, Path())
    _refuse_overwriting(out, [model, *files])
    _refuse_overwriting(counts, [model, *files, *([out] if out else [])])
    classifier = load_model(model, trusted)
    if counts is None and _is_standard_output(out):
        sys.stderr.write(counts_table(predict_files(classifier, files, out, options, workers)))
        return
    with _output(counts) as stream:
        table = counts_table(predict_files(classifier, files, out, options, workers))
        stream.write(table.encode(errors="surrogateescape"))


def predict_files(
    classifier: Classifier,
    paths: str | Path | Sequence[str | Path],
    out: str | Path | None,
    options: Options,
    workers: int | None = None,
) -> Counts:
    files, out = expand_paths(paths, Path()), None if out is None else Path(out)
    _refuse_overwriting(out, files)
    workers = cpu_count() if workers is None else workers
    if workers < 1:
        raise UsageError(f"The number of workers must be 1 or more, not {workers}.")
    if classifier.unclassified != "unclassified":
        log.warning("A class is named unclassified, so reads with no call are %s.", classifier.unclassified)
    labels, several = [classifier.unclassified, *classifier.classes], len(files) > 1
    header = ["id", *columns(min(options.top, len(classifier.classes))), *["file"] * several]
    counts = {}
    with _output(out) as stream, threadpool_limits(1):
        stream.write("\t".join(header).encode() + b"\n")
        for file in files:
            lines = Lines(classifier.classes, classifier.unclassified, describe(file) if several else None)
            total = np.zeros(len(labels), np.int64)
            work = partial(_call, classifier, options, lines)
            for text, reads in _in_order(work, read_batches(file, BATCH_BASES), workers):
                stream.write(text.data)
                total += reads
            counts[describe(file)] = dict(zip(labels, total.tolist(), strict=True))
    return counts


def counts_table(counts: Counts) -> str:
    """For each file, its unclassified reads and then the classes that have any, largest first."""
    lines = ["file\tlabel\treads\tshare\n"]
    for file, by_label in counts.items():
        unclassified, *classes = by_label.items()
        total = max(1, sum(by_label.values()))
        found = sorted((pair for pair in classes if pair[1]), key=lambda pair: -pair[1])
        for label, reads in [unclassified, *found]:
            lines.append(f"{field(file)}\t{field(label)}\t{reads}\t{reads / total:.4f}\n")
    return "".join(lines)


def _call(
    classifier: Classifier, options: Options, lines: Lines, batch: Batch
) -> tuple[np.ndarray, np.ndarray]:
    calls = classifier.classify(batch.sequences, options)
    return lines.of(batch.ids, calls), np.bincount(
        calls.classes[:, 0] + 1, minlength=len(classifier.classes) + 1
    )


def _in_order(work: Callable[[Batch], Result], batches: Iterable[Batch], workers: int) -> Iterator[Result]:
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


def _is_standard_output(path: Path | None) -> bool:
    return path is None or str(path) in ("-", "/dev/stdout")


@contextmanager
def _output(path: Path | None) -> Iterator[IO[Any]]:
    """A file appears whole or not at all. A pipe or a device is written to, never replaced."""
    if path is None or _is_standard_output(path):
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    special, compression = path.exists() and not path.is_file(), COMPRESSIONS.get(path.suffix)
    with (
        open(path, "wb") if special else publish(path.resolve()) as raw,
        xopen(raw, "wb", format=compression, threads=0) if compression else nullcontext(raw) as stream,
    ):
        yield stream


def _refuse_overwriting(out: Path | None, inputs: Sequence[Path]) -> None:
    if out is None or _is_standard_output(out) or out.is_char_device():
        return
    if out.resolve() in (path.resolve() for path in inputs) or (STDIN in inputs and _is_standard_input(out)):
        raise UsageError(f"{out} is already in use by this command. Choose another name for the output.")
    # After `--out *.fastq`, the first file of reads is no input of this command.
    if out.is_file() and (is_model_file(out) or _holds_sequences(out)):
        raise UsageError(f"{out} looks like sequences or a model, so it is left alone. Choose another name.")


def _is_standard_input(path: Path) -> bool:
    return path.is_file() and os.path.samestat(path.stat(), os.fstat(0))


def _holds_sequences(path: Path) -> bool:
    try:
        return next(read_blocks(path), b"").lstrip().startswith((b">", b"@"))
    except DataError:
        return True  # no table of ours, and perhaps BAM or GenBank
