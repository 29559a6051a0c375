"""The roles that a table's columns can have."""

from dataclasses import dataclass

from jaxbandits.data import names
from jaxbandits.data.columns import Columns
from jaxbandits.data.labels import folded
from jaxbandits.data.numerals import is_truth_value, looks_numeric


@dataclass(frozen=True)
class Layout:
    """The columns of each role.

    A "long" table has a row for each reward, a "wide" one a column for each arm, and so no `arms`,
    and one of "rows" has a row for each arm, with its rewards side by side.
    """

    kind: str
    arms: list[int]
    rewards: list[int]
    seasons: list[int]
    sites: list[int]

    @property
    def columns(self) -> list[int]:
        return [*self.arms, *self.rewards, *self.seasons, *self.sites]


def reward_columns(columns: Columns, free: list[int]) -> list[int]:
    """Those of the `free` columns that can hold rewards side by side."""

    def holds_rewards(column: int) -> bool:
        cells = columns.preview(column)
        return 2 * sum(looks_numeric(c) or is_truth_value(c) for c in cells) >= len(cells)

    return [
        column
        for column in free
        if not names.is_index(name := columns.names[column]) or may_be_an_arm(columns, column)
        if not names.is_summary(name) and folded(name) != "date" and holds_rewards(column)
    ]


def may_be_an_arm(columns: Columns, column: int) -> bool:
    """Whether a column such as "local" or "farmer" holds more than sites numbered from 1."""
    cells = columns.preview(column)
    are_numbered = all(cell.isdecimal() and 0 < float(cell) <= len(columns.rows) for cell in cells)
    is_named = names.is_site_or_arm(columns.names[column])
    return is_named and columns.holds_numbers(column) and not are_numbered
