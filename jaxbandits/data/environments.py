"""The season and the site of each reward."""

import re
from functools import reduce

import numpy as np

from jaxbandits.data import dssat, names
from jaxbandits.data.labels import Factor, folded
from jaxbandits.data.missing import is_missing
from jaxbandits.data.options import NONE, Answers, Options, UnclearError, skipping
from jaxbandits.data.records import Records
from jaxbandits.data.roles import Layout


def find_environments(
    records: Records, layout: Layout, options: Options, notes: list[str]
) -> tuple[Factor | None, Factor | None]:
    """The seasons and the sites of `records`, where the table has them."""
    table = records.table
    seasons = [_checked(records, column, "season") for column in layout.seasons]
    sites = [_checked(records, column, "site") for column in layout.sites]
    if options.season_column is None and dssat.is_summary(table):
        years = dssat.seasons(table, notes)
        seasons = [Factor(years.labels, years.codes[records.line])] if years else []
    if layout.kind == "rows":
        heads = [table.names[column] for column in layout.rewards]
        by_column = Factor.of(np.array(table.names, object)[records.column], folded)
        if all(
            names.is_year(head) or names.is_year(head[:4]) or names.is_season(head)
            for head in heads
        ):
            seasons += [by_column] if options.season_column != [] else []
        elif not all(map(names.is_replicate, heads)):
            sites += [by_column] if options.site_column != [] else []
    season, site = (reduce(Factor.by, parts) if parts else None for parts in (seasons, sites))
    if season and any(re.search(r"\d[-/.]\d+[-/.]\d", label) for label in season.labels):
        notes.append(
            f"each of {len(season.labels):,} dates counts as an independent season. If some are of "
            "one season, the intervals are too narrow: write the year in their place."
        )
    if season and options.select is None and layout.kind == "long":
        _require_recurring_arms(records, season)
    return season, site


def _one_season(label: str) -> str:
    """Equal for 2019/20, 2019-20 and 2019-2020."""
    return re.sub(r"^(\d{4})[-–_/](?:19|20)?(\d\d)$", r"\1/\2", folded(label))


def _checked(records: Records, column: int, role: str) -> Factor:
    table = records.table
    factor = Factor.of(
        table.cells(column)[records.line], _one_season if role == "season" else folded
    )
    dated = sum(bool(re.search(r"\d", label)) for label in factor.labels)

    def is_absent(label: str) -> bool:
        return not label or (role == "season" and is_missing(label))

    def is_summary(label: str) -> bool:
        if role == "site":  # "SE" and "SD" are places too.
            return names.is_total(label)
        is_odd = 2 * dated >= len(factor.labels) and not re.search(r"\d", label)
        return is_odd or names.is_summary(label)

    stray = factor.where(lambda label: is_absent(label) or is_summary(label))
    if stray.any():
        rows = records.rows[stray]
        label = factor.labels[factor.codes[stray][rows.argmin()]]
        fault = f"has no {role}" if is_absent(label) else f"has {label!r} for its {role}"
        # Where so many are blank, the label was typed only once for the rows below it.
        is_ditto = not label and 2 * stray.sum() >= len(stray)
        skip = {} if is_ditto else skipping(np.unique(rows).tolist())
        doubt = "." if is_ditto else ", so it may sum up other rows."
        raise UnclearError(
            f"row {rows.min()} {fault}, in column {table.names[column]!r}{doubt} "
            f"Write the {role} in every row that is a result.",
            skip or {f"To ignore {role}s": {f"{role}_column": NONE}},
        )
    return factor


def _require_recurring_arms(records: Records, seasons: Factor) -> None:
    """Labels such as dates hold the year too, which makes new arms of the same treatments."""
    pairs = np.unique(records.arm * len(seasons.labels) + seasons.codes)
    arms, season = np.divmod(pairs, len(seasons.labels) or 1)
    if len(np.unique(season)) > 1 and len(np.unique(arms)) == len(arms):
        last = seasons.labels[season.max()]
        some = [records.labels[k] for k in arms[season == season.max()][:50]]
        answers: Answers = {f"To compare only the arms of {last}": {"select": some}}
        if dssat.is_summary(records.table):
            answers = {"To compare the treatments": {"arm_column": dssat.ARM_COLUMN}, **answers}
        raise UnclearError(
            "no arm occurs in two seasons, so arms of different seasons cannot be compared. If "
            "the labels are dates, write them without the year, as in 04-15.",
            answers,
        )
