"""Commands for the report and the dashboard."""

import typer

app = typer.Typer()
