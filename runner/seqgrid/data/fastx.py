"""FASTA and FASTQ, parsed a block of records at a time."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import dnaio

from seqgrid.data import files, limits
from seqgrid.errors import DataError

_HEADER = re.compile(r"\n[ \t]*+>([^\S\n]*(\S*).*)(?:\n(?![>;# \t]))?")  # the header, and its id
_COMMENT = re.compile(r"\n[;#].*")
_RECORDS = 1000  # in a chunk that is read line by line


@dataclass(frozen=True)
class Chunk:
    """Records as typed: nothing is checked or encoded yet."""

    ids: list[str]
    texts: list[str]
    headers: list[str] = field(default_factory=list)  # FASTA and FASTQ
    columns: dict[str, list[str]] = field(default_factory=dict)  # tables, without the sequence
    lines: list[int] = field(default_factory=list)  # tables: where each record is


def read_fasta(blocks: Iterator[bytes], file: str, limited: bool) -> Iterator[Chunk]:
    """`blocks` start at the first `>`. If `limited`, an overlong record is refused before it is all read."""
    stream = files.as_text(blocks)
    pending: list[str] = ["\n"]
    letters = 0
    while text := stream.read(files.BLOCK):
        # Whole lines keep a header, and the line break before it, from being split between blocks.
        text = "\n" + (text + stream.readline(limits.MAX_LENGTH + 2 if limited else -1)).removesuffix("\n")
        text = text.replace("\ufeff", "")  # joined files keep their byte-order marks
        cut = text.rfind("\n>")
        if cut >= 0:
            pending.append(text[:cut])
            yield _split_fasta(pending)
            pending, letters = [text[cut:]], 0
            continue
        pending.append(text)
        if limited:
            letters += len(text) - text.count("\n")
            if letters > limits.MAX_LENGTH:
                raise limits.too_long(f"{file}: the sequence {pending[0].split()[0][1:]!r}")
    yield _split_fasta(pending)


def _split_fasta(pending: list[str]) -> Chunk:
    """Empties `pending`, so that a chromosome is not held twice."""
    pending[:] = ["".join(pending)]
    commented = ";" in pending[0] or "#" in pending[0]
    parts = _HEADER.split(pending.pop())
    bodies = parts[3::3]
    if commented:
        bodies = [_COMMENT.sub("", body) if ";" in body or "#" in body else body for body in bodies]
    return Chunk(
        parts[2::3], [body.replace("\n", "") if "\n" in body else body for body in bodies], parts[1::3]
    )


def read_fastq(blocks: Iterator[bytes], file: str, with_headers: bool) -> Iterator[Chunk]:
    """dnaio reads plain four-line records. From the first block that it refuses, we go line by line."""
    rest, done = b"", 0
    for block in blocks:
        rest += block
        cut = _last_record(rest)
        if not cut and len(rest) < 32 * files.BLOCK:
            continue
        ids, texts, headers = [], [], []
        try:
            for record in dnaio.FastqReader(io.BytesIO(rest[:cut]), buffer_size=cut + 1) if cut else ():
                ids.append(record.id)
                texts.append(record.sequence)
                if with_headers:
                    headers.append(record.name)
        except (dnaio.FileFormatError, ValueError):
            break
        if not ids or not all(ids):
            break
        yield Chunk(ids, texts, headers)
        rest, done = rest[cut:], done + len(ids)
    loose = _loose_fastq(files.as_text(chain([rest], blocks)), file, done)
    while pairs := list(islice(loose, _RECORDS)):
        headers, texts = map(list, zip(*pairs, strict=True))
        yield Chunk([(header.split(None, 1) or [""])[0] for header in headers], texts, headers)


def _last_record(data: bytes) -> int:
    """Where the last record with a `+` line starts, or 0. Qualities may begin with `@` or `+` too."""
    plus = len(data)
    while (plus := data.rfind(b"\n+", 0, plus)) > 0:
        start = data.rfind(b"\n", 0, max(data.rfind(b"\n", 0, plus), 0)) + 1
        if data.startswith(b"@", start):
            return start
    return 0


def _loose_fastq(stream: Iterator[str], file: str, done: int) -> Iterator[tuple[str, str]]:
    """Headers and sequences, allowing UTF-8, blank lines and wrapping."""
    lines = (line.strip().removeprefix("\ufeff") for line in stream)
    for number, header in enumerate(filter(None, lines), done + 1):
        if not header.startswith("@"):
            raise DataError(f"{file}, record {number}: a FASTQ record starts with '@', not {header[:30]!r}.")
        parts, line = [], ""
        for line in lines:
            if line.startswith(("+", "@")):
                break
            parts.append(line)
        text, qualities = "".join(parts), 0
        whole = line.startswith("+")
        while whole and qualities < len(text) and (line := next(lines, "")):
            qualities += len(line)
        if not whole or qualities != len(text):
            raise DataError(
                f"{file}, record {number} ({header[1:].partition(' ')[0]!r}) is cut short or damaged: "
                f"its {len(text)} letters need a '+' line and as many qualities."
            )
        yield header[1:], text
