"""Commands for using a model."""

import typer

app = typer.Typer()
