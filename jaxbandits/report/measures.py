"""The figures that an objective reports besides regret, such as stopping times."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxbandits.protocols import Figure
from jaxbandits.registry import OBJECTIVES
from jaxbandits.report.curve import Results
from jaxbandits.report.formats import csv_text
from jaxbandits.simulation import Result
from jaxbandits.simulation.display import with_error
from jaxbandits.study import StudyResults

Figures = Mapping[str, Mapping[str, Figure]]
"""By label, and then by name."""

# A `Result` does not name its objective, but a built-in one is known by what it records.
_OBJECTIVE_BY_MEASURE = {"stopping_time": "best-arm", "largest_reward": "extreme"}


def figures_of(results: Results) -> Figures:
    """The objective's own figures. It raises `UndefinedError` if they need a missing plugin."""
    if isinstance(results, StudyResults):
        return results.figures()
    figures = {}
    for label, result in results.items():
        for measure, name in _OBJECTIVE_BY_MEASURE.items():
            if isinstance(result, Result) and measure in result.measures:
                objective: Any = OBJECTIVES[name]
                figures[label] = objective.summarise(result.measures, result.pulls, result.gaps)
    return figures


def measures_csv(figures: Figures) -> str:
    """One row for each label and figure, at full precision."""
    rows = [
        [label, name, *map(float, figure)]
        for label, own in figures.items()
        for name, figure in own.items()
    ]
    return csv_text([["policy", "measure", "value", "stderr"], *rows])


def print_measures(figures: Figures, console: Console) -> None:
    """Print each label's figures, with their standard errors."""
    table = Table("policy", "measure", "value", box=box.SIMPLE_HEAD, show_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for label, own in figures.items():
        for row, (name, figure) in enumerate(own.items()):
            table.add_row(Text("" if row else label), Text(name), Text(with_error(*figure)))
    console.print(table)
