"""On a GPU: check the published regrets, time every policy, and write a table, within 8 minutes.

It does so twice, with and without loops in a CUDA graph. Each takes a process of its own, because
XLA reads that option when it starts, and has been reported to crash with it.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))  # The package need not be installed.

import jax
import numpy as np
from problems import PROBLEMS, maize

import jaxbandits as jb
from jaxbandits.registry import POLICIES

MODES = {
    "plain": "",
    "graph": "--xla_gpu_enable_command_buffer=FUSION,CONDITIONAL,WHILE,CUSTOM_CALL,"
    "DYNAMIC_SLICE_FUSION",
}
TIMED_HORIZON, TIMED_SECONDS = 1_000, 0.3

# Baudry, Kaufmann and Maillard (2020): mean regret over 10,000 problems.
TIMES = [100, 1_000, 10_000, 20_000]
PUBLISHED = {
    ("bernoulli", "thompson"): [13.8, 27.8, 45.8, 52.2],
    ("bernoulli", "imed"): [15.1, 31.9, 51.2, 57.6],
    ("bernoulli", "phe"): [16.7, 39.5, 72.3, 85.6],
    ("bernoulli", "ssmc"): [16.5, 34.2, 55.0, 61.9],
    ("bernoulli", "rb-sda"): [14.8, 31.8, 51.1, 57.7],
    ("gaussian", "thompson"): [41.2, 76.4, 118.5, 132.6],
    ("gaussian", "imed"): [45.1, 82.1, 124.0, 138.1],
    ("gaussian", "ssmc"): [40.6, 76.2, 120.1, 135.1],
    ("gaussian", "rb-sda"): [38.1, 70.4, 111.8, 125.7],
}
# The C baseline's CVaR regret on the packaged maize yields, in t/ha, over 400 runs.
BASELINE = {
    0.05: {"u-ucb": 2963, "cvar-ucb": 692, "b-cvts": 195},
    0.2: {"u-ucb": 4836, "cvar-ucb": 971, "b-cvts": 195},
    0.8: {"u-ucb": 1393, "cvar-ucb": 862, "b-cvts": 252},
}
FIRST = ["rb-sda", "thompson", "imed", "b-cvts", "ssmc", "phe", "kl-ucb", "ucb", "lb-sda", "npts"]
ON_MAIZE = {"npts", "b-cvts", "u-ucb", "cvar-ucb"}


def checks(share: float) -> Iterator[tuple[str, jb.Simulation, np.ndarray, int]]:
    """Each study's title and simulation, the regrets that it should give, and their runs."""
    for (name, policy), regrets in PUBLISHED.items():
        problem = PROBLEMS[name]
        problem = problem._replace(arguments=problem.arguments | {"forced_exploration": False})
        simulation = problem.simulation(policy, math.ceil(10_000 * share), checkpoints=TIMES)
        yield f"{policy}, {name}", simulation, np.array(regrets), 10_000
    for alpha, row in BASELINE.items():
        for policy, regret in row.items():
            simulation = maize(alpha).simulation(policy, math.ceil(1_040 * share), checkpoints=[])
            yield f"{policy}, maize {alpha:.0%}", simulation, np.array([1000.0 * regret]), 400


def timed(widths: list[int], policies: list[str]) -> Iterator[tuple[str, jb.Simulation]]:
    for policy in policies:
        name = "maize" if policy in ON_MAIZE else "bernoulli"
        for runs in widths:
            options = {"horizon": TIMED_HORIZON, "checkpoints": []}
            yield f"{policy}, {name}", PROBLEMS[name].simulation(policy, runs, **options)


def speed(simulation: jb.Simulation, seconds: float = TIMED_SECONDS) -> float:
    """Pulls a second, from the end of the first stretch until so many `seconds` later."""
    stop, marks = threading.Event(), []

    def mark(pulls: int) -> None:
        marks.append((time.perf_counter(), pulls))
        if marks[-1][0] - marks[0][0] > seconds:
            stop.set()

    simulation.run_ranges([range(simulation.runs)], lambda *_: None, mark, stop)
    return sum(pulls for _, pulls in marks[1:]) / (marks[-1][0] - marks[0][0])


