"""The command that finds splice sites in whole sequences."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

PRIOR = 0.01
MIN_SCORE = 250  # near the best F1 under that prior, in cross-validation on human and fly windows


@app.command()
def scan(
    file: Annotated[Path, typer.Argument(help="A site model from `seqgrid export`.")],
    fasta: Annotated[Path, typer.Argument(help="Sequences of any length; - is standard input.")],
    out: Annotated[Path | None, typer.Option(metavar="BED", help="By default, standard output.")] = None,
    prior: Annotated[
        float, typer.Option(help="The share of GTs or AGs that you expect to be sites.")
    ] = PRIOR,
    min_score: Annotated[
        int, typer.Option(min=0, max=1000, help="A score is 1000 times a site's probability.")
    ] = MIN_SCORE,
    workers: Annotated[int | None, typer.Option(min=1, help="Threads. By default, one a core.")] = None,
    trust: Annotated[
        list[str] | None, typer.Option(metavar="TYPE", help="A type that a `sklearn` model may build.")
    ] = None,
) -> None:
    """Find splice sites on both strands, as BED6 that marks each intron's terminal dinucleotide."""
    from seqgrid.apply.scan import scan

    scan(file, fasta, out, prior, min_score, workers, trust or ())
