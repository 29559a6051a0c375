"""From a file or dataset to a `RewardTable`."""

import gzip
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from jaxbandits.data import dssat, stray_rows
from jaxbandits.data.columns import Columns, find_columns
from jaxbandits.data.grid import WORKBOOKS, Grid, decode, is_blank, read_sheet, split_text
from jaxbandits.data.labels import choose, group, tidy
from jaxbandits.data.layout import guess_layout, long_columns, wide_columns
from jaxbandits.data.numerals import parse_numbers
from jaxbandits.data.table import RewardTable
from jaxbandits.errors import InputError, suggestion

MAX_FILE_BYTES = 500_000_000

DATASETS = {"maize": "95,000 simulated maize yields (kg/ha) for seven planting days."}

Select = Sequence[str | float] | None


@dataclass(frozen=True)
class _Options:
    layout: str | None = None
    arm_column: str | None = None
    reward_column: str | None = None
    select: Select = None
    sheet: str | int | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        for key, (one, other) in {"layout": ("long", "wide"), "decimal": (".", ",")}.items():
            if (value := getattr(self, key)) not in (None, one, other):
                raise InputError(f'{key} must be "{one}" or "{other}", but is {value!r}.')
        for name in self.named_columns:
            if not isinstance(name, str):
                raise InputError(f"give a column by its name in quotes, not as {name!r}.")
        if self.layout == "wide" and self.named_columns:
            raise InputError(
                'layout = "wide" takes no arm_column or reward_column. Choose columns with select.'
            )

    @property
    def named_columns(self) -> list[str]:
        return [name for name in (self.arm_column, self.reward_column) if name is not None]


@dataclass(frozen=True)
class _Arm:
    """An arm's cells, blank ones too, before they are read as numbers."""

    label: str
    column: int
    cells: np.ndarray
    rows: np.ndarray


def read_rewards(
    path: str | Path,
    *,
    layout: str | None = None,
    arm_column: str | None = None,
    reward_column: str | None = None,
    select: Select = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    bound: Any = None,
) -> RewardTable:
    """Read rewards from CSV, TSV, a workbook or a DSSAT summary (at most 500 MB, 50M cells).

    Args:
        layout: "long" (a row per reward) or "wide" (a column per arm), where both could fit.
        arm_column, reward_column: the names of a long table's columns, if it has over two.
        select: the arms to keep, in order. 57 matches the label 057.
        sheet: a sheet's name, or its number from 1, if several have data.
        decimal: "." or ",", where the numbers do not show it.
        bound: refuse rewards above this number, or above one number for each arm.
    """
    options = _Options(layout, arm_column, reward_column, select, sheet, decimal)
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{path}: cannot read the file ({reason}). Check the path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: over {MAX_FILE_BYTES:,} bytes. Delete the unused columns.")
    table = _read(content, str(path), options)
    if bound is not None:
        table.require_at_most(bound)
    return table


def load_dataset(name: str, select: Select = None) -> RewardTable:
    """A dataset that comes with the package. The arms of "maize" are planting days, 57 to 147."""
    if not isinstance(name, str) or name not in DATASETS:
        raise InputError(f"Unknown dataset {name!r}.{suggestion(name, DATASETS)}")
    content = gzip.decompress((files(__package__) / "datasets" / f"{name}.csv.gz").read_bytes())
    return _read(content, f"dataset {name}", _Options(layout="long", select=select))


def _read(content: bytes, source: str, options: _Options) -> RewardTable:
    notes: list[str] = []
    try:
        grid = _grid(content, source, options.sheet)
        columns = find_columns(grid, options.named_columns, notes)
        is_long = dssat.is_summary(columns) or options.named_columns
        layout = options.layout or (
            "long" if is_long else guess_layout(columns, options.select, notes)
        )
        arms = (_long_arms if layout == "long" else _wide_arms)(columns, options, notes)
        if not arms:
            raise InputError(f"there are no arms below the header, row {columns.header_row}.")
        samples, rows = _rewards(arms, columns, options.decimal, notes)
        if layout == "wide":
            stray_rows.refuse_unmarked_totals(columns, samples, rows)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return RewardTable(
        labels=tuple(arm.label for arm in arms),
        samples=samples,
        notes=tuple(f"{source}: {note}" for note in notes),
        source=source,
        rows=rows,
        sha256=hashlib.sha256(content).hexdigest(),
    )


