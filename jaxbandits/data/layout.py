"""Which columns hold what: a long table or a wide one, and columns that are not arms."""

import re
from typing import Any

import numpy as np

from jaxbandits.data.columns import Columns
from jaxbandits.data.labels import folded, listed, selected_names
from jaxbandits.data.numerals import looks_numeric, rough_value
from jaxbandits.errors import InputError

_REWARD = re.compile(
    r"reward|yield|hwam|payoff|outcome|rendement|rendimiento|ertrag|\b(kg|t|q|bu)[ _/](ha|ac)", re.I
)
_ARM = re.compile(
    r"(?<![a-z])arm|treatment|variety|cultivar|planting|sowing|day|doy|date|label", re.I
)
_REPLICATE = re.compile(r"(rep|replicate|block|plot|field|run|year|yr|season)[-_.]?\d+")
REMARKS = re.compile(r"remarks?|notes?|comments?")
INDEX = re.compile(
    r"|#|year|yr|season|index|id|no\.?|row|run|rep|replicate|block|plot|field|obs|date"
    rf"|unnamed:0|année|annee|año|jahr|{REMARKS.pattern}"
)
SUMMARY = re.compile(
    r"(?<![^\W_])((grand|sub)[ -]?)?(totals?|sum|means?|averages?|avg|median|min(imum)?|max(imum)?"
    r"|overall|count|s\.?d|std|st\.?dev|deviation|variance|sem?|stderr|standard error|cv|lsd"
    r"|summe|gesamt(ergebnis)?|ergebnis|mittelwert|moyenne|somme|promedio|média)(?![^\W_])",
    re.I,
)

_SAY_WHICH = (
    "If each row has an arm and its reward, name those two columns with arm_column and "
    'reward_column. If each column is an arm, set layout = "wide", or name the arms with select.'
)


def guess_layout(columns: Columns, select: Any, notes: list[str]) -> str:
    """The layout, where only one is plausible."""
    used = columns.used()
    names = [columns.names[column] for column in used]
    unclear = InputError(f"cannot tell the layout of the columns {listed(names)}. {_SAY_WHICH}")
    data = [column for column in used if not INDEX.fullmatch(folded(columns.names[column]))]
    rewards = [column for column in used if _REWARD.search(columns.names[column])]
    wanted = set() if select is None else set(map(folded, selected_names(select)))
    # One number could also be the first label of a long table that lacks its header.
    if wanted <= set(map(folded, names)) and sum(2 - name.isdigit() for name in wanted) > 1:
        return "wide"
    if len(used) > 2 and _named_pair(columns):
        return "long"
    _refuse_arms_in_rows([columns.names[column] for column in data])
    if len(used) == 2 and any(_holds_labels(columns.preview(column)) for column in used):
        return "long"
    if len(used) == 2 and not all(map(looks_numeric, names)):
        first, second = map(columns.preview, used)
        if rewards == used[1:] and (_ARM.search(names[0]) or (data == used and _repeats(first))):
            return "long"
        could_be_labels = all(map(str.isdigit, first)) and not _overlap(first, second)
        if _repeats(first) or data != used or could_be_labels:
            raise unclear
    previews = [columns.preview(column) for column in data]
    if not data or any(map(_holds_labels, previews)) or 0 < len(rewards) < len(data):
        raise unclear
    if len(used) > 1 and len(data) == 1 and data == rewards:
        raise unclear
    if len({_repeats(cells) for cells in previews if len(cells) > 5}) > 1:
        raise unclear
    if all(looks_numeric(columns.names[column]) for column in used):
        _require_header(columns, previews)
    notes.append("each column is read as an arm. If not, name arm_column and reward_column.")
    return "wide"


def _refuse_arms_in_rows(names: list[str]) -> None:
    """A table with a row for each arm looks wide, but its columns are seasons or replicates."""
    repeats = [name for name in names if are_years([name]) or _REPLICATE.fullmatch(folded(name))]
    if len(repeats) > 1:
        cause = f"the columns {listed(repeats)} are named like years or replicates"
    elif len(names) > 2 and [name for name in names if _ARM.search(name)] == names[:1]:
        if any(map(_REWARD.search, names)):
            return
        cause = f"column {names[0]!r} is named as if it listed the arms"
    else:
        return
    raise InputError(
        f"{cause}, so each row may be an arm. If so, transpose the table to a column for each "
        f"arm. {_SAY_WHICH}"
    )


def _named_pair(columns: Columns) -> tuple[int, int] | None:
    """The only column named like an arm and the only one named like a reward, if they look it."""
    rewards = [index for index, name in enumerate(columns.names) if _REWARD.search(name)]
    arms = [i for i, name in enumerate(columns.names) if _ARM.search(name) and i not in rewards]
    if len(arms) != 1 or len(rewards) != 1:
        return None
    labels = columns.preview(arms[0])
    if not (_holds_labels(labels) or _repeats(labels)):
        return None
    for column, name in enumerate(columns.names):
        if column in arms + rewards or INDEX.fullmatch(folded(name)):
            continue
        if _holds_labels(cells := columns.preview(column)) or _repeats(cells):
            raise InputError(
                f"both {columns.names[arms[0]]!r} and {name!r} could name the arms. "
                "Name the columns to use with arm_column and reward_column."
            )
    return arms[0], rewards[0]


