"""The one reading path: any sequence file, as a stream of encoded batches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from seqgrid.data import alphabet, fastx, files, limits
from seqgrid.data.files import expand_paths
from seqgrid.data.sequence_table import read_table
from seqgrid.data.sequences import Sequences
from seqgrid.data.tables import Table
from seqgrid.errors import DataError

if TYPE_CHECKING:
    from seqgrid.data.source import Source

__all__ = ["Batch", "expand_paths", "read_batches"]

_RECORD_COST = 16  # bases that a record counts for at least, so that empty ones also end a batch
_FASTQ_START = re.compile(rb"(?:\s|#[^\r\n]*)*+(?=@)")
_FASTA_START = re.compile(rb"(?:^|[\r\n])[ \t]*(>)")
_BARE_SEQUENCE = re.compile(rb"(?:^|[\r\n])(?![#;])[^\r\n]*?[ACGTUN]{20}", re.IGNORECASE)
_MARKED_ROWS = re.compile(rb">[^\r\n]*[\t,;][ACGTUN]{20}[^\r\n]*[\r\n]+>", re.IGNORECASE)  # a table's ids
_ARFF = re.compile(rb"@(relation|attribute)\s", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive records of one file."""

    ids: list[str]
    sequences: Sequences
    gaps: int = 0  # alignment gaps that were dropped
    headers: list[str] = field(default_factory=list)  # whole, of FASTA and FASTQ
    columns: dict[str, list[str]] = field(default_factory=dict)  # of a table; empty for its sequence columns
    lines: list[int] = field(default_factory=list)  # of a table's rows

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def join(cls, batches: "list[Batch]") -> "Batch":
        if len(batches) == 1:
            return batches[0]
        codes = np.concatenate([batch.sequences.codes for batch in batches])
        lengths = np.concatenate([batch.sequences.lengths for batch in batches])
        return cls(
            list(chain.from_iterable(batch.ids for batch in batches)),
            Sequences.from_lengths(codes, lengths),
            sum(batch.gaps for batch in batches),
            list(chain.from_iterable(batch.headers for batch in batches)),
            {
                name: list(chain.from_iterable(batch.columns[name] for batch in batches))
                for name in batches[0].columns
            },
            list(chain.from_iterable(batch.lines for batch in batches)),
        )


def read_batches(path: Path | str, bases: int = 1 << 22, source: "Source | None" = None) -> Iterator[Batch]:
    """The records of one file, in order, in batches of about `bases` letters. No record is split.

    With a `source`, the records are labelled data: they keep their headers and obey the length limit.

    >>> [len(batch) for batch in read_batches(expand_paths("builtin:splice", Path())[0])]
    [3190]
    """
    path = Path(path)
    file = files.describe(path)
    pending: list[Batch] = []
    done = size = 0
    for chunk in _read_chunks(path, source):
        if not chunk.ids:
            continue
        batch = _encode(chunk, file, done)
        if source:
            limits.check_lengths(batch.sequences.lengths, batch.ids, file)
        done += len(batch)
        for piece in _pieces(batch, bases):
            cost = max(len(piece.sequences.codes), _RECORD_COST * len(piece))
            if pending and size + cost > bases:
                yield Batch.join(pending)
                pending, size = [], 0
            pending.append(piece)
            size += cost
    if pending:
        yield Batch.join(pending)


def _pieces(batch: Batch, bases: int) -> Iterator[Batch]:
    offsets = batch.sequences.offsets
    if offsets[-1] <= bases:
        yield batch
        return
    start = 0
    while start < len(batch):
        stop = max(start + 1, int(np.searchsorted(offsets, offsets[start] + bases, side="right")) - 1)
        yield Batch(
            batch.ids[start:stop],
            batch.sequences.block(start, stop),
            0 if start else batch.gaps,
            batch.headers[start:stop],
            {name: values[start:stop] for name, values in batch.columns.items()},
            batch.lines[start:stop],
        )
        start = stop


def _read_chunks(path: Path, source: "Source | None") -> Iterator[fastx.Chunk]:
    """The content tells the format, since names such as `.txt` do not."""
    file = files.describe(path)
    blocks = files.read_blocks(path)
    head = next(blocks, b"")
    if (start := _FASTQ_START.match(head)) and not _ARFF.match(head, start.end()):
        return fastx.read_fastq(chain([head[start.end() :]], blocks), file, with_headers=source is not None)
    if (start := _FASTA_START.search(head)) and not _MARKED_ROWS.match(head, start.start(1)):
        # Comments or a title may come before the first record, but sequence may not.
        if _BARE_SEQUENCE.search(head, 0, start.start()):
            raise DataError(f"{file}: there is sequence before the first '>' header.")
        return fastx.read_fasta(chain([head[start.start(1) :]], blocks), file, limited=source is not None)
    table = Table(files.as_text(chain([head], blocks)), file)
    if source is None:
        return read_table(table, None, None, ())
    return read_table(
        table, source.sequence, source.id, [name for name in (source.label, source.group) if name]
    )


def _encode(chunk: fastx.Chunk, file: str, done: int) -> Batch:
    texts = chunk.texts
    sequences = _codes(texts)
    gaps = 0
    if sequences.codes.max(initial=0) >= alphabet.GAP:
        texts = ["".join(text.split()) for text in texts]
        sequences = _codes(texts)
        if sequences.codes.max(initial=0) == alphabet.INVALID:
            position = int(sequences.codes.argmax())
            index = sequences.owner(position)
            place = f"line {chunk.lines[index]}" if chunk.lines else f"record {done + index + 1}"
            problem = _not_dna(texts[index], position - int(sequences.offsets[index]))
            raise DataError(f"{file}, {place} ({chunk.ids[index]!r}): {problem}")
        aligned, sequences = sequences, sequences.without_gaps()
        gaps = len(aligned.codes) - len(sequences.codes)
    files.check_utf8(chunk.ids, "id", file)
    chunk.texts.clear()  # the parser still holds the chunk
    return Batch(chunk.ids, sequences, gaps, chunk.headers, chunk.columns, chunk.lines)


def _codes(texts: list[str]) -> Sequences:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return Sequences.from_lengths(alphabet.encode("".join(texts)), lengths)


def _not_dna(text: str, position: int) -> str:
    problem = f"letter {position + 1} is {text[position]!r}, which is not DNA."
    sample = text[:1000].upper()
    if text[position] == ">":
        return f"{problem} A header must start its own line; were two files joined without a line break?"
    if text[position].upper() in "EFILPQZJOX*" and sum(map(sample.count, "ACGTUNX")) < 0.7 * len(sample):
        return f"{problem} The sequence looks like protein."
    if text[position] in "Xx?":
        return f"{problem} Write an unknown or masked base as N."
    return problem
