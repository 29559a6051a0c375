"""`jaxbandits run`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from jaxbandits import Result
from jaxbandits.cli.common import Plugins, tell, without_tracebacks
from jaxbandits.report import print_regret_table, save_regret_plot, summary_csv
from jaxbandits.report.progress import showing_progress
from jaxbandits.study import OutputFolder, open_folder, plan_study, read_study
from jaxbandits.study.folder import PLOT, SUMMARY
from jaxbandits.study.messages import blaming
from jaxbandits.study.plugins import load_plugins

_RECOVERY = "Finished policies are kept; the same command goes on from there."


def run(
    study_file: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study to run.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    runs: Annotated[int | None, typer.Option(min=1, help="Replace the study's runs.")] = None,
    horizon: Annotated[int | None, typer.Option(min=1, help="Replace the study's horizon.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Replace the study's seed.")] = None,
    chunk_size: Annotated[
        int | None, typer.Option(min=1, help="Runs simulated together; by default, what fits best.")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Run a study, print its regret and save its results."""
    with without_tracebacks(_RECOVERY):
        digests = load_plugins(plugins or [])
        study = read_study(study_file).overridden(runs=runs, horizon=horizon, seed=seed)
        with blaming(study_file):
            plan = plan_study(study, chunk_size=chunk_size, plugins=digests)
        for note in plan.notes:
            tell(note)
        with open_folder(out, plan) as folder:
            tell(
                f"{study_file}: runs = {study.runs:,}, horizon = {study.horizon:,}, "
                f"on {plan.device} in {plan.precision}"
            )
            results = dict(_finish_policies(folder))
            with folder.writing(SUMMARY) as file:
                file.write(summary_csv(results).encode())
            with folder.writing(PLOT) as file:
                save_regret_plot(results, file, bound=plan.lower_bound())
    tell(f"Saved {SUMMARY}, {PLOT} and the per-run results in {out}\n")
    print_regret_table(results, Console())


def _finish_policies(folder: OutputFolder) -> Iterator[tuple[str, Result]]:
    """Each policy's label and result: from the folder if it is there, or else run and saved."""
    study, simulations = folder.plan.study, folder.plan.simulations
    pulls = study.runs * study.horizon
    for number, (label, simulation) in enumerate(simulations.items(), start=1):
        title = f"[{number}/{len(simulations)}] {label}"
        if (result := folder.load(label)) is not None:
            tell(f"{title}: reused (chunk size {folder.manifest.results[label].chunk_size})")
        else:
            start = time.perf_counter()
            with showing_progress(title, pulls, Console(stderr=True)) as advance:
                result = simulation.run(progress=advance)
            seconds = time.perf_counter() - start
            folder.save(label, result, seconds)
            tell(f"{title}: done in {seconds:.1f} s")
        yield label, result