def compile_all(simulations: list[jb.Simulation]) -> None:
    """Fill the persistent cache on all cores. Nothing is timed meanwhile."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda each: each.lower(jax.local_devices()[0]).compile(), simulations))


def measure(options: argparse.Namespace) -> None:
    """Print a line of JSON for each figure as soon as it is known."""

    def report(**figures: object) -> None:
        print(json.dumps(figures), flush=True)

    report(machine=f"{jax.local_devices()[0].device_kind}, jax {jax.__version__}")
    studies = list(checks(options.share)) if options.share else []
    compile_all([simulation for _, simulation, *_ in studies])
    for title, simulation, expected, their_runs in studies:
        speed(simulation, seconds=0)  # It loads the compiled code.
        began = time.perf_counter()
        result = simulation.run()
        seconds = time.perf_counter() - began
        error = result.sd * math.sqrt(1 / result.runs + 1 / their_runs)
        agree = abs(result.mean - expected) <= 4 * error + 0.02 * expected
        rate = result.runs * simulation.horizon / seconds
        report(check=title, agree=int(agree.sum()), of=len(agree), seconds=seconds, rate=rate)

    names = options.policies or [*FIRST, *(name for name in POLICIES if name not in FIRST)]
    for start in range(0, len(names), len(FIRST)):  # In batches, so that a cut loses only the last.
        cases = list(timed(options.runs, names[start : start + len(FIRST)]))
        compile_all([simulation for _, simulation in cases])
        for title, simulation in cases:
            report(timed=title, runs=simulation.runs, rate=speed(simulation))


def in_a_process(mode: str, seconds: float) -> tuple[list[dict], str | None]:
    """The figures that a mode gives in so many seconds, and why it ended early if it did."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {
            "XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} {MODES[mode]}".strip(),
            "JAX_COMPILATION_CACHE_DIR": cache,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        command = [sys.executable, __file__, *sys.argv[1:], "--measure"]
        try:
            done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, timeout=seconds)
            output, why = done.stdout, f"failed ({done.returncode})" if done.returncode else None
        except subprocess.TimeoutExpired as expired:
            output, why = expired.stdout or b"", "ran out of time"
    return [json.loads(line) for line in output.splitlines()], why


def table(heading: str, columns: list[str], cells: dict[str, dict[str, str]]) -> str:
    rows = [[heading, *columns], ["---", *["--:"] * len(columns)]]
    rows += [[title, *(row.get(name, "–") for name in columns)] for title, row in cells.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def page(outcomes: dict[str, tuple[list[dict], str | None]], widths: list[int]) -> str:
    studies, speeds, notes = {}, {}, []
    for mode, (figures, why) in outcomes.items():
        machine = figures[0]["machine"] if figures else "no device"
        notes.append(f"- {mode}: {machine}; it {why or 'finished'}.")
        for figure in figures[1:]:
            rate = f"{figure['rate'] / 1e6:,.2f}"
            if "check" in figure:
                studies.setdefault(figure["check"], {}).update(
                    {
                        f"cells that agree, {mode}": f"{figure['agree']} of {figure['of']}",
                        f"seconds, {mode}": f"{figure['seconds']:.2f}",
                        f"rate, {mode}": rate,
                    }
                )
            else:
                speeds.setdefault(figure["timed"], {})[f"{figure['runs']:,} runs, {mode}"] = rate
    about = [
        f"{what}, {mode}" for mode in outcomes for what in ("cells that agree", "seconds", "rate")
    ]
    sizes = [f"{runs:,} runs, {mode}" for runs in widths for mode in outcomes]
    return "\n\n".join(
        [
            "\n".join(notes),
            "Rates are in million pulls a second. Whole studies, with the host's work:",
            table("Study", about, studies),
            f"The loop alone, early in runs of {TIMED_HORIZON:,} pulls:",
            table("Policy", sizes, speeds),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("accelerator.md"), help="the table's file")
    parser.add_argument("--minutes", type=float, default=7.8, help="for all modes together")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--share", type=float, default=1, help="of the studies' runs; 0 skips them")
    parser.add_argument("--runs", nargs="*", type=int, default=[10**3, 10**4, 10**6])
    parser.add_argument("--policies", nargs="+", choices=POLICIES, metavar="NAME")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options)
        return

    deadline, outcomes = time.monotonic() + 60 * options.minutes, {}
    for done, mode in enumerate(options.modes):
        seconds = (deadline - time.monotonic()) / (len(options.modes) - done)
        outcomes[mode] = in_a_process(mode, seconds)
        options.out.write_text(page(outcomes, options.runs) + "\n", encoding="utf-8")
    print(page(outcomes, options.runs))
    cells = len(PUBLISHED) * len(TIMES) + sum(map(len, BASELINE.values())) if options.share else 0
    faults = []
    for mode, (figures, _) in outcomes.items():
        agreeing = sum(figure["agree"] for figure in figures if "check" in figure)
        faults += [f"{mode}: only {agreeing} of {cells} regrets agree."] * (agreeing < cells)
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
