"""From the bytes of a text file or workbook to cells of text."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from jaxbandits.errors import InputError

MAX_CELLS = 50_000_000
TOP_ROWS = 200  # The separator and the header are found among these.
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

# Commas come last because they also occur in numbers.
_SEPARATORS = "\t;|,"


class StoredNumber(str):
    """A workbook's numeric cell: its point is a decimal point, whatever the user's language."""


@dataclass(frozen=True)
class Grid:
    """Rows of any lengths, stored end to end. Row 0 is the one that an editor calls 1."""

    cells: np.ndarray  # ends with one extra blank, which stands in for absent cells
    starts: np.ndarray
    lengths: np.ndarray
    separator: str | None

    @classmethod
    def of(cls, rows: Iterable[list[str]], separator: str | None = None) -> "Grid":
        cells: list[str] = []
        lengths: list[int] = []
        try:
            for row in rows:
                cells += row
                lengths.append(len(row))
                if len(cells) > MAX_CELLS:
                    raise InputError(f"over {MAX_CELLS:,} cells. Delete the unused columns.")
        except csv.Error as error:
            raise InputError(
                f"row {len(lengths) + 1} cannot be split into cells ({error}). "
                "Check its quotation marks."
            ) from None
        cells.append("")
        sizes = np.array(lengths, np.int64)
        return cls(np.array(cells, object), sizes.cumsum() - sizes, sizes, separator)

    def row(self, index: int) -> list[str]:
        start = self.starts[index]
        return [cell.strip() for cell in self.cells[start : start + self.lengths[index]]]

    def column(self, index: int, rows: np.ndarray) -> np.ndarray:
        return self.cells[np.where(self.lengths[rows] > index, self.starts[rows] + index, -1)]

    def filled_lengths(self) -> np.ndarray:
        """The length of each row without the blank cells at its end."""
        lengths = self.lengths.copy()
        rows = np.flatnonzero(lengths)
        while len(rows):
            rows = rows[is_blank(self.cells[self.starts[rows] + lengths[rows] - 1])]
            lengths[rows] -= 1
            rows = rows[lengths[rows] > 0]
        return lengths


def is_blank(cells: np.ndarray) -> np.ndarray:
    return ~np.fromiter(map(bool, map(str.strip, cells)), bool, len(cells))


def decode(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        row = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'row {row} is not UTF-8 text. Save the file as "CSV UTF-8", or as a workbook '
            "whose name ends in .xlsx."
        ) from None


def split_text(text: str) -> Grid:
    """Split at the separator that gives most of the top rows one same length."""
    top = text[:60_000]

    def agreement(separator: str) -> int:
        rows = itertools.islice(_records(top, separator, strict=False), TOP_ROWS)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    separator = max(_SEPARATORS, key=agreement)
    if not agreement(separator):
        separator = ","
    return Grid.of(_records(text, separator, strict=True), separator)


def _records(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def read_sheet(content: bytes, sheet: str | int | None) -> Grid:
    """The sheet of this name or number (from 1), or else the only one that has cells."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=False)
        if sheet is None:
            found = [name for name in names if load(name).height] or names[:1]
        else:
            found = [name for name in names if name.casefold() == str(sheet).casefold()]
            found = found or [name for n, name in enumerate(names, 1) if str(n) == str(sheet)]
        if len(found) != 1:
            fault = "several sheets have data" if sheet is None else f"there is no sheet {sheet!r}"
            raise InputError(f"{fault}. Set sheet to one of: {', '.join(map(repr, names))}.")
        rows = load(found[0]).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(
            f"this cannot be read as a workbook ({error}). Save it again as .xlsx without a "
            "password or, if it is text, end its name in .csv."
        ) from None
    return Grid.of([_as_text(cell) for cell in row] for row in rows)


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return StoredNumber(repr(cell).removesuffix(".0"))
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)
