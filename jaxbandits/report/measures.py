"""The figures that an objective reports besides regret, such as stopping times."""

import csv
import io
import math
from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxbandits.protocols import Figure
from jaxbandits.report.summary import as_text

Figures = Mapping[str, Mapping[str, Figure]]
"""By label, and then by name."""


def measures_csv(figures: Figures) -> str:
    """One row for each label and figure, at full precision."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["policy", "measure", "value", "stderr"])
    for label, own in figures.items():
        for name, figure in own.items():
            writer.writerow([as_text(label), as_text(name), *map(float, figure)])
    return text.getvalue()


def print_measures(figures: Figures, console: Console) -> None:
    """Print each label's figures, with their standard errors."""
    table = Table("policy", "measure", "value", box=box.SIMPLE_HEAD, show_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for label, own in figures.items():
        for row, (name, figure) in enumerate(own.items()):
            table.add_row(Text("" if row else label), Text(name), Text(in_figures(figure)))
    console.print(table)


def in_figures(figure: Figure) -> str:
    """The value, to two digits of its standard error if it has one."""
    value, stderr = figure
    if not (math.isfinite(stderr) and stderr > 0):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    decimals = max(0, 1 - math.floor(math.log10(stderr)))
    return f"{value:,.{decimals}f} ± {stderr:,.{decimals}f}"
