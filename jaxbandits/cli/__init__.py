"""The command line: parse, call, print. Each command has its own module."""

import sys
from importlib import metadata
from typing import Annotated

import jax
import typer
from platformdirs import user_cache_dir

from jaxbandits.cli import example, list_names, merge, recommend, report, run

CACHE_BYTES = 256 << 20

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"jaxbandits {metadata.version('jaxbandits')}")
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
app.command()(report.report)
app.command()(merge.merge)
app.command()(recommend.recommend)
app.command()(example.example)
app.command("list")(list_names.list_names)


def program() -> None:
    """Run the command line as a process of its own, which keeps what it compiles for next time."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", user_cache_dir("jaxbandits"))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    app(prog_name="jaxbandits")
