"""Computes the runs that an output folder lacks, and tells the user how that goes."""

import itertools
import time
from collections.abc import Callable, Mapping

from rich.console import Console

from jaxbandits.report.progress import showing_progress
from jaxbandits.simulation import Simulation, side_by_side
from jaxbandits.study import Plan
from jaxbandits.study.folder import OutputFolder
from jaxbandits.study.saving import compute_and_save
from jaxbandits.study.spans import share_of_all
from jaxbandits.study.team import Team


def compute_missing(
    plan: Plan, folder: OutputFolder, team: Team, say: Callable[[str], None]
) -> None:
    """Group by group, the leader finds the missing runs, and each process takes an equal share."""
    simulations = plan.simulations
    cells = {label: simulation.cell for label, simulation in simulations.items()}
    numbers = itertools.count(1)
    for group in team.from_leader("groups", side_by_side.groups(cells)):
        titles = {label: f"[{next(numbers)}/{len(cells)}] {label}" for label in group}
        missing = {label: _missing(folder, label, team, titles[label], say) for label in group}
        if not (missing := {label: ranges for label, ranges in missing.items() if ranges}):
            continue

        start = time.perf_counter()
        own = {label: share_of_all(missing[label], team.index, team.size) for label in missing}
        pulls = sum(len(runs) for ranges in own.values() for runs in ranges) * plan.study.horizon
        first, *others = missing
        beside = f" and {len(others):,} more, side by side" if others else ""
        console = Console(stderr=True, quiet=not team.leads)
        try:
            with showing_progress(titles[first] + beside, pulls, console) as shown:
                compute_and_save(folder, simulations, own, shown, team.stop)
        finally:
            if team.leads:
                _record_widths(folder, simulations)
        team.check()
        team.report(_topic("done", folder, first))
        computed = sum(len(runs) for ranges in missing.values() for runs in ranges)
        reused = len(missing) * len(folder.manifest.share) - computed
        note = f" ({computed:,} runs computed, {reused:,} reused)" if reused else ""
        say(f"{titles[first]}{beside}: done in {time.perf_counter() - start:.1f} s{note}")


def _missing(
    folder: OutputFolder, label: str, team: Team, title: str, say: Callable[[str], None]
) -> list[range]:
    found, rejected = folder.survey(label) if team.leads else ([], [])
    for path in rejected:
        say(f"{title}: {path} is damaged or belongs elsewhere; it is now *.rejected")
    bounds = team.from_leader(_topic("missing", folder, label), [(r.start, r.stop) for r in found])
    if not bounds:
        say(f"{title}: reused")
    return [range(*pair) for pair in bounds]


def _topic(name: str, folder: OutputFolder, label: str) -> str:
    return f"{name}-{list(folder.manifest.cells).index(label)}"


def _record_widths(folder: OutputFolder, simulations: Mapping[str, Simulation]) -> None:
    """They change when memory runs out."""
    cells = folder.manifest.cells
    changed = [label for label in cells if cells[label].chunk_size != simulations[label].chunk_size]
    for label in changed:
        cells[label].chunk_size = simulations[label].chunk_size
    if changed:
        folder.save_manifest()
