"""Finding input files, and reading their bytes whatever the compression."""

import codecs
import glob
import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

from xopen import xopen

from seqgrid.errors import DataError, UsageError, suggest

STDIN = Path("-")
BUILTIN = {"builtin:markers17": "markers17.fasta.gz", "builtin:splice": "splice.tsv.gz"}
BLOCK = 1 << 17  # small enough to stay in the CPU's cache, and for the allocator to reuse its memory

_COMPRESSED = {".gz", ".bgz", ".bz2", ".xz", ".zst"}
_SEQUENCES = {
    ".fasta",
    ".fa",
    ".fna",
    ".ffn",
    ".frn",
    ".fas",
    ".fsa",
    ".fst",
    ".mfa",
    ".afa",
    ".fastq",
    ".fq",
}
_TABLES = {".csv", ".tsv", ".tab", ".arff", ".data", ".txt", ".seq"}
_UNREADABLE = {
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is UTF-16 text. Save it as UTF-8",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "is a workbook or a zip archive. Save it as CSV, or unpack it",
    (b"BAM\x01", b"@HD\t", b"@SQ\t"): "is BAM or SAM. Convert it with `samtools fastq`",
    (b"LOCUS  ", b"ID   "): "is a GenBank or EMBL record. Save it as FASTA",
}


def expand_paths(paths: str | Path | Sequence[str | Path], base: Path) -> list[Path]:
    """The files that `paths` name, each once. Relative ones start from `base`; `-` is standard input."""
    found: dict[str, Path] = {}
    for path in [paths] if isinstance(paths, str | Path) else paths:
        for file in _expand(str(path), base):
            found.setdefault(os.path.abspath(file), file)
    return list(found.values())


def _expand(text: str, base: Path) -> list[Path]:
    if text == "-":
        return [STDIN]
    if text.startswith("builtin:"):
        if text not in BUILTIN:
            raise UsageError(f"There is no data set {text!r}. {suggest(text, BUILTIN)}")
        return [Path(__file__).with_name("bundle") / BUILTIN[text]]
    text = os.path.expanduser(text)
    if (base / text).exists():
        matches = [base / text]
    else:
        matches = [base / match for match in sorted(glob.glob(text, root_dir=base, recursive=True))]
    if not matches:
        raise DataError(f"{base / text}: no such file.")
    return [file for match in matches for file in (_inside(match) if match.is_dir() else [match])]


def _inside(folder: Path) -> list[Path]:
    """A folder's data files. Beside FASTA, a table is taken to be labels or notes, unless it is FASTA too."""
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if not any(part.startswith(".") for part in file.relative_to(folder).parts) and file.is_file()
    ]
    chosen = [file for file in files if _suffix(file) in _SEQUENCES or _starts_like_fasta(file)]
    chosen = chosen or [file for file in files if _suffix(file) in _TABLES]
    if not chosen:
        raise DataError(f"{folder} holds no FASTA, FASTQ or table files.")
    return chosen


def _starts_like_fasta(file: Path) -> bool:
    if _suffix(file) not in {*_TABLES, "", ".aln"} or file.name.endswith("~"):
        return False
    try:
        return next(read_blocks(file), b"").lstrip().startswith(b">")
    except DataError:
        return True  # reading it for real will say what is wrong


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def _suffix(path: Path) -> str:
    return _uncompressed(path).suffix.lower()


def stem(path: Path) -> str:
    """A file's name without its format and compression.

    >>> stem(Path("E.coli_K12.fna.gz"))
    'E.coli_K12'
    """
    plain = _uncompressed(path)
    return plain.stem if _suffix(path) in _SEQUENCES | _TABLES else plain.name


def describe(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def read_blocks(path: Path) -> Iterator[bytes]:
    """The uncompressed bytes of a text file, without a byte-order mark."""
    with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as raw:
        try:
            with xopen(raw, "rb", threads=0) as stream:
                block = stream.read(BLOCK).removeprefix(codecs.BOM_UTF8)
                _refuse_other_formats(block, path)
                while block:
                    yield block
                    block = stream.read(BLOCK)
        except EOFError:
            raise DataError(f"{describe(path)} is cut short: copy or download it again.") from None
        except DataError:
            raise
        except Exception as error:  # each decompressor has error types of its own
            raise DataError(f"{describe(path)} is damaged, or not what its name says: {error}") from error


def _refuse_other_formats(head: bytes, path: Path) -> None:
    for marks, problem in _UNREADABLE.items():
        if head.startswith(marks):
            raise DataError(f"{describe(path)} {problem}.")
    if b"\0" in head[:4096]:
        raise DataError(f"{describe(path)} holds NUL bytes. Give FASTA, FASTQ or a table as UTF-8 text.")


class _Joined(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._rest = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def as_text(blocks: Iterable[bytes]) -> io.TextIOWrapper:
    """Blocks as a text stream with any line ends. Bytes that are not UTF-8 only matter in ids and labels."""
    return io.TextIOWrapper(io.BufferedReader(_Joined(blocks), BLOCK), "utf-8", "replace")


def check_utf8(texts: Sequence[str], what: str, file: str) -> None:
    if "\ufffd" in "".join(texts):
        text = next(text for text in texts if "\ufffd" in text)
        raise DataError(f"{file}: the {what} {text!r} is not UTF-8. Save the file as UTF-8.")
