"""From a `[data]` table to labelled sequences."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from seqgrid.data import files, limits, lineages
from seqgrid.data.dataset import Dataset
from seqgrid.data.fields import Field, Fields, listed
from seqgrid.data.label_table import join_labels
from seqgrid.data.records import Batch, read_batches
from seqgrid.data.sequences import Sequences
from seqgrid.data.source import Source
from seqgrid.data.tables import ID_NAMES, LABEL_NAMES, plain
from seqgrid.errors import DataError, suggest

_UNSEEN = str.maketrans("\u00a0\u2007\u202f", "   ", "\u200b\ufeff")
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"}
_NO_LABEL = {"na", "n/a", "nan", "null", "?"}


class NoLabel(DataError):
    """No label was named, and none is obvious."""


def read_dataset(source: Source, base: Path) -> Dataset:
    """The sequences of `source.path`. Relative paths start from `base`.

    >>> read_dataset(Source(path="builtin:splice"), Path()).classes
    ['EI', 'IE', 'N']
    """
    return Reading(source, base, source.path).dataset()


def read_test(source: Source, base: Path) -> Dataset | None:
    """The sequences of `source.test`, labelled as those of `source.path` are."""
    if source.test is None:
        return None
    label = source.label or Reading(source, base, source.path).label()
    test = Reading(source, base, source.test)
    if not source.group or all(part.get(source.group) for part in test.parts):
        return test.dataset(label)
    # Test rows are never split, so each may stand alone.
    dataset = test.dataset(label, grouped=False)
    return replace(dataset, groups=[f"test record {place}" for place in range(len(dataset))])


class Reading:
    """The records of some files, with all that could label them."""

    def __init__(self, source: Source, base: Path, paths: str | list[str]) -> None:
        self.source = source
        table = _label_table(source, base)
        found = [path for path in files.expand_paths(paths, base) if not _same(path, table)]
        batches = [
            _read_stdin(source.model_dump_json()) if path == files.STDIN else _read(path, source)
            for path in found
        ]
        self.parts = [
            Fields(path, batch, source) for path, batch in zip(found, batches, strict=True) if batch
        ]
        empty = [files.describe(path) for path, batch in zip(found, batches, strict=True) if not batch]
        if not self.parts:
            raise DataError(f"There are no sequences in {', '.join(empty[:5]) or paths}.")
        self.notes = [f"No sequences in {listed(empty)}."] if empty else []
        self.gaps = sum(part.batch.gaps for part in self.parts)
        if self.gaps:
            self.notes.append(f"Dropped {self.gaps:,} alignment gaps.")
        for part in self.parts:
            self.notes += _check_ids(part)
        if table:
            join_labels(self.parts, table, source)
        self.ids = [name for part in self.parts for name in part.batch.ids]

    def sequences(self) -> Sequences:
        return Batch.join([Batch(part.batch.ids, part.batch.sequences) for part in self.parts]).sequences

    def candidates(self) -> dict[str, int]:
        """The fields that sort the records into classes, with how many each gives."""
        counts = {}
        for name in self._names():
            found = [part.get(name) for part in self.parts]
            values = [value for field in found if field for value in field.values if value]
            classes = len(set(values))
            named = plain(name) in {*LABEL_NAMES, *lineages.RANKS[-2:], "file"}
            useful = 2 <= classes <= (len(values) if named else 0.6 * len(values))
            lineage = any(map(lineages.is_lineage, values[:5]))
            if useful and len(values) > len(self.ids) / 2 and not lineage:
                counts[name] = classes
        return counts

    def label(self) -> str:
        """The label that was named, or the one obvious choice."""
        if self.source.label:
            return self.source.label
        if self.source.pattern and "label" in self._names():
            return "label"
        counts = {name: count for name, count in self.candidates().items() if name != self.source.group}
        ranks = [name for name in counts if (field := self.parts[0].get(name)) and field.rank]
        # Beside other ranks, "class" is one of them.
        taxonomy = ranks or {"phylum", "order", "family", "genus"} & set(map(plain, counts))
        choices = (
            [name for name in counts if plain(name) in LABEL_NAMES - ({"class"} if taxonomy else set())],
            [
                name
                for name in counts
                if self.parts[0].joined.get(name) or (self.source.labels and name in ranks)
            ],
            [name for name in counts if plain(name) in (*lineages.RANKS, "organism")],
            list(counts),
        )
        likely = next(filter(None, choices), [])
        if len(likely) == 1:
            return likely[0]
        options = ", ".join(f"{name!r} ({count:,} classes)" for name, count in counts.items())
        if options:
            raise NoLabel(
                f"{self._where()} could be labelled by {options}. Choose one with `label` (--label)."
            )
        first = self.parts[0].batch
        example = f" Its first header is {first.headers[0][:100]!r}." if first.headers else ""
        for number in "2345" if first.headers else "":
            field = self.parts[0].get(number)
            if field and all(field.values) and 2 <= (classes := len(set(field.values))) <= len(first) / 2:
                example += f" Field {number} (--label {number}) would give {classes:,} classes."
        raise NoLabel(
            f"Found nothing in {self._where()} that gives two or more classes.{example} Name a header key, "
            "field or column with `label` (--label), or give `labels` (--labels) or `pattern` (--pattern)."
        )

    def dataset(self, label: str | None = None, grouped: bool = True) -> Dataset:
        notes = list(self.notes)
        if label is None:
            label = self.label()
            if not self.source.label:
                where = f"column {label}" if label.isdecimal() else repr(label)
                notes.insert(0, f"Took the labels from {where}; set `label` to choose another.")
        labels = self._values(label, notes)
        groups = self._values(self.source.group, notes) if self.source.group and grouped else None
        limits.check_classes(labels, label)
        notes += _lookalikes(labels) + _placeholders(labels)
        ids, sequences = self.ids, self.sequences()
        reasons: dict[str, list] = {
            "with no letters": sequences.lengths.tolist(),
            f"whose lineage names no {label}": labels,
        }
        if groups:
            reasons.setdefault(f"whose lineage names no {self.source.group}", groups)
        kept = np.ones(len(ids), bool)
        for reason, values in reasons.items():
            lacking = [at for at, value in enumerate(values) if not value and kept[at]]
            if lacking:
                notes.append(
                    f"Left out {len(lacking):,} records {reason}: {listed([ids[at] for at in lacking])}."
                )
                kept[lacking] = False
        if not kept.any():
            raise DataError(f"Nothing is left of {self._where()}. {notes[-1]}")
        if not kept.all():
            ids, labels, sequences = _kept(ids, kept), _kept(labels, kept), sequences.take(kept)
            groups = groups and _kept(groups, kept)
        return Dataset(ids, sequences, labels, groups, tuple(dict.fromkeys(notes)))

    def _names(self) -> list[str]:
        spellings = {name.casefold(): name for part in self.parts[::-1] for name in part.names()}
        return list(spellings.values())

    def _where(self) -> str:
        return self.parts[0].file + (f" and {len(self.parts) - 1:,} more files" if self.parts[1:] else "")

    def _values(self, name: str, notes: list[str]) -> list[str]:
        values: list[str] = []
        for part in self.parts:
            field = part.get(name)
            if field is None:
                where = f"{part.joined_from} or {part.file}" if part.joined else part.file
                problem = f"There is no header key, column or rank {name!r} in {where}."
                raise DataError(f"{problem} {suggest(name, part.names())}")
            _check_values(field, name, part.batch)
            seen = {value: _as_seen(value) for value in set(field.values)}
            values += map(seen.__getitem__, field.values)
            notes += field.notes
        return values


def _label_table(source: Source, base: Path) -> Path | None:
    found = files.expand_paths(source.labels, base) if source.labels else []
    if len(found) > 1:
        raise DataError(f"`labels` must be one table, but {source.labels!r} names {len(found)} files.")
    return found[0] if found else None


def _same(path: Path, other: Path | None) -> bool:
    return other is not None and path.resolve() == other.resolve()


def _read(path: Path, source: Source) -> Batch:
    batches = list(read_batches(path, bases=1 << 62, source=source))
    return batches[0] if batches else Batch([], Sequences.of([]))


@cache
def _read_stdin(source: str) -> Batch:
    """Standard input can be read only once, but `read_test` may need it again."""
    return _read(files.STDIN, Source.model_validate_json(source))


def _check_ids(part: Fields) -> list[str]:
    """A repeated id is refused, since it hides a doubled file or a wrong join. A mere name may repeat."""
    batch = part.batch
    if len(set(batch.ids)) == len(batch):
        return []
    seen: dict[str, int] = {}
    again = next(at for at, name in enumerate(batch.ids) if seen.setdefault(name, at) != at)
    name, first = batch.ids[again], seen[batch.ids[again]]
    if batch.headers:
        binding = not lineages.parse(name) or "=" in name  # DADA2's headers are a lineage and no more
        if part.source.label == "1" and (field := part.get("1")) and field.values == batch.ids:
            return []
        places = f"records {first + 1} and {again + 1}"
    else:
        binding = bool(part.source.id or ID_NAMES & set(map(plain, batch.columns)))
        places = f"lines {batch.lines[first]} and {batch.lines[again]}"
    if binding or part.source.labels:
        few = batch.headers and len(set(batch.ids)) < len(batch) / 2
        advice = "Give each record its own" + (
            ", or if the ids are the labels, use `label = 1`" if few else ""
        )
        raise DataError(f"{part.file}: {places} have the same id, {name!r}. {advice}.")
    return [f"Some records of {part.file} share a name, such as {name!r} ({places})."]


def _check_values(field: Field, name: str, batch: Batch) -> None:
    files.check_utf8(field.values, "value", field.origin)
    if field.rank:
        return
    # A row with no letters, such as one of totals or units, is left out anyway.
    for lacking, problem in (({""}, "no"), (_SPREADSHEET_ERRORS, "a spreadsheet error as")):
        places = [
            at for at, value in enumerate(field.values) if value in lacking and len(batch.sequences[at])
        ]
        if places:
            ids = listed([batch.ids[at] for at in places], 10)
            raise DataError(
                f"{field.origin} gives {problem} {name!r} for {len(places):,} of the records: {ids}."
            )


def _as_seen(value: str) -> str:
    """One spelling for text that looks the same: macOS splits accents off, and web pages add unseen marks."""
    return unicodedata.normalize("NFC", value).translate(_UNSEEN).strip()


def _placeholders(labels: Iterable[str]) -> list[str]:
    found = sorted(label for label in set(labels) if label.casefold() in _NO_LABEL)
    return (
        [f"These labels may mean that there is none, but are taken as classes: {listed(found)}."]
        if found
        else []
    )


def _lookalikes(labels: Iterable[str]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for label in sorted(set(labels)):
        spellings.setdefault(" ".join(label.replace("_", " ").casefold().split()), []).append(label)
    alike = [label for same in spellings.values() if len(same) > 1 for label in same]
    if not alike:
        return []
    return [f"These labels differ only in case or spacing, and are separate classes: {listed(alike, 6)}."]


def _kept(values: list[str], kept: np.ndarray) -> list[str]:
    return [value for value, keep in zip(values, kept.tolist(), strict=True) if keep]
