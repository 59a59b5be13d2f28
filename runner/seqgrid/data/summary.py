"""What a data set holds, and what in it could spoil an experiment."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seqgrid.data import alphabet
from seqgrid.data.load import NoLabel, Reading
from seqgrid.data.sequences import Sequences
from seqgrid.data.similarity import identical_groups
from seqgrid.data.source import Source


@dataclass(frozen=True)
class Summary:
    files: int
    sequences: int
    bases: int
    lengths: dict[str, int]  # min, median and max
    gc: float  # of the unambiguous bases
    ambiguous_bases: int
    ambiguous_sequences: int
    gaps_dropped: int
    duplicates: int  # sequences that copy an earlier one, on either strand
    label: str | None  # None where none was named and none is obvious
    classes: dict[str, int]  # largest first
    groups: int | None
    conflicts: list[dict[str, list[str]]]  # the ids and labels of each set of copies whose labels differ
    too_small: list[str]  # classes of one distinct sequence, or of one group: they cannot be tested
    notes: list[str]


def summarise(source: Source, base: Path, labelled: bool = False) -> Summary:
    """Unless it must be `labelled`, data with no obvious label is summarised without classes.

    >>> summarise(Source(path="builtin:splice"), Path()).classes
    {'N': 1655, 'IE': 768, 'EI': 767}
    """
    reading = Reading(source, base, source.path)
    try:
        label, data = reading.label(), reading.dataset()
        ids, sequences, labels, groups, notes = data.ids, data.sequences, data.labels, data.groups, data.notes
    except NoLabel as error:
        if labelled:
            raise
        label, ids, sequences, labels, groups = None, reading.ids, reading.sequences(), [], None
        notes = (*reading.notes, str(error))
    copies, lengths, letters = identical_groups(sequences), sequences.lengths, _letter_counts(sequences)
    units = Counter(name for name, _ in set(zip(labels, groups or copies.tolist(), strict=False)))
    return Summary(
        files=len(reading.parts),
        sequences=len(sequences),
        bases=len(sequences.codes),
        lengths={"min": int(lengths.min()), "median": int(np.median(lengths)), "max": int(lengths.max())},
        gc=round(float(letters[1:3].sum() / max(letters[: alphabet.BASES].sum(), 1)), 4),
        ambiguous_bases=int(letters[alphabet.BASES :].sum()),
        ambiguous_sequences=_ambiguous_sequences(sequences),
        gaps_dropped=reading.gaps,
        duplicates=len(sequences) - int(copies.max()) - 1,
        label=label,
        classes=dict(sorted(Counter(labels).items(), key=lambda pair: (-pair[1], pair[0]))),
        groups=len(set(groups)) if groups else None,
        conflicts=_conflicts(copies, ids, labels) if labels else [],
        too_small=sorted(name for name, count in units.items() if count < 2),
        notes=list(notes),
    )


def _letter_counts(sequences: Sequences) -> np.ndarray:
    # In blocks, since `bincount` widens each code to eight bytes.
    blocks = np.array_split(sequences.codes, len(sequences.codes) // (1 << 18) + 1)
    return np.sum([np.bincount(block, minlength=len(alphabet.LETTERS)) for block in blocks], axis=0)


def _ambiguous_sequences(sequences: Sequences) -> int:
    starts = sequences.offsets[:-1][sequences.lengths > 0]
    return int((np.maximum.reduceat(sequences.codes, starts) >= alphabet.BASES).sum())


def _conflicts(copies: np.ndarray, ids: list[str], labels: list[str]) -> list[dict[str, list[str]]]:
    members: dict[int, list[int]] = {}
    for place in np.flatnonzero(np.bincount(copies)[copies] > 1).tolist():
        members.setdefault(int(copies[place]), []).append(place)
    return [
        {"ids": [ids[place] for place in places], "labels": [labels[place] for place in places]}
        for places in members.values()
        if len({labels[place] for place in places}) > 1
    ]
