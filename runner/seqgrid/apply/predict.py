"""Stream files of reads through a classifier: in order, in bounded memory, on all cores."""

import logging
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from seqgrid.apply.calls import Lines, Options, columns, field
from seqgrid.apply.classifier import Classifier, load_model
from seqgrid.apply.streaming import in_order, is_standard_output, open_output, refuse_overwriting
from seqgrid.data.files import describe
from seqgrid.data.records import Batch, expand_paths, read_batches
from seqgrid.errors import UsageError

log = logging.getLogger(__name__)

Counts = dict[str, dict[str, int]]  # by file, then label

BATCH_BASES = 1 << 20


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
    refuse_overwriting(out, [model, *files])
    refuse_overwriting(counts, [model, *files, *([out] if out else [])])
    classifier = load_model(model, trusted)
    if counts is None and is_standard_output(out):
        sys.stderr.write(counts_table(predict_files(classifier, files, out, options, workers)))
        return
    with open_output(counts) as stream:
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
    refuse_overwriting(out, files)
    threads: int = cpu_count() if workers is None else workers
    if threads < 1:
        raise UsageError(f"The number of workers must be 1 or more, not {threads}.")
    if classifier.unclassified != "unclassified":
        log.warning("A class is named unclassified, so reads with no call are %s.", classifier.unclassified)
    labels, several = [classifier.unclassified, *classifier.classes], len(files) > 1
    header = ["id", *columns(min(options.top, len(classifier.classes))), *["file"] * several]
    counts = {}
    with open_output(out) as stream, threadpool_limits(1):
        stream.write("\t".join(header).encode() + b"\n")
        for file in files:
            lines = Lines(classifier.classes, classifier.unclassified, describe(file) if several else None)
            total = np.zeros(len(labels), np.int64)
            work = partial(_call, classifier, options, lines)
            for text, reads in in_order(work, read_batches(file, BATCH_BASES), threads):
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
