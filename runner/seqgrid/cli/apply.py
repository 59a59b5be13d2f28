"""Commands for using a model."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def export(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    model: Annotated[
        str | None, typer.Option(metavar="KIND", help="A model's kind or name. Default: the run's best.")
    ] = None,
) -> None:
    """Refit a run's chosen cell on all its data, and save it as one file."""
    from seqgrid.apply.export import export

    export(run, out, model)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="FILE", help="A model file from `export`.")],
    reads: Annotated[
        list[str], typer.Argument(metavar="READS...", help="FASTA or FASTQ files, folders, globs, or -.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="TSV", help="Where the calls go. Default: standard output.")
    ] = None,
    counts: Annotated[
        Path | None, typer.Option(metavar="TSV", help="Where the counts by class go. Default: printed.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Classes to list for each read.")] = 3,
    min_confidence: Annotated[
        float, typer.Option(metavar="P", help="Leave reads under this confidence unclassified.")
    ] = 0.0,
    keep_foreign: Annotated[
        bool, typer.Option("--keep-foreign", help="Call even the reads that fit no class.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Cores to use. Default: all.")
    ] = None,
    trust: Annotated[
        list[str] | None, typer.Option(metavar="TYPE", help="A type that a `sklearn` model may build.")
    ] = None,
) -> None:
    """Classify reads with an exported model."""
    from seqgrid.apply.calls import Options
    from seqgrid.apply.predict import predict

    predict(model, reads, out, counts, Options(top, min_confidence, keep_foreign), workers, trust or ())
