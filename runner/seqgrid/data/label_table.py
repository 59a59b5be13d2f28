"""Labels that come in a table of their own, joined to the records by id or by file name."""

from collections.abc import Callable
from pathlib import Path

from seqgrid.data import files
from seqgrid.data.fields import Fields, listed
from seqgrid.data.lineages import RANKS
from seqgrid.data.source import Source
from seqgrid.data.tables import ID_NAMES, LABEL_NAMES, Row, Table, cell, find_column, plain, unique_names
from seqgrid.errors import DataError

Keys = list[list[str]]  # for each file, the key of each record

# The ways that a table may call a record, in the order that they are tried.
_KEYS: list[Callable[[Fields], list[str]]] = [
    lambda part: part.batch.ids,
    lambda part: [header.strip() for header in part.batch.headers] or part.batch.ids,
    lambda part: [name.partition(";")[0] for name in part.batch.ids],  # USEARCH appends ";size=12"
    lambda part: [files.stem(part.path)] * len(part.batch),
    lambda part: [part.path.name] * len(part.batch),
]
_HEADINGS = {*ID_NAMES, *LABEL_NAMES, *RANKS, "taxon", "taxonomy", "lineage", "accession", "name"} - {"y"}


def join_labels(parts: list[Fields], path: Path, source: Source) -> None:
    """Give each of `parts` the columns of the table at `path`, in the order of its own records."""
    file = files.describe(path)
    table = Table(files.as_text(files.read_blocks(path)), file).whole()
    separator, column, keys = _find_ids(table, parts, source)
    wanted = {key for part in keys for key in part}
    rows = list(table.rows(separator))
    first = next(place for place, row in enumerate(rows) if _key(row, column) in wanted)
    known = _HEADINGS | {
        plain(name) for name in (source.label, source.group) if name and not name.isdecimal()
    }
    # Rows above the first match may be of other ids. Those repeat a value of the rows below.
    matched = [row for row in rows[first:] if _key(row, column) in wanted]
    values = {pair for row in matched for pair in enumerate(row.cells) if pair[1]}
    above = [
        row
        for row in rows[: min(first, 50)]
        if known.intersection(map(plain, row.cells)) or values.isdisjoint(enumerate(row.cells))
    ]
    given, _ = table.header(above[::-1], matched, known)
    names = unique_names(given)
    by_key: dict[str, list[Row]] = {}
    for row in table.checked(matched, given):
        by_key.setdefault(_key(row, column), []).append(row)
    if missing := [key for key in dict.fromkeys(key for part in keys for key in part) if key not in by_key]:
        raise DataError(f"{file} has no label for {len(missing):,} of the ids: {listed(missing, 10)}.")
    _refuse_disagreement(by_key, names, source, file)
    for part, own in zip(parts, keys, strict=True):
        part.joined_from = file
        part.joined = {
            name: [by_key[key][0].cells[place] for key in own] if place != column else []
            for place, name in enumerate(names)
        }


def _key(row: Row, column: int) -> str:
    return cell(row, column).removeprefix(">")


def _find_ids(table: Table, parts: list[Fields], source: Source) -> tuple[str, int, Keys]:
    """The separator, the column and the kind of key that find the most records."""
    best, most = None, 0
    total = sum(len(part.batch) for part in parts)
    for separator in table.separators():
        rows = table.sample(separator)
        columns = [{_key(row, place) for row in rows} for place in range(max(map(_width, rows), default=0))]
        # Where ids are plain numbers, a column of row numbers matches too, so a heading decides.
        named = {plain(source.id)} if source.id else ID_NAMES
        order = sorted(
            range(len(columns)), key=lambda at: not any(plain(cell(r, at)) in named for r in rows[:20])
        )
        for kind in _KEYS:
            keys = [kind(part) for part in parts]
            for place in order:
                found = sum(key in columns[place] for own in keys for key in own)
                if found > most:
                    best, most = (separator, place, keys), found
            if most == total:
                break
        if most == total:
            break
    if best is None:
        raise DataError(
            f"{table.file} holds no id of {parts[0].file}, such as {listed(parts[0].batch.ids[:3])}."
        )
    _refuse_shared_ids(parts, best[2], table.file)
    return best


def _width(row: Row) -> int:
    return len(row.cells)


def _refuse_shared_ids(parts: list[Fields], keys: Keys, file: str) -> None:
    owners: dict[str, Fields] = {}
    for part, own in zip(parts, keys, strict=True):
        for key in own:
            if owners.setdefault(key, part) is not part:
                raise DataError(
                    f"{key!r} stands for records in both {owners[key].file} and {part.file}, "
                    f"so {file} cannot tell them apart."
                )


def _refuse_disagreement(by_key: dict[str, list[Row]], names: list[str], source: Source, file: str) -> None:
    """An id may be listed twice, if the rows agree in the columns that are used."""
    used = [find_column(name, names) for name in (source.label, source.group) if name]
    places = range(len(names)) if None in used or not source.label else [at for at in used if at is not None]
    for key, (first, *others) in by_key.items():
        for other in others:
            for place in places:
                if first.cells[place] != other.cells[place]:
                    raise DataError(
                        f"{file} gives {key!r} as {first.cells[place]!r} on line {first.line} "
                        f"and as {other.cells[place]!r} on line {other.line}."
                    )
