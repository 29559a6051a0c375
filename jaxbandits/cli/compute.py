"""Computes the runs that an output folder lacks, and tells the user how that goes."""

import time
from collections.abc import Callable

from rich.console import Console

from jaxbandits.report.progress import showing_progress
from jaxbandits.study import Plan
from jaxbandits.study.folder import OutputFolder
from jaxbandits.study.saving import compute_and_save
from jaxbandits.study.spans import share_of_all
from jaxbandits.study.team import Team


def compute_missing(
    plan: Plan, folder: OutputFolder, team: Team, say: Callable[[str], None]
) -> None:
    """Cell by cell, the leader finds the missing runs, and each process takes an equal share."""
    for number, (label, simulation) in enumerate(plan.simulations.items(), start=1):
        title = f"[{number}/{len(plan.cells)}] {label}"
        found, rejected = folder.survey(label) if team.leads else ([], [])
        for path in rejected:
            say(f"{title}: {path} is damaged or belongs elsewhere; it is now *.rejected")
        bounds = team.from_leader(f"missing-{number}", [(r.start, r.stop) for r in found])
        missing = [range(*pair) for pair in bounds]
        if not missing:
            say(f"{title}: reused")
            continue

        start = time.perf_counter()
        own = share_of_all(missing, team.index, team.size)
        console = Console(stderr=True, quiet=not team.leads)
        try:
            with showing_progress(title, sum(map(len, own)) * plan.study.horizon, console) as shown:
                compute_and_save(folder, label, simulation, own, shown, team.stop)
        finally:
            recorded = folder.manifest.cells[label]
            if team.leads and recorded.chunk_size != simulation.chunk_size:  # Memory ran out.
                recorded.chunk_size = simulation.chunk_size
                folder.save_manifest()
        team.check()
        team.report(f"done-{number}")
        computed = sum(map(len, missing))
        reused = len(folder.manifest.share) - computed
        note = f" ({computed:,} runs computed, {reused:,} reused)" if reused else ""
        say(f"{title}: done in {time.perf_counter() - start:.1f} s{note}")
