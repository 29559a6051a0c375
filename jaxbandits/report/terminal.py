"""The table of mean regret for a terminal."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxbandits.report.curve import RegretCurve

MAX_ROWS = 12
MAX_COLUMNS = 10
_MAX_HEADINGS_WIDTH = 120
_CHECKPOINTS_ACROSS = 3
_GAP = 2  # between columns

Column = list[str]  # a heading, then its cells


def print_regret_table(results: Mapping[str, RegretCurve], console: Console) -> None:
    """Print a column per policy and a row per checkpoint, thinned evenly to `MAX_ROWS`.

    Many or long labels, as a sweep makes, get a row each instead, with fewer checkpoints.
    No number is ever cut: columns that do not fit a terminal move to a further table, and
    output that is not a terminal is as wide as it needs to be.
    """
    first = next(iter(results.values()))
    checkpoints = len(first.t)
    labels_down = len(results) > MAX_COLUMNS or sum(map(cell_len, results)) > _MAX_HEADINGS_WIDTH
    shown = min(checkpoints, _CHECKPOINTS_ACROSS if labels_down else MAX_ROWS)
    rows = np.linspace(0, checkpoints - 1, shown).round().astype(int)
    times = [f"{t:,}" for t in first.t[rows]]
    means = np.array([result.mean[rows] for result in results.values()])
    stderrs = np.array([result.stderr[rows] for result in results.values()])
    decimals = decimals_for(means, stderrs)
    stub, headings = ["t", *times], list(results)
    if labels_down:
        stub, headings = ["policy", *results], [f"t = {t}" for t in times]
        means, stderrs = means.T, stderrs.T
    columns = [
        [heading, *_cells(mean, stderr if first.runs > 1 else None, decimals)]
        for heading, mean, stderr in zip(headings, means, stderrs, strict=True)
    ]

    title = f"Mean regret ± standard error over {first.runs:,} runs"
    if first.runs == 1:
        title = "Regret of one run"
    if len(rows) < checkpoints:
        title += f", at {len(rows)} of {checkpoints:,} checkpoints"
    console.print(Text(title), soft_wrap=True)
    room = console.width - _width(stub) if console.is_terminal else math.inf
    for group in _groups_that_fit(columns, room):
        console.print()
        console.print(_table([stub, *group], labels_down), crop=False)


def decimals_for(means: np.ndarray, stderrs: np.ndarray) -> int:
    """Enough decimals for two digits of the typical standard error."""
    # Identical runs leave rounding noise, not a standard error.
    meaningful = stderrs[stderrs > 1e-9 * means]
    scale = np.median(meaningful) if meaningful.size else means.max() / 100
    return max(0, 1 - math.floor(math.log10(scale))) if scale > 0 else 0


def _cells(values: np.ndarray, stderrs: np.ndarray | None, decimals: int) -> list[str]:
    means = [f"{mean:,.{decimals}f}" for mean in values]
    if stderrs is None:
        return means
    errors = [f"{error:,.{decimals}f}" for error in stderrs]
    finest = 10.0**-decimals
    for row in np.flatnonzero((stderrs > 1e-9 * values) & (stderrs <= finest / 2)):
        errors[row] = f"<{finest:.{decimals}f}"  # A zero would claim that all runs agree.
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


def _table(columns: Sequence[Column], labels_down: bool) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 0, 0, _GAP - 1),  # The box adds one space.
        pad_edge=False,
        width=sum(_GAP + _width(column) for column in columns) - _GAP,
    )
    for heading, *_ in columns:
        table.add_column(Text(heading), justify="right", no_wrap=True)
    if labels_down:
        table.columns[0].justify = "left"
    for row in zip(*(cells for _, *cells in columns), strict=True):
        table.add_row(*map(Text, row))
    return table
