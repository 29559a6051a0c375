"""Rows that are not observations: totals and other summaries, and further headers."""

import re
from collections.abc import Collection

import numpy as np

from jaxbandits.data import dssat
from jaxbandits.data.columns import Columns
from jaxbandits.data.labels import folded, tidy
from jaxbandits.data.layout import INDEX, REMARKS, SUMMARY, are_years
from jaxbandits.data.numerals import looks_numeric, rough_value
from jaxbandits.errors import InputError

_LETTER = re.compile(r"[^\W\d_]")


def names_a_summary(text: str, *, is_prose: bool) -> bool:
    """In prose, such as the remark "total loss", a word counts only if it stands alone."""
    return bool(SUMMARY.fullmatch(tidy(text).rstrip(".:")) if is_prose else SUMMARY.search(text))


def refuse_marked_rows(columns: Columns, read: Collection[int], rows: np.ndarray) -> None:
    """Refuse any of `rows` that a column other than those `read` shows to be no observation."""
    is_dssat = dssat.is_summary(columns)
    for column, name in enumerate(columns.names):
        if column in read:
            continue
        cells = columns.grid.column(column, rows - 1)
        filled = [cell for cell in dict.fromkeys(cells) if cell.strip()]
        texts = [cell for cell in filled if _LETTER.search(cell)]
        is_prose = is_dssat or bool(REMARKS.fullmatch(folded(name)))
        for cell in texts:
            if names_a_summary(cell, is_prose=is_prose):
                raise InputError(
                    f"row {rows[cells == cell].min()} holds the totals or another summary of "
                    f"other rows, as column {name!r} says {cell.strip()!r}. Delete the row or, "
                    "if it is an observation, reword that cell."
                )
        if is_prose or not _is_numeric_index(columns, column):
            continue
        for cell in filled:
            if not looks_numeric(cell.strip()):
                raise InputError(
                    f"row {rows[cells == cell].min()} has {cell.strip()!r} among the numbers of "
                    f"column {name!r}, so it seems to be a summary or a second header. Delete "
                    "the row or, if it is an observation, write a number there."
                )


def _is_numeric_index(columns: Columns, column: int) -> bool:
    cells = columns.preview(column)
    numbers = [cell for cell in cells if looks_numeric(cell)]
    is_index = INDEX.fullmatch(folded(columns.names[column])) or are_years(numbers)
    return bool(is_index and numbers and 2 * len(numbers) >= len(cells))


def refuse_further_headers(columns: Columns, arms: list[int]) -> None:
    """In a wide table, names such as 57 and 72 below the header would pass as rewards."""
    used = columns.used()
    repeats = columns.rows
    for column in used:
        cells = columns.grid.column(column, repeats - 1)
        repeats = repeats[np.array([cell.strip() == columns.names[column] for cell in cells], bool)]
    # Under the names 0 and 1, a row of 0 and 1 is likely enough.
    if len(repeats) and not _names_are_rewards(columns, used, repeats):
        raise InputError(
            f"row {repeats[0]} repeats the header. Delete it or, if these are rewards, "
            "rename the columns."
        )
    if len(arms) > 1 and len(columns.rows) > 3 and _starts_with_names(columns, arms):
        raise InputError(
            f"row {columns.rows[0]} seems to be a second header. Keep one row of names or, "
            "if these are rewards, move the row down."
        )


def _names_are_rewards(columns: Columns, used: list[int], repeats: np.ndarray) -> bool:
    rows = np.setdiff1d(columns.rows, repeats)
    cells = {cell.strip() for column in used for cell in columns.grid.column(column, rows - 1)}
    return all(columns.names[column] in cells for column in used)


def _starts_with_names(columns: Columns, arms: list[int]) -> bool:
    """Whether the first row alone has no index, or rises in whole numbers far below the rest."""
    first, *rest = (columns.grid.row(row - 1) for row in columns.rows[:200])
    for column, name in enumerate(columns.names):
        is_index = column not in arms and not REMARKS.fullmatch(folded(name))
        if is_index and not first[column] and all(looks_numeric(row[column]) for row in rest):
            return bool(INDEX.fullmatch(folded(name)))
    in_order = sorted(arms)
    below = [rough_value(row[k]) for row in rest for k in in_order if looks_numeric(row[k])]
    is_indexed = len(arms) < len(columns.used())
    if is_indexed or len(arms) < 3 or not below or not all(first[k].isdecimal() for k in arms):
        return False
    names = np.array([float(first[k]) for k in in_order])
    return bool((np.diff(names) > 0).all() and 10 * names[-1] < np.median(below))


def refuse_unmarked_totals(columns: Columns, samples: list, rows: list) -> None:
    """Refuse a wide table whose last row holds the sums or means of the others."""
    last = columns.rows[-1:]
    ends = [
        sample for sample, own in zip(samples, rows, strict=True) if len(own) and own[-1] in last
    ]
    if len(ends) > 1 and (all(map(_ends_in_sum, ends)) or all(map(_ends_in_mean, ends))):
        raise InputError(
            f"row {last[0]} holds the totals or means of the columns. Delete it or, "
            "if these are rewards, move it up."
        )


def _ends_in_sum(sample: np.ndarray) -> bool:
    above, last = sample[:-1], sample[-1]
    return bool(np.count_nonzero(above) > 1 and np.isclose(above.sum(), last, rtol=1e-4, atol=0))


def _ends_in_mean(sample: np.ndarray) -> bool:
    return len(sample) > 4 and abs(sample[:-1].mean() - sample[-1]) < 2e-3 * sample[:-1].std()