def long_columns(
    columns: Columns, arm: str | None, reward: str | None, notes: list[str]
) -> tuple[int, int]:
    """The arm column and the reward column. With just two columns, neither needs naming."""
    arm_at, reward_at = (None if name is None else columns.find(name) for name in (arm, reward))
    rest = [column for column in columns.used() if column not in (arm_at, reward_at)]
    if len(rest) > 2 and arm is None and reward is None and (pair := _named_pair(columns)):
        notes.append(
            f"arms are read from {columns.names[pair[0]]!r} and rewards from "
            f"{columns.names[pair[1]]!r}. To use other columns, set arm_column and reward_column."
        )
        return pair
    if len(rest) != (arm is None) + (reward is None) and None in (arm, reward):
        raise InputError(
            f"set both arm_column and reward_column. The header has {listed(columns.names)}."
        )
    if [bool(_REWARD.search(columns.names[column])) for column in rest] == [True, False]:
        rest.reverse()
    arm_at = rest.pop(0) if arm_at is None else arm_at
    reward_at = rest.pop(0) if reward_at is None else reward_at
    if arm_at == reward_at:
        raise InputError(f"arm_column and reward_column are both {arm!r}. Name two columns.")
    if reward is None and looks_numeric(columns.names[reward_at]):
        raise _no_header(columns, "Add a row of column names above it, such as arm,reward.")
    return arm_at, reward_at


def wide_columns(columns: Columns, notes: list[str]) -> list[int]:
    """The columns that are arms, when the user has not selected any."""
    arms = []
    for column in columns.used():
        name = columns.names[column]
        is_first = column == columns.used()[0]
        if SUMMARY.search(name) or (not name and not is_first):
            raise _not_an_arm(columns, column, "is not named like an arm")
        if INDEX.fullmatch(folded(name)):
            notes.append(
                f"column {column + 1} ({name!r}) is skipped. If it is an arm, name it with select."
            )
        else:
            arms.append(column)
    counters = [column for column in arms if _counts_rows(columns.preview(column))]
    if 0 < len(counters) < len(arms):
        raise _not_an_arm(columns, counters[0], "seems to count rows or years")
    return arms


def are_years(cells: list[str]) -> bool:
    return bool(cells) and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)


def _holds_labels(cells: list[str]) -> bool:
    is_text = 2 * sum(map(looks_numeric, cells)) < len(cells)
    return is_text or any(re.fullmatch(r"0\d+", cell) for cell in cells)


def _repeats(cells: list[str]) -> bool:
    return 0 < 2 * len(set(cells)) <= len(cells)


def _values(cells: list[str]) -> np.ndarray:
    return np.array([rough_value(cell) for cell in cells if looks_numeric(cell)])


def _overlap(first: list[str], second: list[str]) -> bool:
    a, b = _values(first), _values(second)
    return not len(a) or not len(b) or bool(a.min() <= b.max() and b.min() <= a.max())


def _counts_rows(cells: list[str]) -> bool:
    values = _values(cells)
    if len(values) < 3 or not all(cell.isdigit() for cell in cells):
        return False
    steps = np.diff(values)
    is_years = are_years(cells) and ((steps >= 0).all() or (steps <= 0).all() or _repeats(cells))
    is_counter = len(values) > 3 and values[0] <= 1 and (steps == steps[0]).all()
    return bool(steps.any() and (is_years or is_counter))


def _require_header(columns: Columns, previews: list[list[str]]) -> None:
    """Numbers pass as names if zero-padded, or whole, rising and unlike the usual rewards."""
    names = [name for name in columns.names if name]
    values, rewards = _values(names), np.concatenate([_values(cells) for cells in previews])
    if _holds_labels(names):
        return
    if len(rewards) and len(names) > 2 and all(map(str.isdigit, names)):
        low, high = np.quantile(rewards, [0.25, 0.75])
        if (np.diff(values) > 0).all() and (values.max() < low / 2 or values.min() > 2 * high):
            return
    raise _no_header(
        columns, 'Add a row of column names or, if these do name arms, set layout = "wide".'
    )


def _no_header(columns: Columns, remedy: str) -> InputError:
    return InputError(
        f"the header seems to be missing: row {columns.header_row} has "
        f"{listed(columns.names)}. {remedy}"
    )


def _not_an_arm(columns: Columns, column: int, reason: str) -> InputError:
    return InputError(
        f"column {column + 1} ({columns.names[column]!r}) {reason}. "
        "Delete it, or name the arms with select."
    )
