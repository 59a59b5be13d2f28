"""Commands for looking at data."""

import typer

app = typer.Typer()
