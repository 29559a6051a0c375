"""The summary of a study as CSV, for programs and spreadsheets."""

import csv
import io
import json
from collections.abc import Mapping
from typing import Any

from jaxbandits.report.curve import RegretCurve

_FORMULA_STARTS = ("=", "+", "-", "@")


def summary_csv(
    results: Mapping[str, RegretCurve], swept: Mapping[str, Mapping[str, Any]] | None = None
) -> str:
    """One row per label and checkpoint, with numbers that read back exactly.

    `swept` gives each label's swept values. Each key adds a column, blank where it does not apply.
    """
    values = {label: (swept or {}).get(label, {}) for label in results}
    keys = list(dict.fromkeys(key for own in values.values() for key in own))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["policy", "t", "runs", "mean", "sd", "stderr", *map(as_text, keys)])
    for label, result in results.items():
        settings = [_as_cell(values[label].get(key, "")) for key in keys]
        for t, *statistics in zip(result.t, result.mean, result.sd, result.stderr, strict=True):
            writer.writerow(
                [as_text(label), int(t), result.runs, *map(float, statistics), *settings]
            )
    return text.getvalue()


def _as_cell(value: Any) -> str:
    return as_text(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_text(label: str) -> str:
    """A leading apostrophe keeps a spreadsheet from evaluating the cell."""
    return f"'{label}" if label.lstrip().startswith(_FORMULA_STARTS) else label
