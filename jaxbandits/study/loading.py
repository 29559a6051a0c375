"""Reads an output folder back: all that was asked for, or an error."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jaxbandits.checks import whole_number
from jaxbandits.errors import InputError, UndefinedError
from jaxbandits.protocols import Figure, Objective
from jaxbandits.registry import OBJECTIVES
from jaxbandits.simulation import Result
from jaxbandits.simulation.display import html_table, with_error
from jaxbandits.simulation.memory import host_memory
from jaxbandits.study.chunks import ChunkFile, chunk_files
from jaxbandits.study.manifest import Manifest
from jaxbandits.study.messages import blaming
from jaxbandits.study.moments import Moments, Summary, of_blocks, per_run_arrays, result_of
from jaxbandits.study.spans import gaps, in_words
from jaxbandits.theory import LowerBound

_SHOWN_CELLS = 40


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class StudyResults(Mapping[str, Result | Summary]):
    """A study's results by label, in the order of its file."""

    path: Path
    manifest: Manifest
    results: dict[str, Result | Summary]

    def __getitem__(self, label: str) -> Result | Summary:
        return self.results[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return f"<StudyResults from {self.path}: {', '.join(map(repr, self))}>"

    def _repr_html_(self) -> str:
        """The objective's own figures where it has some, and otherwise the final regret."""
        shown, horizon = list(self)[:_SHOWN_CELLS], self.manifest.study["checkpoints"][-1]
        try:
            figures = self.figures()
        except UndefinedError:
            figures = {}
        figures = figures or {
            label: {"mean regret": Figure(self[label].mean[-1], self[label].stderr[-1])}
            for label in shown
        }
        names = list(dict.fromkeys(name for own in figures.values() for name in own))
        rows = [
            [label, *(with_error(*own[name]) if name in own else "" for name in names)]
            for label, own in list(figures.items())[:_SHOWN_CELLS]
        ]
        title = f"{self.path}: {self[shown[0]].runs:,} runs to t = {horizon:,}, ± standard error"
        if len(shown) < len(self):
            title += f"; the first {len(shown)} of {len(self)} cells"
        return html_table(title, ["policy", *names], rows)

    @property
    def study_text(self) -> str:
        """The study file as it was written. `manifest.study` has the overrides applied."""
        return self.manifest.study_text

    @property
    def swept(self) -> dict[str, dict[str, Any]]:
        """Each label's swept values, under names such as ``policy.c``."""
        return {label: cell.swept for label, cell in self.manifest.cells.items()}

    @property
    def lower_bound(self) -> LowerBound | None:
        return self.manifest.lower_bound

    def figures(self) -> dict[str, dict[str, Figure]]:
        """What the objective reports besides regret, by label. It is empty for plain regret."""
        figures = {}
        for label, cell in self.manifest.cells.items():
            name = cell.identity["objective"]["name"]
            # A user's objective and a built-in one can share their name.
            is_users = "objective" in (cell.from_plugins or ()) or name not in OBJECTIVES.built_in
            known = OBJECTIVES.users if is_users else OBJECTIVES.built_in
            if name not in known:
                raise UndefinedError(f"The objective {name!r} has figures only with its --plugin.")
            objective: Any = known[name]
            if reports_figures(objective) and not self.manifest.summary_only:
                result = self[label]
                if isinstance(result, Summary):
                    runs = range(result.runs)
                    files = complete_files(self.path, self.manifest, label, runs)
                    result = _result(files, result.t, runs)
                figures[label] = objective.summarise(result.measures, result.pulls, result.gaps)
        return figures

    def to_pandas(self, *, per_run: bool = False) -> pd.DataFrame:
        """The columns of `summary.csv`, or with `per_run` a row for each label and run.

        That row has the `regret` at the horizon, `pulls_0`, `pulls_1`, ..., and so on for each
        array of a `Result`.
        """
        frames = []
        for label, result in self.items():
            columns = _by_run(result) if per_run else _by_checkpoint(result)
            length = result.runs if per_run else len(result.t)
            swept = {name: [value] * length for name, value in self.swept[label].items()}
            frames.append(pd.DataFrame({"policy": label} | columns | swept))
        return pd.concat(frames, ignore_index=True)


def reports_figures(objective: Any) -> bool:
    """Whether an objective, or its class, has figures of its own. They need each run."""
    return getattr(objective, "summarise", Objective.summarise) is not Objective.summarise


def load(path: str | Path, *, runs: int | None = None, summary_only: bool = False) -> StudyResults:
    """Read what `jaxbandits run` or `jaxbandits merge` saved. It needs no plugin or data file.

    Args:
        runs: read only the first so many, as of a study that is still going on.
        summary_only: give a `Summary` for each label, and hold one label's runs at a time. A
            study that was run with `--summary-only` always gives summaries.

    Raises:
        ValueError: if a run is missing or damaged, naming it.
    """
    path = Path(path)
    with blaming(path):
        manifest = Manifest.read(path)
        if manifest.share != range(manifest.runs):
            raise InputError("this is one shard of a study. Join them all with `jaxbandits merge`.")
        wanted = range(manifest.runs if runs is None else whole_number("runs", runs, 1, 2**32))
        if manifest.summary_only and len(wanted) != manifest.runs:
            raise InputError(
                "a study that was run with --summary-only loads whole. Leave out runs."
            )
        t = np.array(manifest.study["checkpoints"], np.int64)

        def read(label: str) -> Result | Summary:
            files = complete_files(path, manifest, label, wanted)
            if manifest.summary_only:
                return _summary(files, t, wanted)
            result = _result(files, t, wanted)
            return Summary.of(result) if summary_only else result

        return StudyResults(path, manifest, {label: read(label) for label in manifest.cells})


def complete_files(
    path: Path, manifest: Manifest, label: str, wanted: range
) -> Iterator[ChunkFile]:
    """The sound files that hold runs of `wanted`, followed by an error if some runs are in none."""
    held, unsound = [], []
    for name, file in chunk_files(path, manifest.cells[label].id):
        if file is None:
            unsound.append(name.relative_to(path))
        elif spans := file.held(wanted):
            held += spans
            yield file
    if missing := gaps(held, wanted):
        cause = f", and {unsound[0]} is damaged or belongs elsewhere" if unsound else ""
        raise InputError(
            f"{label!r} lacks {in_words(missing)}{cause}. "
            "Repeat the `jaxbandits run` command to compute them."
        )


def require_room(needed: int, remedy: str) -> None:
    """Refuse per-run results that would not fit in the memory that is free now."""
    if needed > (available := host_memory()):
        raise InputError(
            f"one policy's runs would need {needed / 1e9:,.1f} GB of memory, but "
            f"{available / 1e9:,.1f} GB are available. {remedy}"
        )


def _result(files: Iterator[ChunkFile], t: NDArray[np.int64], wanted: range) -> Result:
    arrays: dict[str, Any] | None = None
    for file in files:
        if arrays is None:
            arrays = _empty_arrays(file, len(wanted))
        # An optional array counts only if every run has it.
        arrays = {name: whole for name, whole in arrays.items() if name in file.arrays}
        for runs, rows in file.rows(wanted):
            for name, whole in arrays.items():
                whole[runs.start : runs.stop] = rows[name]
    return result_of(t, arrays or {})


def _empty_arrays(like: ChunkFile, runs: int) -> dict[str, NDArray[Any]]:
    row = {name: rows[:1].astype(like.header.dtypes[name]) for name, rows in like.arrays.items()}
    require_room(
        runs * sum(one.nbytes for one in row.values()), "Pass summary_only=True, or fewer runs."
    )
    return {name: np.empty((runs, *one.shape[1:]), one.dtype) for name, one in row.items()}


def _summary(files: Iterator[ChunkFile], t: NDArray[np.int64], wanted: range) -> Summary:
    parts: dict[range, dict[str, Moments]] = {}
    for file in files:
        parts.update(file.moments(wanted))
    first, *others = parts.values()
    names = [name for name in first if all(name in other for other in others)]
    totals = {name: of_blocks({runs: parts[runs][name] for runs in parts}) for name in names}
    return Summary.of_moments(t, totals)


def _by_checkpoint(result: Result | Summary) -> dict[str, Any]:
    return {name: getattr(result, name) for name in ("t", "runs", "mean", "sd", "stderr")}


def _by_run(result: Result | Summary) -> dict[str, Any]:
    if isinstance(result, Summary):
        raise InputError("per_run=True needs each run's results, but these are summaries only.")
    columns: dict[str, Any] = {"run": np.arange(result.runs)}
    for name, rows in (per_run_arrays(result) | {"regret": result.regret[:, -1]}).items():
        if rows.ndim == 1:
            columns[name] = rows
        else:
            flat = rows.reshape(result.runs, -1)
            columns |= {f"{name}_{index}": column for index, column in enumerate(flat.T)}
    return columns
