"""Tables of sequences: one column of them, or one column a position."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from seqgrid.data.fastx import Chunk
from seqgrid.data.tables import (
    ID_NAMES,
    LABEL_NAMES,
    Row,
    Table,
    cell,
    find_column,
    plain,
    unique_names,
    usual_width,
)
from seqgrid.errors import DataError, suggest

_SEQUENCE_NAMES = {"sequence", "sequences", "seq", "seqs", "dna", "rna", "cdna", "dnasequence", "window"}
_NOT_BASES = str.maketrans("", "", "ACGTUNacgtun")
_NOT_GAPS = str.maketrans("", "", "-.~ \n")
_POSITION = re.compile(r"(?![um])([a-z_ ]*)(\d+)", re.IGNORECASE)
_FEWEST_POSITIONS = 4
_ROWS = 200  # judged for the layout
_CHUNK = 1 << 18  # letters


def _is_dna(text: str) -> bool:
    """Mostly bases. The odd wrong letter is refused later, with its line."""
    letters = text.translate(_NOT_GAPS)[:2000]
    return bool(letters) and len(letters.translate(_NOT_BASES)) <= 0.3 * len(letters)


def _spread(rows: list[Row]) -> list[Row]:
    """Rows from all over the sample, since files are often sorted by class."""
    return rows[:: len(rows) // _ROWS + 1]


def _candidates(rows: list[Row]) -> list[list[int]]:
    """Each column, or run of one-letter columns, that could be the sequence."""
    whole, single = [], []
    for column in range(max((len(row.cells) for row in rows[len(rows) // 3 :]), default=0)):
        texts = [text for row in rows[len(rows) // 3 :] if (text := cell(row, column))]
        if sum(len(text) == 1 and text not in "+0123456789" for text in texts) > len(texts) / 2:
            single.append(column)
        elif sum(len(text) >= _FEWEST_POSITIONS and _is_dna(text) for text in texts) > len(texts) / 2:
            whole.append([column])
    runs = [[column for _, column in run] for _, run in groupby(enumerate(single), lambda x: x[1] - x[0])]
    found = whole + [
        run
        for run in runs
        if len(run) >= _FEWEST_POSITIONS and _is_dna("".join(_joined(row, run) for row in rows[-20:]))
    ]
    # Beside a real sequence, a short one is a barcode, or a word such as "Canada".
    long = [option for option in found if median(len(_joined(row, option)) for row in rows) > 12]
    return long or found


def _joined(row: Row, columns: list[int]) -> str:
    return "".join(row.cells[columns[0] : columns[-1] + 1])


def _first_data(rows: list[Row], columns: list[int], known: set[str]) -> int:
    usual = median(len(_joined(row, columns)) for row in rows[:_ROWS])
    for place, row in enumerate(rows):
        text = _joined(row, columns)
        # A heading such as "data" or "tag" is made of bases too.
        word = len(text) < min(7, usual) and (len(text) < 4 or text.translate(_NOT_BASES))
        if _is_dna(text) and plain(text) not in known and not word:
            return place
    return 0


def _only_positions(run: list[int], names: list[str], data: list[Row], taken: set[int | None]) -> list[int]:
    """A run of one-letter columns without a one-letter label at either end."""
    shapes = [re.sub(r"[-+]?\d+", "", names[column]) for column in run]
    shape, count = Counter(shapes).most_common(1)[0]
    kept = []
    for column, own in zip(run, shapes, strict=True):
        foreign = own != shape and count >= len(run) - 3 and own.strip("-+_p") != shape.strip("-+_p")
        letters = "".join(cell(row, column) for row in data)
        stray = not any(names) and column in (run[0], run[-1]) and not _is_dna(letters)
        if not (foreign or stray or column in taken):
            kept.append(column)
    return kept


def _in_order(run: list[int], names: list[str]) -> list[int]:
    """Numbered headings set the order, as after a sort to p1, p10, p2, unless upstream (-2, u2, m2)."""
    matches = [match for column in run if (match := _POSITION.fullmatch(names[column]))]
    if len(matches) < len(run) or len({match[1] for match in matches}) > 1:
        return run
    return [column for _, column in sorted(zip((int(match[2]) for match in matches), run, strict=True))]


def _choose(options: list[list[int]], names: list[str], wanted: str | None, file: str) -> list[int]:
    if wanted:
        if (column := find_column(wanted, names)) is None:
            raise DataError(f"{file} has no column {wanted!r}. {suggest(wanted, names)}")
        return next((option for option in options if column in option), [column])
    named = [option for option in options if plain(names[option[0]]) in _SEQUENCE_NAMES]
    if len(named or options) > 1:
        listed = " or ".join(repr(names[option[0]]) for option in options)
        raise DataError(f"{file}: the sequences could be in column {listed}. Name one with `sequence`.")
    return (named or options)[0]


def _id_column(names: list[str], free: list[int], data: list[Row]) -> int | None:
    """The column that is called an id, or else the first whose cells nearly all differ."""
    for column in free:
        if plain(names[column]) in ID_NAMES:
            return column
    for column in free:
        texts = [cell(row, column) for row in data]
        measured = any(re.fullmatch(r"-?\d*[.,]\d+", text) for text in texts)
        label = plain(names[column]) in LABEL_NAMES
        if all(texts) and len(set(texts)) > 0.9 * len(texts) and not measured and not label:
            return column
    return None


def read_table(table: Table, sequence: str | None, id: str | None, labels: Sequence[str]) -> Iterator[Chunk]:
    """`sequence` and `id` name those columns; `labels` name others, which are then neither."""
    known = (
        _SEQUENCE_NAMES | ID_NAMES | LABEL_NAMES | {plain(name) for name in (sequence, id, *labels) if name}
    )
    known = {name for name in known if not name.isdecimal() and name != "y"}
    for separator in table.separators():
        sample = table.sample(separator)
        if options := _candidates(_spread(sample)):
            break
    else:
        return _refuse_unless_empty(table)
    first = min(_first_data(sample, option, known) for option in options)
    data = sample[first:]
    given, header_line = table.header(sample[:first], data, known)
    given = given + [""] * (options[-1][-1] + 1 - len(given))
    names = unique_names(given)
    taken = {find_column(name, names) for name in (id, *labels) if name}
    options = [option for option in options if len(option) > 1 or option[0] not in taken] or options
    columns = _choose(options, names, sequence, table.file)
    data = [row for row in data if _joined(row, columns)]
    if len(columns) > 1:
        columns = _in_order(_only_positions(columns, given, data, taken), given)
    others = [column for column in range(len(names)) if column not in columns]
    free = [column for column in others if column not in taken]
    id_column = find_column(id, names) if id else _id_column(names, free, data)
    if id and id_column is None:
        raise DataError(f"{table.file} has no column {id!r}. {suggest(id, names)}")
    start = header_line + 1 if header_line else _first_line(sample, first)
    rows = table.checked((row for row in table.rows(separator) if row.line >= start), given)
    done = 0
    for part in _parts(rows, columns, table.file):
        numbers = range(done + 1, done + len(part) + 1)
        yield Chunk(
            [f"row{n}" for n in numbers] if id_column is None else [row.cells[id_column] for row, _ in part],
            [text for _, text in part],
            columns={
                name: [row.cells[column] for row, _ in part] if column in others else []
                for column, name in enumerate(names)
            },
            lines=[row.line for row, _ in part],
        )
        done += len(part)


def _first_line(sample: list[Row], first: int) -> int:
    """With no header, a full row above the first good one is a bad record, not a title."""
    width = usual_width(sample[first:])
    full = (row for row in sample[:first] if width > 1 and len(row.cells) == width and row.cells[1])
    return next(full, sample[first]).line


def _parts(rows: Iterator[Row], columns: list[int], file: str) -> Iterator[list[tuple[Row, str]]]:
    part, letters = [], 0
    for row in rows:
        cells = [row.cells[column] for column in columns]
        text = "".join(cells)
        if row.cells[0].startswith(("#", "```")) and not _is_dna(text):
            continue
        if len(columns) > 1:
            # "?" is the missing value of ARFF and UCI files, and the position must keep its place.
            text = text.replace("?", "N")
            if len(text) != len(cells) or "" in cells:
                filled = len("".join(cells[: len(text)]))
                if filled != len(text) or "" in cells[: len(text)]:
                    raise DataError(f"{file}, line {row.line}: each position's cell must hold one letter.")
        elif " " in text:
            text = _from_kmers(text)
        part.append((row, text))
        letters += len(text) + 1
        if letters > _CHUNK:
            yield part
            part, letters = [], 0
    if part:
        yield part


def _from_kmers(text: str) -> str:
    """Tables for language models spell a sequence as its overlapping k-mers.

    >>> _from_kmers("ACG CGT GTT TTA")
    'ACGTTA'
    """
    words = text.split()
    overlapping = len(words[0]) > 2 and all(left[1:] == right[:-1] for left, right in pairwise(words))
    # Blocks of a run of one letter overlap too; GenBank's hold ten.
    return words[0] + "".join(word[-1] for word in words[1:]) if overlapping and len(words[0]) < 10 else text


def _refuse_unless_empty(table: Table) -> None:
    rows = table.sample(table.separators()[0])
    if not rows or (len(rows) == 1 and _SEQUENCE_NAMES & set(map(plain, rows[0].cells))):
        return
    raise DataError(
        f"{table.file} is not FASTA or FASTQ, and no column of it holds DNA. "
        f"Line {rows[0].line} begins {' '.join(rows[0].cells)[:40]!r}."
    )
