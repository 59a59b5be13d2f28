"""A FASTA file as overlapping stretches of bounded size, however long its sequences and lines are."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seqgrid.data import alphabet, files
from seqgrid.errors import DataError

BREAK = alphabet.INVALID  # the code that stands between sequences
_UNKNOWN = alphabet.LETTERS.index("N")
_HEADER_OR_COMMENT = re.compile(r"\n([>;#].*)")


@dataclass(frozen=True, eq=False)
class Stretch:
    """Its own letters, with a margin of its neighbours' letters or of `BREAK` on either side."""

    codes: np.ndarray
    names: list[str]  # of the sequences that its own letters belong to
    starts: np.ndarray  # where each of those begins in `codes`; negative if in an earlier stretch


def read_stretches(path: Path, letters: int, margin: int) -> Iterator[Stretch]:
    """Every letter is the own letter of one stretch, and each stretch has at most `letters` of them."""
    padding = np.full(margin, BREAK, np.uint8)
    parts, size = [padding], margin
    names: list[str] = []
    starts: list[int] = []
    for piece in _read_pieces(path):
        if isinstance(piece, str):
            names.append(piece)
            starts.append(size + 1)
        parts.append(padding[:1] if isinstance(piece, str) else piece)
        size += len(parts[-1])
        while size >= letters + 2 * margin:
            codes = np.concatenate(parts)
            yield Stretch(codes[: letters + 2 * margin], names.copy(), np.array(starts))
            first = max(0, bisect_right(starts, margin + letters) - 1)
            names, starts = names[first:], [start - letters for start in starts[first:]]
            parts, size = [codes[letters:]], size - letters
    codes = np.concatenate([*parts, padding])
    for at in range(0, size - margin, letters):
        yield Stretch(codes[at : at + letters + 2 * margin], names, np.array(starts) - at)


def _read_pieces(path: Path) -> Iterator[str | np.ndarray]:
    """Each sequence's name, then its codes in pieces."""
    file = files.describe(path)
    name, done = "", 0
    taken: set[str] = set()
    for text in _read_texts(path):
        for place, part in enumerate(_HEADER_OR_COMMENT.split(text)):
            if place % 2 and part.startswith(">"):
                name, done = (part[1:].split(None, 1) or [""])[0], 0
                if not name:
                    raise DataError(f"{file}: a sequence has no name after its '>', and BED needs one.")
                files.check_utf8([name], "id", file)
                if name in taken:
                    raise DataError(
                        f"{file}: two sequences are named {name!r}, and BED cannot tell them apart."
                    )
                taken.add(name)
                yield name
            elif not place % 2 and (letters := "".join(part.split())):
                if not name:
                    raise DataError(f"{file} is not FASTA: it does not start with a '>' header.")
                codes = alphabet.encode(letters)
                if codes.max() == alphabet.INVALID:
                    bad = int(codes.argmax())
                    raise DataError(
                        f"{file} ({name!r}): letter {done + bad + 1} is {letters[bad]!r}, which is not DNA."
                    )
                # A gap keeps its place, so that coordinates are those of every other tool.
                codes[codes == alphabet.GAP] = _UNKNOWN
                done += len(codes)
                yield codes
    if not name:
        raise DataError(f"{file} holds no sequences.")


def _read_texts(path: Path) -> Iterator[str]:
    """Blocks of text in which a header or comment is whole and has its line break before it."""
    stream = files.as_text(files.read_blocks(path))
    lead = "\n"
    while block := stream.read(files.BLOCK):
        text = lead + block
        if (cut := text.rfind("\n")) >= 0 and _HEADER_OR_COMMENT.match(text, cut):
            text += stream.readline()
        lead = "\n" if text.endswith("\n") else ""
        yield text
