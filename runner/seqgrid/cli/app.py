"""The typer application. Commands import the library inside their bodies, to keep `--help` quick."""

import typer

from seqgrid.cli import apply, data, experiment, scan, views

app = typer.Typer(
    help="Find which fragment length, split and model classify your DNA best, then use the winner.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (data, experiment, views, apply, scan):
    app.add_typer(module.app)
