"""The question for a table whose arms and rewards are unclear, with its likeliest answers."""

from collections import Counter
from typing import Any

from jaxbandits.data import names
from jaxbandits.data.columns import Columns
from jaxbandits.data.labels import listed
from jaxbandits.data.numerals import looks_numeric
from jaxbandits.data.options import UnclearError
from jaxbandits.data.roles import Layout, reward_columns
from jaxbandits.errors import InputError

_MOST_ANSWERS = 3


def which_columns(
    columns: Columns, told: Layout, arms: list[int], rewards: list[int]
) -> InputError:
    """The error to raise, given the columns that could be the `arms` and the `rewards`."""
    name, used = columns.names, columns.used()
    if not rewards:
        return InputError(
            f"no column below the header, row {columns.header_row}, holds plain numbers: it has "
            f"{columns.listing(used)}. Write rewards without units, or name their reward_column."
        )
    answers: dict[str, dict[str, Any]] = {}
    cause = f"cannot tell which of the columns {columns.listing(used)} are arms and rewards."
    if all(looks_numeric(name[column]) for column in used):
        cause = f"the header seems to be missing: row {columns.header_row} has {listed(name)}."
    may_be_wide = not arms and not told.rewards
    # Measurements have many distinct values, and a design's levels recur equally often.
    counts = {column: list(Counter(columns.preview(column)).values()) for column in used}
    rewards = sorted(rewards, key=lambda column: -len(counts[column]))

    def unlikeliness(column: int) -> tuple[bool, ...]:
        is_even = 1 < min(counts[column]) == max(counts[column]) and len(counts[column]) > 1
        aside = names.is_index(name[column])
        return columns.holds_numbers(column), column in told.columns, aside, not is_even

    if not arms:
        others = [column for column in used if name[column] and counts[column]]
        arms = sorted((c for c in others if [c] != rewards), key=unlikeliness)[:1]
    choices = [arms] if told.arms else [[column] for column in arms[:_MOST_ANSWERS]]
    if len(arms) > 1 and not told.arms:
        choices.append(arms)
    rewards = [column for column in rewards if column not in arms]
    for own in choices:
        for reward in rewards[: _MOST_ANSWERS if len(choices) == 1 else 1]:
            kinds = "combination of " * (len(own) > 1) + columns.listing(own)
            answers[f"To compare each {kinds} by {name[reward]!r}"] = {
                "arm_column": [name[column] for column in own] if len(own) > 1 else name[own[0]],
                "reward_column": name[reward],
            }
    if rewards and len(arms) > 1 and not told.arms:
        years = [column for column in arms if all(map(names.is_year, columns.preview(column)))]
        within = _as_environments(columns, told, arms, years, rewards[0])
        answers = within | answers if years else answers | within
    cells = columns.factor([*arms, *told.seasons, *(set(told.sites) - set(arms))])
    side_by_side = reward_columns(columns, sorted(rewards))
    if len(side_by_side) > 1 and len(arms) == 1 and len(cells.labels) == len(columns.rows):
        meaning = f"If each row is an arm, with rewards under {columns.listing(side_by_side)}"
        answers[meaning] = {"layout": "rows", "arm_column": name[arms[0]]}
    if may_be_wide:
        cause += " If only some columns are arms, name each of them with select."
        each = reward_columns(columns, [column for column in used if column not in told.seasons])
        wide = {f"If the arms are the columns {columns.listing(each)}": {"layout": "wide"}}
        answers = {**wide, **answers} if all(map(columns.holds_numbers, arms)) else answers | wide
    return UnclearError(cause, answers)


def _as_environments(
    columns: Columns, told: Layout, arms: list[int], years: list[int], reward: int
) -> dict[str, dict[str, Any]]:
    """The answers in which one of the possible `arms` holds seasons or sites instead."""
    name, answers = columns.names, {}
    arm = max(
        arms, key=lambda c: (c not in years, names.is_arm(name[c]), "date" not in name[c].lower())
    )
    for column in [column for column in years or arms if column != arm][:2]:
        roles: dict[str, list[int]] = {} if told.seasons else {"season": []}
        roles |= {} if years and roles else {"site": told.sites}
        for role, known in roles.items():
            answers[f"If {name[column]!r} holds the {role}s, and {name[arm]!r} the arms"] = {
                "arm_column": name[arm],
                "reward_column": name[reward],
                f"{role}_column": [*(name[c] for c in known), name[column]]
                if known
                else name[column],
            }
    return answers
