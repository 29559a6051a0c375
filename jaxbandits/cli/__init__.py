"""The command line: parse, call, print. Each command has its own module."""

import sys
from typing import Annotated

import typer

from jaxbandits import __version__
from jaxbandits.cli import example, list_names, merge, recommend, run

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"jaxbandits {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Simulate multi-armed bandit policies. Start with `jaxbandits example > study.toml`."""
    # Labels and formulas may hold characters that a pipe's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


app.command()(run.run)
app.command()(merge.merge)
app.command()(recommend.recommend)
app.command()(example.example)
app.command("list")(list_names.list_names)
