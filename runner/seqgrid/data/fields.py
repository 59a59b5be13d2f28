"""What is known about each record of a file, by name: anything that can be a label or a group."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from seqgrid.data import files, lineages
from seqgrid.data.records import Batch
from seqgrid.data.source import Source
from seqgrid.data.tables import find_column, find_name, plain

Values = list[str]  # one for each record; "" where it has none

_KEY = r"[^\W\d][\w.-]*"
_PAIR = re.compile(
    rf"""\[({_KEY})=((?:[^][]|\[[^]]*\])*)\]     # NCBI: [organism=Homo sapiens]
    | (?<![^\s;|,/])({_KEY})[ ]?=(?:[ ](?!{_KEY}=))?
      (?: "([^"]*)" | '([^']*)' | (.*?)(?=[\t;|]|[\s,]+[\[/]?{_KEY}[ ]?=|,?\s*$) )""",
    re.VERBOSE,
)
_DESCRIBED = re.compile(r"(\S+_[a-z]\S*) .*")
_RANK_ALIASES = {"superkingdom": "domain"}


@dataclass(frozen=True)
class Field:
    values: Values
    origin: str  # the file to blame for them
    rank: bool = False  # lineages often stop short, so a gap is no mistake
    notes: tuple[str, ...] = ()


@dataclass
class Fields:
    """The columns of a label table come first, then the file's own columns or header keys."""

    path: Path
    batch: Batch
    source: Source
    joined: dict[str, Values] = field(default_factory=dict)  # the columns of the label table
    joined_from: str = ""

    @property
    def file(self) -> str:
        return files.describe(self.path)

    @property
    def _pattern_is_for_file(self) -> bool:
        return bool(self.source.pattern) and self.source.label == "file"

    def names(self) -> list[str]:
        """All that `get` knows, but for numbered fields."""
        own = [name for name, values in self._own.items() if values]
        ranks = [rank for rank in lineages.RANKS if any(rank in names for names in self._lineages[0])]
        return list(dict.fromkeys([*filter(self.joined.get, self.joined), *own, *ranks, "file", "folder"]))

    def get(self, wanted: str) -> Field | None:
        rank = _RANK_ALIASES.get(plain(wanted), plain(wanted))
        ranked = rank in (*lineages.RANKS, "kingdom")
        for columns, origin in ((self.joined, self.joined_from), (self._own, self.file)):
            numbered = columns is self.joined or not self.batch.headers
            place = find_column(wanted, list(columns)) if numbered else None
            name = find_name(wanted, columns) if place is None else list(columns)[place]
            if name is not None and columns[name]:
                return Field(columns[name], origin) if numbered else self._header_key(columns[name])
            if ranked and (origin == self._lineages[1]) and (found := self._rank(rank)):
                return found
        if plain(wanted) in ("file", "filename"):
            name = files.stem(self.path)
            if self._pattern_is_for_file and wanted == self.source.label:
                name = _captured(re.search(self.source.pattern or "", name))
            return Field([name] * len(self.batch), self.file)
        if plain(wanted) == "folder":
            return Field([self.path.absolute().parent.name] * len(self.batch), self.file)
        if re.fullmatch(r"-?[1-9]\d*", wanted) and self.batch.headers:
            return Field([self._numbered(header, int(wanted)) for header in self.batch.headers], self.file)
        return None

    def _numbered(self, header: str, number: int) -> str:
        first = self.batch.headers[0]
        separator = self.source.separator or next((mark for mark in "\t|" if mark in first), None)
        parts = header.split(separator)
        return parts[number - (number > 0)].strip() if abs(number) <= len(parts) else ""

    def _header_key(self, values: Values) -> Field:
        """A value may hold spaces, but one that spells them as underscores has ended at the first."""
        cut = {value: match[1] for value in set(values) if (match := _DESCRIBED.fullmatch(value))}
        if not cut or self.source.pattern:
            return Field(values, self.file)
        note = f"Header values such as {min(cut)!r} were read up to the space; `pattern` can take more."
        return Field([cut.get(value, value) for value in values], self.file, notes=(note,))

    @cached_property
    def _own(self) -> dict[str, Values]:
        columns = dict(self.batch.columns)
        spelt: dict[str, Values] = {}
        for index, header in enumerate(self.batch.headers):
            for match in _PAIR.finditer(header) if "=" in header else ():
                key = match[1] or match[3]
                if key.casefold() not in spelt:
                    spelt[key.casefold()] = columns[key] = [""] * len(self.batch)
                spelt[key.casefold()][index] = match[match.lastindex or 0].strip()
        if self.source.pattern and not self._pattern_is_for_file:
            pattern = re.compile(self.source.pattern)
            matches = list(map(pattern.search, self.batch.headers or self.batch.ids))
            groups = pattern.groupindex or {self.source.label or "label": 0}
            for name, group in groups.items():
                columns[name] = [_captured(match, group) for match in matches]
        return columns

    @cached_property
    def _lineages(self) -> tuple[list[dict[str, str]], str]:
        """Each record's lineage, from the column that holds the most, and the file that it is in."""
        places = [(values, self.joined_from) for values in self.joined.values()]
        places += [(values, self.file) for values in self.batch.columns.values()]
        places.append((list(map(_without_id, self.batch.headers)), self.file))
        for values, origin in places:
            probe = values[:: len(values) // 100 + 1]
            if sum(map(lineages.is_lineage, probe)) > len(probe) / 3:
                parsed = {value: lineages.parse(value) for value in set(values)}
                return [parsed[value] for value in values], origin
        return [], ""

    def _rank(self, rank: str) -> Field | None:
        parsed, origin = self._lineages
        values = [names.get(rank, "") for names in parsed]
        if not any(values):
            return None
        parent = lineages.RANKS[max(lineages.RANKS.index(rank) - 1, 0)] if rank != "kingdom" else rank
        parents: dict[str, set[str]] = {}
        for value, names in zip(values, parsed, strict=True):
            if value and parent in names:
                parents.setdefault(value, set()).add(names[parent])
        shared = sorted(value for value, above in parents.items() if len(above) > 1)
        note = f"Each of these is one class, though it stands under more than one {parent}: {listed(shared)}."
        return Field(values, origin, rank=True, notes=(note,) if shared else ())


def _captured(match: re.Match[str] | None, group: int = 0) -> str:
    """A group of the match: by default the first, or all of the match if there is none."""
    return (match[group or min(match.re.groups, 1)] or "").strip() if match else ""


def _without_id(header: str) -> str:
    """The part of a header that may be a lineage. In SINTAX, UNITE and DADA2 files it starts in the id."""
    first, *rest = header.split(None, 1) or [""]
    return header if ";" in first or "__" in first else "".join(rest).strip()


def listed(names: list[str], most: int = 5) -> str:
    """A few names for a message.

    >>> listed(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
