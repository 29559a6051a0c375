"""Rows that are not observations: totals and other summaries, and repeated headers."""

from collections.abc import Mapping, Sequence

import numpy as np

from jaxbandits.data import names
from jaxbandits.data.columns import Columns
from jaxbandits.data.labels import Factor
from jaxbandits.data.missing import WORDS, are_among
from jaxbandits.data.numerals import looks_numeric
from jaxbandits.data.options import UnclearError, skipping
from jaxbandits.data.roles import Layout


def observations(columns: Columns, layout: Layout, notes: list[str]) -> Columns:
    """Without the rows that plainly hold no result."""
    if layout.arms:  # In a wide table, empty rows count as missing rewards.
        empty = {
            c: ["", *WORDS] if c in layout.rewards else [""] for c in layout.arms + layout.rewards
        }
        columns = columns.without(_all_among(columns, empty))

    headers = _all_among(columns, {column: [columns.names[column]] for column in layout.columns})
    read = [columns.names[column] for column in layout.columns]
    # Under the names 0 and 1, a row of 0 and 1 is likely enough.
    headers &= max(map(len, read)) > 1 or not all(map(looks_numeric, read))

    summaries = np.zeros(len(columns.rows), bool)
    for column, name in enumerate(columns.names):
        if column not in layout.columns and names.is_index(name) and columns.holds_numbers(column):
            marks = Factor.of(columns.cells(column), str)
            summaries |= marks.where(lambda cell: not cell.isdigit() and names.is_summary(cell))
    for found, what in [(headers, "repeat the header"), (summaries, "sum up others")]:
        if found.any():
            first = columns.rows[found][0]
            notes.append(f"skipped {found.sum():,} row(s) that {what}, first row {first}.")
    return columns.without(headers | summaries)


def _all_among(columns: Columns, texts: Mapping[int, Sequence[str]]) -> np.ndarray:
    """Whether a row has, in each of these columns, one of that column's texts."""
    found = np.ones(len(columns.rows), bool)
    for column, own in texts.items():
        found[found] = are_among(columns.grid.column(column, columns.rows[found] - 1), own)
    return found


def ask_about_summary_arms(arms: Factor, rows: np.ndarray) -> None:
    """Ask about a label such as "Total"."""
    if (found := arms.where(names.is_summary)).any():
        keep = {"If all are arms": {"select": arms.labels}}
        raise UnclearError(
            f"row {rows[found][0]} ({arms.labels[arms.codes[found][0]]!r}) seems to sum up other "
            "rows. If it is an arm, name all the arms with select.",
            {**skipping(rows[found].tolist()), **(keep if len(arms.labels) <= 50 else {})},
        )


def ask_about_unmarked_totals(last: int, samples: list, rows: list) -> None:
    """Ask about a wide table whose `last` row holds the sums or means of the others."""
    ends = [sample for sample, own in zip(samples, rows, strict=True) if last in own[-1:]]
    if len(ends) > 1 and (all(map(_ends_in_sum, ends)) or all(map(_ends_in_mean, ends))):
        raise UnclearError(
            f"row {last} holds the totals or means of the columns. If these are rewards, "
            "move the row up.",
            skipping([last]),
        )


def _ends_in_sum(sample: np.ndarray) -> bool:
    above, last = sample[:-1], sample[-1]
    return bool(np.count_nonzero(above) > 1 and np.isclose(above.sum(), last, rtol=1e-4, atol=0))


def _ends_in_mean(sample: np.ndarray) -> bool:
    return len(sample) > 4 and abs(sample[:-1].mean() - sample[-1]) < 2e-3 * sample[:-1].std()
