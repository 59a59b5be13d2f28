"""The command that finds splice sites in whole sequences."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from seqgrid.errors import UsageError

app = typer.Typer()

PRIOR = 0.01
MIN_SCORE = 500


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
) -> None:
    """Find splice sites on both strands, as BED6 that marks each intron's terminal dinucleotide."""
    from seqgrid.apply.classifier import load_model
    from seqgrid.apply.scan import Scanner
    from seqgrid.store.files import publish

    if out and out.exists() and any(path.exists() and out.samefile(path) for path in (file, fasta)):
        raise UsageError(f"--out would overwrite the input {out}.")
    classifier = load_model(file)
    scanner = Scanner(classifier.model, classifier.sites, prior, min_score)
    with publish(out) if out else nullcontext(sys.stdout.buffer) as stream:
        tally = scanner.write(fasta, stream, workers)
        stream.flush()
    summary = (
        f"{tally['sites']:,} sites among {tally['scored']:,} candidates in {tally['letters']:,} letters."
    )
    if tally["skipped"]:
        summary += (
            f" Another {tally['skipped']:,} were not scored: their window of {scanner.width} letters runs "
            "past a sequence's end, or more than a tenth of it is ambiguous."
        )
    print(summary, file=sys.stderr)
