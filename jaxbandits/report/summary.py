"""The summary of a study as CSV, for programs and spreadsheets."""

import csv
import io
from collections.abc import Mapping

from jaxbandits import Result

_FORMULA_STARTS = ("=", "+", "-", "@")


def summary_csv(results: Mapping[str, Result]) -> str:
    """One row per policy and checkpoint, with numbers that read back exactly."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["policy", "t", "runs", "mean", "sd", "stderr"])
    for label, result in results.items():
        for t, *statistics in zip(result.t, result.mean, result.sd, result.stderr, strict=True):
            writer.writerow([_as_text(label), int(t), result.runs, *map(float, statistics)])
    return text.getvalue()


def _as_text(label: str) -> str:
    """A leading apostrophe keeps a spreadsheet from evaluating the cell."""
    return f"'{label}" if label.lstrip().startswith(_FORMULA_STARTS) else label
