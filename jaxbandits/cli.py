"""The command line: parse, call, print."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from jaxbandits import Result, __version__
from jaxbandits.errors import InputError
from jaxbandits.report import print_regret_table, save_regret_plot, summary_csv
from jaxbandits.report.catalogue import print_catalogue
from jaxbandits.report.progress import showing_progress
from jaxbandits.study import OutputFolder, open_folder, plan_study, read_study
from jaxbandits.study.examples import DEFAULT_EXAMPLE, example_names, example_text
from jaxbandits.study.folder import PLOT, SUMMARY
from jaxbandits.study.messages import blaming
from jaxbandits.study.plugins import load_plugins

BAD_INPUT = 2
CANNOT_WRITE = 1
INTERRUPTED = 130

Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="Run this file, to register your own parts."),
]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"jaxbandits {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Simulate multi-armed bandit policies. Start with `jaxbandits example > study.toml`."""
    # Labels and formulas may hold characters that a pipe's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


@app.command()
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
    with _without_tracebacks():
        digests = load_plugins(plugins or [])
        study = read_study(study_file).overridden(runs=runs, horizon=horizon, seed=seed)
        with blaming(study_file):
            plan = plan_study(study, chunk_size=chunk_size, plugins=digests)
        with open_folder(out, plan) as folder:
            _tell(
                f"{study_file}: runs = {study.runs:,}, horizon = {study.horizon:,}, "
                f"on {plan.device} in {plan.precision}"
            )
            results = dict(_finish_policies(folder))
            with folder.writing(SUMMARY) as file:
                file.write(summary_csv(results).encode())
            with folder.writing(PLOT) as file:
                save_regret_plot(results, file, bound=plan.lower_bound())
    _tell(f"Saved {SUMMARY}, {PLOT} and the per-run results in {out}\n")
    print_regret_table(results, Console())


@app.command()
def example(
    name: Annotated[
        str, typer.Argument(help=f"One of: {', '.join(example_names())}.")
    ] = DEFAULT_EXAMPLE,
) -> None:
    """Print a commented study file to start from."""
    with _without_tracebacks():
        text = example_text(name)
    typer.echo(text, nl=False)


@app.command("list")
def list_names(plugins: Plugins = None) -> None:
    """List the policies, arms and objectives, with their parameters."""
    with _without_tracebacks():
        load_plugins(plugins or [])
    print_catalogue(Console())


def _finish_policies(folder: OutputFolder) -> Iterator[tuple[str, Result]]:
    """Each policy's label and result: from the folder if it is there, or else run and saved."""
    study, simulations = folder.plan.study, folder.plan.simulations
    pulls = study.runs * study.horizon
    for number, (label, simulation) in enumerate(simulations.items(), start=1):
        title = f"[{number}/{len(simulations)}] {label}"
        if (result := folder.load(label)) is not None:
            _tell(f"{title}: reused (chunk size {folder.manifest.results[label].chunk_size})")
        else:
            start = time.perf_counter()
            with showing_progress(title, pulls, Console(stderr=True)) as advance:
                result = simulation.run(progress=advance)
            seconds = time.perf_counter() - start
            folder.save(label, result, seconds)
            _tell(f"{title}: done in {seconds:.1f} s")
        yield label, result


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """End with one message and an exit status where the fault is not the program's."""
    resume = "Finished policies are kept; the same command goes on from there."
    try:
        yield
    except InputError as error:
        _tell(f"Error: {error}")
        raise typer.Exit(BAD_INPUT) from None
    except OSError as error:
        _tell(f"Error: {error}. {resume}")
        raise typer.Exit(CANNOT_WRITE) from None
    except KeyboardInterrupt:
        _tell(f"Interrupted. {resume}")
        raise typer.Exit(INTERRUPTED) from None


def _tell(message: str) -> None:
    typer.echo(message, err=True)
