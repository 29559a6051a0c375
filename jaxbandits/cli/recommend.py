"""`jaxbandits recommend`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from jaxbandits import advice
from jaxbandits.cli.common import tell, without_tracebacks
from jaxbandits.data import read_rewards
from jaxbandits.errors import InputError
from jaxbandits.report.advice import recommendation_json, recommendation_text
from jaxbandits.report.advice_plots import recommendation_figure
from jaxbandits.study.messages import blaming

_PLOT_SUFFIXES = (".png", ".pdf", ".svg")

# Where the library's messages name a keyword. Quoted text is the user's, and is passed over.
_KEYWORD = re.compile(
    r"""(?<!\w)('(\\.|[^'\\])*'|"(\\.|[^"\\])*")"""
    r'|\b(?P<key>layout|decimal) = "(?P<value>[^"]*)"'
    r"|\b(?P<name>arm_column|reward_column|max_share|select|untried(?! arm)"
    r"|(?:(?<=Set )|(?<=Remove ))sheet|(?<=check )decimal|(?<=and )layout"
    r"|^(?:alpha|bound|floor|fields|draws|seed|layout|decimal)(?= must))\b"
    r"|(?<=raise )the (?P<raised>bound)"
)


def recommend(
    history: Annotated[
        Path,
        typer.Argument(metavar="HISTORY.csv", help="Past results: CSV, Excel or DSSAT output."),
    ],
    alpha: Annotated[
        float, typer.Option(help="The worst fraction of seasons to average: 0.2 is the worst 20%.")
    ],
    bound: Annotated[float, typer.Option(help="The highest possible reward, in the file's unit.")],
    arm_column: Annotated[str | None, typer.Option(help="The column that names the arm.")] = None,
    reward_column: Annotated[str | None, typer.Option(help="The column of rewards.")] = None,
    layout: Annotated[
        str | None, typer.Option(help="long (a row per reward) or wide (a column per arm).")
    ] = None,
    select: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use only this arm. Repeat for more.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of an Excel workbook.")] = None,
    decimal: Annotated[
        str | None, typer.Option(help="The decimal mark, '.' or ',', where both readings fit.")
    ] = None,
    untried: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An arm with no data. Repeat for more.")
    ] = None,
    fields: Annotated[
        int | None, typer.Option(min=1, help="Divide this many fields among the arms.")
    ] = None,
    max_share: Annotated[
        float | None, typer.Option(help="The most that one arm may get: 0.5 is half the fields.")
    ] = None,
    floor: Annotated[
        float | None, typer.Option(help="The lowest possible reward, if it is not 0.")
    ] = None,
    draws: Annotated[
        int | None,
        typer.Option(min=1, help="Draws for the shares; by default up to 40,000."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the random draws.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the rewards and the best arm by alpha."),
    ] = None,
) -> None:
    """Compare arms by their worst seasons, and divide the next season's fields."""
    with without_tracebacks():
        if plot is not None:
            _check_plot_file(plot, history)
        with _naming_flags(history):
            table = read_rewards(
                history,
                layout=layout,
                arm_column=arm_column,
                reward_column=reward_column,
                select=select or None,
                sheet=sheet,
                decimal=decimal,
                bound=bound,
            )
        for note in table.notes:
            tell(_with_flags(note, history))
        with _naming_flags(history), blaming(history):
            result = advice.recommend(
                dict(zip(table.labels, table.samples, strict=True)),
                alpha=alpha,
                bound=bound,
                untried=untried or (),
                fields=fields,
                max_share=max_share,
                floor=floor,
                draws=draws,
                seed=seed,
            )
        if plot is not None:
            recommendation_figure(result).savefig(plot, dpi=150, bbox_inches="tight")
            tell(f"Saved {plot}")
    typer.echo(recommendation_json(result) if as_json else recommendation_text(result))


@contextmanager
def _naming_flags(history: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(_with_flags(str(error), history)) from None


def _with_flags(message: str, history: Path) -> str:
    """`message` with ``--layout wide`` for ``layout = "wide"``, and so on."""

    def flag(found: re.Match[str]) -> str:
        if found["key"]:
            return f"--{found['key']} {found['value']}".replace(" .", " '.'").replace(" ,", " ','")
        name = found["name"] or found["raised"]
        return f"--{name.replace('_', '-')}" if name else found[0]

    text = message.removeprefix(f"{history}: ")
    return message.removesuffix(text) + _KEYWORD.sub(flag, text)


def _check_plot_file(plot: Path, history: Path) -> None:
    if plot.exists() and history.exists() and plot.samefile(history):
        raise InputError(f"--plot {plot} is the history itself. Name another file.")
    if plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"--plot {plot} must end in one of: {', '.join(_PLOT_SUFFIXES)}.")
    if plot.is_dir() or not plot.parent.is_dir():
        raise InputError(f"--plot {plot} must name a file in a folder that exists.")
