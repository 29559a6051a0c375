"""The summaries of the DSSAT crop simulator: Summary.OUT and summary.csv."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from jaxbandits.data.columns import Columns
from jaxbandits.data.grid import Grid
from jaxbandits.errors import InputError

ARM_COLUMN = "TNAM"
REWARD_COLUMN = "HWAM"
MISSING = -99


def is_fixed_width(text: str) -> bool:
    return re.search(r"^@ *RUNNO +TRNO ", text[:10_000], re.MULTILINE) is not None


def is_summary(columns: Columns) -> bool:
    return {"RUNNO", "TRNO"} <= {name.upper() for name in columns.names}


def split_fixed_width(text: str) -> Grid:
    return Grid.of(_rows(text))


def _rows(text: str) -> Iterator[list[str]]:
    """A value ends where its column's name ends. Fortran counts those places in bytes."""
    header, spans = b"", []
    for number, line in enumerate(text.encode().splitlines(), start=1):
        line = line.rstrip()
        if line.startswith(b"@") and not header:
            header = line
            ends = [name.end() for name in re.finditer(rb"[^@\s]+", line)]
            spans = list(itertools.pairwise([0, *ends]))
            yield [name.rstrip(".") for name in line[1:].decode().split()]
        elif not header or line == header or line[:1] in (b"", b"*", b"!"):
            yield []
        elif len(line) != len(header) or line.startswith(b"@"):
            raise InputError(
                f"row {number} does not line up with the header of this DSSAT summary. "
                "Use the file as DSSAT wrote it, or delete the row."
            )
        else:
            yield [line[start:end].decode(errors="replace").strip() for start, end in spans]


def treatment_labels(columns: Columns, arm: int, notes: list[str]) -> np.ndarray:
    """The arm column, with treatments that share a name or number told apart.

    Any other arm column, such as the soil, pools treatments because the user asks for it.
    """
    labels = columns.cells(arm)
    names = [name.upper() for name in columns.names]
    if names[arm] not in (ARM_COLUMN, "TRNO"):
        return labels
    keys = [columns.cells(names.index(key)) for key in ("EXNAME", "TRNO") if key in names]
    runs = [tuple(map(str.strip, run)) for run in zip(labels, *keys, strict=True)]
    uses = Counter(label for label, *_ in dict.fromkeys(runs))
    notes += [
        f"{count} treatments share the {names[arm]} {label!r}. They are kept apart, "
        "and their labels end with the experiment and treatment number."
        for label, count in uses.items()
        if count > 1
    ]
    apart = [f"{label} ({' '.join(key)})" if uses[label] > 1 else label for label, *key in runs]
    return np.array(apart, object)


def refuse_scattered_runs(columns: Columns, arm: int, num_arms: int) -> None:
    """A column such as PDAT holds the year too, so it parts a treatment's seasons."""
    names = [name.upper() for name in columns.names]
    if names[arm] in (ARM_COLUMN, "TRNO"):
        return
    keys = [columns.cells(names.index(key)) for key in ("EXNAME", "TRNO") if key in names]
    is_date, runs = names[arm].endswith("DAT"), len(columns.rows)
    if num_arms > len(set(zip(*keys, strict=True))) and (is_date or 2 * num_arms > runs):
        raise InputError(
            f"column {columns.names[arm]!r} changes from season to season, so it makes "
            f"{num_arms:,} arms of {runs:,} rows. To compare the treatments, set arm_column to "
            f"{ARM_COLUMN}. To keep such arms, name them with select."
        )
