"""Commands for looking at data."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from seqgrid.errors import UsageError

if TYPE_CHECKING:
    from seqgrid.data.source import Source

app = typer.Typer()


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


Paths = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="FASTA, FASTQ or tables: files, folders or globs.")
]
Label = Annotated[str | None, _option("KEY", "A header key, column, rank, field number, 'file' or 'folder'.")]
Labels = Annotated[str | None, _option("FILE", "A table of ids and their labels.")]
Group = Annotated[str | None, _option("KEY", "What must stay on one side of a split, such as genome.")]
Pattern = Annotated[str | None, _option("REGEX", "Finds the label in each header.")]
Separator = Annotated[str | None, _option("TEXT", "Between the numbered fields of a header.")]
SequenceColumn = Annotated[str | None, _option("COLUMN", "Of a table, where it is not obvious.")]
IdColumn = Annotated[str | None, _option("COLUMN", "Of a table, where it is not obvious.")]


@app.command()
def inspect(
    paths: Paths,
    label: Label = None,
    labels: Labels = None,
    group: Group = None,
    pattern: Pattern = None,
    separator: Separator = None,
    sequence: SequenceColumn = None,
    id: IdColumn = None,
    as_json: Annotated[bool, typer.Option("--json", help="Everything, for a program to read.")] = False,
) -> None:
    """Show what a data set holds."""
    from seqgrid.cli.inspection import summary_json, summary_text
    from seqgrid.data.summary import summarise

    summary = summarise(_source(paths, label, labels, group, pattern, separator, sequence, id), Path())
    print(summary_json(summary) if as_json else summary_text(summary))


@app.command()
def init(
    paths: Paths,
    label: Label = None,
    labels: Labels = None,
    group: Group = None,
    pattern: Pattern = None,
    separator: Separator = None,
    sequence: SequenceColumn = None,
    id: IdColumn = None,
    out: Annotated[Path, _option("FILE", "Or - for standard output.")] = Path("experiment.toml"),
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier experiment file.")] = False,
) -> None:
    """Write an experiment file that suits the data."""
    to_file = str(out) != "-"
    if to_file and out.exists() and not (force and out.suffix == ".toml"):
        way_out = ", or replace it with --force" if out.suffix == ".toml" else ""
        raise UsageError(f"{out} already exists. Name another file with --out{way_out}.")
    from seqgrid.engine.starter import starter
    from seqgrid.results.text import terminal_safe
    from seqgrid.store.files import publish

    source = _source(paths, label, labels, group, pattern, separator, sequence, id)
    text, summary = starter(source, out.parent)
    for note in summary.notes:
        print(terminal_safe(note), file=sys.stderr)
    if not to_file:
        sys.stdout.buffer.write(text.encode())
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    with publish(out) as stream:
        stream.write(text.encode())
    here = "./" if str(out).startswith("-") else ""
    command = shlex.join(["seqgrid", "run", f"{here}{out}", "--out", f"{here}{out.parent / out.stem}-run"])
    print(f"Wrote {out}. Next: {command}")


def _source(paths: list[str], *options: str | None) -> "Source":
    from seqgrid.data.source import Source
    from seqgrid.engine.toml import check

    keys = ("label", "labels", "group", "pattern", "separator", "sequence", "id")
    return check(Source, {"path": paths, **dict(zip(keys, options, strict=True))}, "The options")
