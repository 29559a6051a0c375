"""From a grid of cells to named columns: the header, and the rows that hold data."""

import difflib
from collections import Counter
from dataclasses import dataclass

import numpy as np

from jaxbandits.data.grid import TOP_ROWS, Grid
from jaxbandits.data.labels import folded, listed
from jaxbandits.data.numerals import looks_numeric
from jaxbandits.errors import InputError


@dataclass(frozen=True)
class Columns:
    """A table. `header_row` and `rows`, which leaves out blank rows, count from 1."""

    grid: Grid
    names: list[str]
    header_row: int
    rows: np.ndarray

    def cells(self, column: int) -> np.ndarray:
        return self.grid.column(column, self.rows - 1)

    def preview(self, column: int) -> list[str]:
        """The filled cells among some rows from all over the table."""
        rows = self.rows[:: max(1, len(self.rows) // 1000)]
        return [cell.strip() for cell in self.grid.column(column, rows - 1) if cell.strip()]

    def used(self) -> list[int]:
        return [index for index, name in enumerate(self.names) if name or self.preview(index)]

    def find(self, name: str) -> int:
        """The column of this name, in any letter case unless that leaves a choice."""
        found = [index for index, own in enumerate(self.names) if own == name]
        found = found or [i for i, own in enumerate(self.names) if folded(own) == folded(name)]
        if len(found) > 1:
            raise InputError(
                f"row {self.header_row}: columns {found[0] + 1} and {found[1] + 1} are both "
                f"named {name!r}. Rename one."
            )
        if not found:
            near = difflib.get_close_matches(name, self.names, n=1)
            raise InputError(
                f"there is no column {name!r}.{f' Did you mean {near[0]!r}?' if near else ''} "
                f"The header, row {self.header_row}, has {listed(self.names)}."
            )
        return found[0]


def find_columns(grid: Grid, expected: list[str], notes: list[str]) -> Columns:
    """Find the header, helped by the `expected` names, and check the rows against it."""
    filled = grid.filled_lengths()
    rows = np.flatnonzero(filled)
    if not len(rows):
        raise InputError("the file is empty. It needs a header row, and rewards below it.")
    titles = _count_titles(grid, rows[:TOP_ROWS], expected)
    header, rows = int(rows[titles]), rows[titles + 1 :]
    if titles:
        notes.append(f"row {header + 1} is read as the header, and the text above it is skipped.")
    width = filled[header]
    for row in rows[(filled[rows] > width) | (grid.lengths[rows] < width)][:1]:
        remedy = "Complete the row, keeping the separators of empty cells, or delete it."
        if filled[row] > width:
            remedy = "Name every column, and put quotation marks around a cell with a separator"
            remedy += ", such as a decimal comma." if grid.separator == "," else "."
        raise InputError(
            f"row {row + 1} has {filled[row]} cell{'s' * int(filled[row] != 1)} "
            f"({listed(grid.row(row)[: filled[row]])}), but the header, row {header + 1}, "
            f"has {width}. {remedy}"
        )
    return Columns(grid, grid.row(header)[:width], header + 1, rows + 1)


def _count_titles(grid: Grid, rows: np.ndarray, expected: list[str]) -> int:
    top = [grid.row(row) for row in rows]
    for index, cells in enumerate(top):
        if expected and set(map(folded, expected)) <= set(map(folded, cells)):
            return index
    counts = [sum(map(bool, cells)) for cells in top]
    usual = Counter(reversed(counts)).most_common(1)[0][0]
    for index, cells in enumerate(top[:-1]):
        is_text = not all(looks_numeric(cell) for cell in cells if cell)
        names_below = sum(bool(cell) and not looks_numeric(cell) for cell in top[index + 1])
        is_short = counts[index] == 1 < max(usual, names_below) or 2 * counts[index] < usual
        # A title with a comma in it has cells too, but stands apart from a table of another width.
        stands_apart = rows[index + 1] > rows[index] + 1 and len(cells) != len(top[index + 1])
        if not (is_text and (is_short or stands_apart or cells[0].startswith(("# ", "sep=")))):
            return index
    return len(top) - 1
