"""The table of mean regret for a terminal."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxbandits import Result

MAX_ROWS = 12
_GAP = 2  # between columns

Column = list[str]  # a heading, then its cells


def print_regret_table(results: Mapping[str, Result], console: Console) -> None:
    """Print a column per policy and a row per checkpoint, thinned evenly to `MAX_ROWS`.

    No number is ever cut: columns that do not fit a terminal move to a further table, and
    output that is not a terminal is as wide as it needs to be.
    """
    first = next(iter(results.values()))
    checkpoints = len(first.t)
    rows = np.linspace(0, checkpoints - 1, min(checkpoints, MAX_ROWS)).round().astype(int)
    decimals = _decimals(
        np.array([result.mean[rows] for result in results.values()]),
        np.array([result.stderr[rows] for result in results.values()]),
    )
    times = ["t", *(f"{t:,}" for t in first.t[rows])]
    columns = [[label, *_cells(result, rows, decimals)] for label, result in results.items()]

    title = f"Mean regret ± standard error over {first.runs:,} runs"
    if first.runs == 1:
        title = "Regret of one run"
    if len(rows) < checkpoints:
        title += f", at {len(rows)} of {checkpoints:,} checkpoints"
    console.print(Text(title), soft_wrap=True)
    room = console.width - _width(times) if console.is_terminal else math.inf
    for group in _groups_that_fit(columns, room):
        console.print()
        console.print(_table([times, *group]), crop=False)


def _decimals(means: np.ndarray, stderrs: np.ndarray) -> int:
    """Enough decimals for two digits of the typical standard error."""
    # Identical runs leave rounding noise, not a standard error.
    meaningful = stderrs[stderrs > 1e-9 * means]
    scale = np.median(meaningful) if meaningful.size else means.max() / 100
    return max(0, 1 - math.floor(math.log10(scale))) if scale > 0 else 0


def _cells(result: Result, rows: np.ndarray, decimals: int) -> list[str]:
    means = [f"{mean:,.{decimals}f}" for mean in result.mean[rows]]
    if result.runs == 1:
        return means
    errors = [f"{error:,.{decimals}f}" for error in result.stderr[rows]]
    width = _width(errors)
    return [f"{mean} ± {error:>{width}}" for mean, error in zip(means, errors, strict=True)]


def _width(column: Column) -> int:
    return max(map(cell_len, column))


def _groups_that_fit(columns: Sequence[Column], room: float) -> Iterator[list[Column]]:
    group: list[Column] = []
    for column in columns:
        if group and sum(_GAP + _width(member) for member in [*group, column]) > room:
            yield group
            group = []
        group.append(column)
    yield group


def _table(columns: Sequence[Column]) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 0, 0, _GAP - 1),  # The box adds one space.
        pad_edge=False,
        width=sum(_GAP + _width(column) for column in columns) - _GAP,
    )
    for heading, *_ in columns:
        table.add_column(Text(heading), justify="right", no_wrap=True)
    for row in zip(*(cells for _, *cells in columns), strict=True):
        table.add_row(*row)
    return table
