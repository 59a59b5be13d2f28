"""Commands for running experiments."""

import typer

app = typer.Typer()
