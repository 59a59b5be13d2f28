"""The commented experiment file that `seqgrid init` writes for some data."""

import glob
import json
import os
from itertools import product
from pathlib import Path

import numpy as np

from seqgrid.data.source import Source
from seqgrid.data.summary import Summary, summarise
from seqgrid.errors import DataError, UsageError
from seqgrid.models import family
from seqgrid.models.protocol import DEFAULT_MEMORY, Shape
from seqgrid.results.text import duration

_SECONDS = 240  # of one core, for the whole experiment
_TRAIN = 0.8
_WINDOW_WIDTHS = range(20, 2001)
_WINDOW_CLASSES = 10  # with more, equal lengths mean trimmed reads or amplicons

_SITE_KINDS = {
    "site-boost": "Boosted trees on the letters at each position, for windows around a site.",
    "rank-svm": "A linear SVM on the most telling positions.",
}
_SEQUENCE_KINDS = {
    "markov": "A Markov chain for each class. It takes any length and either strand.",
    "kmer-bayes": "Naive Bayes on k-mers, which suits marker genes such as 16S.",
    "composition-svm": "An SVM on codon and k-mer composition, which suits whole genes.",
}


def starter(source: Source, folder: Path) -> tuple[str, Summary]:
    """The text of an experiment file to be kept in `folder`. The paths of `source` start from here."""
    if "-" in [*_paths(source), source.labels]:
        raise UsageError(
            "An experiment file needs a path to read again. Save standard input as a file first."
        )
    summary = summarise(source, Path(), labelled=True)
    if len(summary.classes) < 2:
        raise DataError(
            f"Every sequence has the label {next(iter(summary.classes))!r}; two classes are needed."
        )
    length = _fragment_length(summary)
    seconds = {kind: _seconds(kind, summary, length) for kind in _kinds(summary)}
    chosen = _affordable(seconds)
    repeats = int(np.clip(_SECONDS // max(sum(seconds[kind] for kind in chosen), 1), 1, 5))
    lengths = summary.lengths
    span = f"{lengths['min']:,}" + (f" to {lengths['max']:,}" if lengths["min"] < lengths["max"] else "")
    lines = [
        f"# {summary.sequences:,} sequences of {span} letters, in {len(summary.classes):,} classes.",
        "# A list is a grid axis: train = [0.6, 0.8] runs both. So is a list of any model's parameter.",
        "seed = 0",
        *_data_table(source, summary, folder),
        *_fragments_table(summary, length),
        *_split_table(source, summary, repeats, by_fragment=length is not None),
    ]
    for kind, cost in seconds.items():
        table = ["[[model]]", f"kind = {quote(kind)}"]
        if kind not in chosen:
            table = [f"# Left out for time: about {duration(cost)} of one core a repeat.", *_commented(table)]
        lines += ["", f"# {(_SITE_KINDS | _SEQUENCE_KINDS)[kind]}", *table]
    return "\n".join(lines) + "\n", summary


def quote(text: str) -> str:
    """`text` as a TOML string, whose escapes are JSON's but for one.

    >>> print(quote('5" tube'))
    "5\\" tube"
    """
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _commented(lines: list[str]) -> list[str]:
    return [f"# {line}" for line in lines]


def _paths(source: Source) -> list[str]:
    return [source.path] if isinstance(source.path, str) else source.path


def _seen_from(folder: Path, path: str) -> str:
    if path.startswith("builtin:") or os.path.isabs(os.path.expanduser(path)):
        return path
    # Links are followed in folders, where ".." depends on them, but not in a file, whose name may be a label.
    if os.path.exists(path):
        moved = os.path.relpath(Path(path).parent.resolve() / Path(path).name, folder.resolve())
    else:
        moved = os.path.join(glob.escape(os.path.relpath(Path.cwd(), folder.resolve())), path)
    moved = Path(moved).as_posix()
    return f"./{moved}" if moved == "-" or moved.startswith(("builtin:", "~")) else moved


def _data_table(source: Source, summary: Summary, folder: Path) -> list[str]:
    paths = [quote(_seen_from(folder, path)) for path in _paths(source)]
    given = source.model_dump(exclude={"path"}) | {
        "label": summary.label,
        "labels": source.labels and _seen_from(folder, source.labels),
    }
    return [
        "",
        "[data]",
        "# Paths start from this file's folder.",
        f"path = {paths[0]}"
        if len(paths) == 1
        else "path = [\n" + "".join(f"    {p},\n" for p in paths) + "]",
        *(f"{key} = {quote(value)}" for key, value in given.items() if value),
    ]


def _fragment_length(summary: Summary) -> int | None:
    """Whole sequences are classified, unless there is one genome a class and nothing else to test on."""
    if len(summary.too_small) < len(summary.classes):
        return None
    if summary.lengths["median"] < 2000 or summary.groups:
        unit = "group" if summary.groups else "distinct sequence"
        raise DataError(
            f"With the label {summary.label!r}, each of the {len(summary.classes):,} classes is one {unit}, "
            "so nothing is left to test on. Choose a broader label."
        )
    return 150 if summary.bases < 100_000_000 else 1000


def _fragments_table(summary: Summary, length: int | None) -> list[str]:
    if length:
        return ["", "[fragments]", f"length = {length}"]
    lengths = [length for length in (50, 150) if 2 * length <= summary.lengths["median"]]
    if not lengths or _may_be_windows(summary):
        return []
    return ["", *_commented(["To see how well short reads classify:", "[fragments]", f"length = {lengths}"])]


def _split_table(source: Source, summary: Summary, repeats: int, by_fragment: bool) -> list[str]:
    if by_fragment:
        by = [
            "# Each class is one sequence, so its fragments go to both sides. The scores tell how well",
            "# these very sequences are recognised, and flatter what to expect of new ones.",
            'by = "fragment"',
        ]
    elif source.group:
        by = ["# Each group stays on one side.", 'by = "group"']
    else:
        by = ["# Copies and near copies, on either strand, stay on one side.", 'by = "similarity"']
        by.append("identity = 0.97")
    if summary.too_small and not by_fragment:
        by.insert(0, f"# Classes too small to test, which stay in training: {len(summary.too_small):,}.")
    return [
        "",
        "[split]",
        *by,
        f"train = {_TRAIN}  # or folds = 5, to cross-validate",
        f"repeats = {repeats}",
    ]


def _may_be_windows(summary: Summary) -> bool:
    """Windows around a site cannot be told from trimmed reads for sure, so such data gets both families."""
    width = summary.lengths["min"]
    few = len(summary.classes) <= _WINDOW_CLASSES
    return width == summary.lengths["max"] and width in _WINDOW_WIDTHS and few


def _kinds(summary: Summary) -> list[str]:
    return [*(_SITE_KINDS if _may_be_windows(summary) else ()), *_SEQUENCE_KINDS]


def _seconds(kind: str, summary: Summary, fragment: int | None) -> float:
    """What the family itself expects one repeat to take: its default grid, then a refit."""
    length = fragment or summary.bases / summary.sequences
    rows = summary.bases / length
    class_rows = np.ceil(np.array(list(summary.classes.values())) * _TRAIN * rows / summary.sequences)
    shape = Shape(class_rows.astype(np.int64), length, int(rows), DEFAULT_MEMORY)
    model = family(kind)
    grid = model.default_grid
    cells = [model(**dict(zip(grid, values, strict=True))) for values in product(*grid.values())]
    return sum(batch.seconds for group in (cells, cells[:1]) for batch in model.plan(group, shape))


def _affordable(seconds: dict[str, float]) -> list[str]:
    """The quickest kind, and as many more as there is time for."""
    kinds = sorted(seconds, key=seconds.__getitem__)
    spent = np.cumsum([seconds[kind] for kind in kinds])
    return kinds[: max(1, int((spent <= _SECONDS).sum()))]