def _grid(content: bytes, source: str, sheet: str | int | None) -> Grid:
    if source.lower().endswith(WORKBOOKS):
        return read_sheet(content, sheet)
    if sheet is not None:
        raise InputError(f"only workbooks ({', '.join(WORKBOOKS)}) have sheets. Remove sheet.")
    text = decode(content)
    return dssat.split_fixed_width(text) if dssat.is_fixed_width(text) else split_text(text)


def _long_arms(columns: Columns, options: _Options, notes: list[str]) -> list[_Arm]:
    if is_dssat := dssat.is_summary(columns):
        arm, reward = long_columns(
            columns,
            options.arm_column or dssat.ARM_COLUMN,
            options.reward_column or dssat.REWARD_COLUMN,
            notes,
        )
        groups = group(dssat.treatment_labels(columns, arm, notes))
        if options.select is None:
            dssat.refuse_scattered_runs(columns, arm, len(groups))
    else:
        arm, reward = long_columns(columns, options.arm_column, options.reward_column, notes)
        groups = group(columns.cells(arm))
    cells = columns.cells(reward)
    arms = [_Arm(label, reward, cells[own], columns.rows[own]) for label, own in groups.items()]
    for found in arms:
        if not found.label:
            raise InputError(
                f"row {found.rows[0]} has no label in column {columns.names[arm]!r}. "
                "Write the arm in every row, without merged cells, or delete the row."
            )
        if options.select is None and stray_rows.names_a_summary(found.label, is_prose=is_dssat):
            raise InputError(
                f"row {found.rows[0]} ({found.label!r}) seems to sum up other rows. "
                "Delete it or, if it is an arm, name all the arms with select."
            )
    places = [f"row {found.rows[0]}" for found in arms]
    arms = [arms[index] for index in choose(list(groups), places, options.select)]
    if arms:
        rows = np.sort(np.concatenate([found.rows for found in arms]))
        stray_rows.refuse_marked_rows(columns, (arm, reward), rows)
    return arms


def _wide_arms(columns: Columns, options: _Options, notes: list[str]) -> list[_Arm]:
    used = wide_columns(columns, notes) if options.select is None else columns.used()
    labels = [tidy(columns.names[column]) for column in used]
    chosen = choose(labels, [f"column {column + 1}" for column in used], options.select)
    arms = [used[index] for index in chosen]
    stray_rows.refuse_further_headers(columns, arms)
    stray_rows.refuse_marked_rows(columns, arms, columns.rows)
    return [_Arm(labels[i], used[i], columns.cells(used[i]), columns.rows) for i in chosen]


def _rewards(
    arms: list[_Arm], columns: Columns, decimal: str | None, notes: list[str]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each arm's values and their rows. All cells are read together, under one decimal mark."""
    cells = np.concatenate([arm.cells for arm in arms])
    rows = np.concatenate([arm.rows for arm in arms])
    owners = np.repeat(np.arange(len(arms)), [len(arm.rows) for arm in arms])

    def tell(found: np.ndarray, what: str, remedy: str = "") -> None:
        if count := found.sum():
            cell = "1 cell" if count == 1 else f"{count:,} cells"
            notes.append(f"{what.format(cell)}, first in row {rows[found].min()}.{remedy}")

    def place(index: int) -> str:
        return f"row {rows[index]}, column {columns.names[arms[owners[index]].column]!r}"

    blank = is_blank(cells)
    tell(blank, "skipped {} left blank")
    cells, rows, owners = cells[~blank], rows[~blank], owners[~blank]
    is_dssat, separator = dssat.is_summary(columns), columns.grid.separator
    if is_dssat and separator in (None, ","):
        decimal = decimal or "."
    values = parse_numbers(cells, decimal, separator, place, notes)
    missing = values == dssat.MISSING
    if is_dssat:
        tell(missing, "skipped {} with -99, DSSAT's mark of a missing value")
        values, rows, owners = values[~missing], rows[~missing], owners[~missing]
    else:
        tell(missing, "kept -99 as a reward in {}", " If it means missing, leave it blank.")
    ends = np.bincount(owners, minlength=len(arms)).cumsum()[:-1]
    return np.split(values, ends), np.split(rows, ends)
