"""CSV, TSV and ARFF as rows of cells, whatever the separator, with title rows and all."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TextIO

from seqgrid.data import limits
from seqgrid.errors import DataError

ID_NAMES = {"id", "ids", "seqid", "sequenceid", "featureid", "readid", "otuid", "asvid"}
LABEL_NAMES = {"label", "labels", "class", "classes", "target", "category", "y"}

_SEPARATORS = "\t,;|"
_SAMPLE = 1 << 20  # characters that the layout is judged from
_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""", re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_LENGTH))


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped; at least one is filled


def plain(name: str) -> str:
    """A name without the case, spaces and punctuation that people vary.

    >>> plain("#Feature ID")
    'featureid'
    """
    return re.sub(r"[\s_#.-]", "", unicodedata.normalize("NFC", name)).casefold()


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name that `wanted` stands for: itself, or the only one that is spelt nearly so."""
    names = list(names)
    if wanted in names or wanted.lstrip("-").isdecimal():
        return wanted if wanted in names else None
    near = [name for name in names if plain(name) == plain(wanted)]
    if len(near) > 1:
        raise DataError(f"{wanted!r} could mean {' or '.join(map(repr, near))}. Give it exactly.")
    return near[0] if near else None


def cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def usual_width(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0


class Table:
    """A text stream. Its reader tries `separators()` on `sample()`, then takes `rows()` once."""

    def __init__(self, stream: TextIO, file: str) -> None:
        self.file = file
        self.declared: list[str] = []  # the attributes of an ARFF file
        self._stream, self._skipped, self._quote = stream, 0, '"'
        self._head = stream.readlines(_SAMPLE)
        if any(line.lstrip()[:9].lower() == "@relation" for line in self._head):
            self._read_declarations()
        elif self._head and re.fullmatch(r'"?sep=."?\s*', self._head[0]):
            self._head[0] = "\n"

    def _read_declarations(self) -> None:
        lines = chain(head := iter(self._head), self._stream)
        for line in lines:
            self._skipped += 1
            if line.strip().lower() == "@data":
                break
            if match := _ATTRIBUTE.match(line):
                self.declared.append(match[match.lastindex or 0])
        self._head = [*head, *self._stream.readlines(_SAMPLE)]
        self._quote = max("'\"", key="".join(self._head).count)

    def whole(self) -> "Table":
        """Make the sample the whole table."""
        self._head += self._stream.readlines()
        return self

    def separators(self) -> list[str]:
        """The likeliest first: the one that splits most rows, and then most evenly."""

        def fit(separator: str) -> tuple[int, int]:
            rows = [row for row in self._parse(self._head[:200], separator) if len(row.cells) > 1]
            width = usual_width(rows)
            return len(rows), sum(len(row.cells) == width for row in rows)

        fits = {separator: fit(separator) for separator in _SEPARATORS}
        head = "".join(self._head[:200])
        if ",\t" in head and not re.search(r"[^,\s] *\t", head):
            del fits["\t"]  # tabs only pad the cells after commas
        used = [separator for separator in fits if fits[separator][0]]
        return [*sorted(used, key=fits.__getitem__, reverse=True), " "]

    def sample(self, separator: str) -> list[Row]:
        return list(self._parse(self._head, separator))

    def rows(self, separator: str) -> Iterator[Row]:
        for row in self._parse(chain(self._head, self._stream), separator):
            if (
                "\n" in (text := "".join(row.cells))
                and text.count(separator) > 1
                and _swallows(row, separator)
            ):
                raise DataError(f"{self.file}, line {row.line}: a quotation mark is never closed.")
            yield row

    def _parse(self, lines: Iterable[str], separator: str) -> Iterator[Row]:
        if self.declared:
            lines = ("\n" if line.lstrip().startswith("%") else line for line in lines)
        reader = csv.reader(lines, delimiter=separator, quotechar=self._quote, skipinitialspace=True)
        start = self._skipped + 1
        try:
            for raw in reader:
                cells = list(map(str.strip, raw))
                if any(cells):
                    yield Row(start, cells)
                start = self._skipped + reader.line_num + 1
        except csv.Error as error:
            raise DataError(f"{self.file}, line {start}: {error}.") from None

    def header(self, above: Sequence[Row], data: Sequence[Row], known: set[str]) -> tuple[list[str], int]:
        """Column names, and the line that they are on (0 if none), from the rows `above` the `data`."""
        if self.declared:
            return self.declared, 0
        width = usual_width(data)
        filled = max(sum(map(bool, row.cells)) for row in data)

        def merit(row: Row) -> tuple[int, int]:
            return sum(plain(text) in known for text in row.cells), sum(map(bool, row.cells))

        best = max(reversed(above), key=merit, default=None)
        if best is None or (not merit(best)[0] and merit(best)[1] < max(min(filled, 2), filled - 1)):
            return [""] * max(len(row.cells) for row in data), 0
        if len(best.cells) == width - 1 and _has_row_names(best.cells, data):
            return ["", *best.cells], best.line  # R gives its row names no heading
        return best.cells, best.line

    def checked(self, rows: Iterable[Row], names: list[str]) -> Iterator[Row]:
        """Rows, each as wide as `names`, without the header where joined files repeat it."""
        width = len(names)
        for row in rows:
            if len(row.cells) != width:
                if any(row.cells[width:]):
                    raise DataError(
                        f"{self.file}, line {row.line} has {len(row.cells)} cells, but the table has "
                        f"{width} columns. Quote any cell that holds the separator."
                    )
                row = Row(row.line, (row.cells + [""] * width)[:width])
            if row.cells != names:
                yield row


def _has_row_names(names: list[str], data: Sequence[Row]) -> bool:
    """Whether rows are one cell wider than their headings for that reason, not for an unquoted separator."""
    unique = [0, *(place for place, name in enumerate(names, 1) if plain(name) in ID_NAMES)]
    rows = [row for row in data if row.cells != names]
    return (
        all(len(row.cells) > len(names) for row in rows)
        and any(row.cells[len(names)] for row in rows)
        and all(len({row.cells[place] for row in rows}) == len(rows) for place in unique)
    )


def _swallows(row: Row, separator: str) -> bool:
    """Whether a cell of several lines is really the rows after a stray quotation mark."""
    return any("\n" in text and all(separator in line for line in text.split("\n")[1:]) for text in row.cells)


def unique_names(names: Sequence[str]) -> list[str]:
    """A column with no name goes by its number, and so do columns that share a name."""
    counts = Counter(names)
    return [
        name if name and counts[name] == 1 else f"{name} {number}".lstrip()
        for number, name in enumerate(names, 1)
    ]


def find_column(wanted: str, names: Sequence[str]) -> int | None:
    """The place of a column given by name, or by number: 1 is the first and -1 the last."""
    if (name := find_name(wanted, names)) is not None:
        return names.index(name)
    if re.fullmatch(r"-?[1-9]\d*", wanted) and abs(number := int(wanted)) <= len(names):
        return number - 1 if number > 0 else len(names) + number
    return None
