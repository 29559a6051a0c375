"""Timing of jaxbandits and of the C baseline."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import jax
from cases import MAIZE, Case

import jaxbandits as jb

ACCELERATOR_RUNS = 1 << 16


def pin_to_cores(count: int) -> None:
    """Restrict this process and its children. Call it before JAX starts its threads."""
    if not hasattr(os, "sched_setaffinity"):
        sys.exit("The benchmark pins itself to cores, which needs Linux.")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-count:])


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


@contextmanager
def built_baseline() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "baseline"), Path(__file__).with_name("baseline.c")
        subprocess.run(["cc", "-O3", "-march=native", "-o", program, source, "-lm"], check=True)
        rows = [f"{arm},{x}" for arm, sample in enumerate(MAIZE.samples) for x in sample]
        Path(folder, "maize.csv").write_text("\n".join(["arm,reward", *rows]))
        yield program


def baseline_speed(program: Path, case: Case, seed: int) -> float:
    """Pulls per CPU second."""
    sizes = [str(n) for n in (case.problem.horizon, case.baseline_runs, seed)]
    command = [program, case.baseline_policy, case.problem.baseline_name, *sizes]
    return json.loads(subprocess.check_output(command, cwd=program.parent))["pulls_per_cpu_second"]


def simulation(case: Case, seed: int = 0) -> jb.Simulation:
    runs = case.runs if on_cpu() else ACCELERATOR_RUNS
    problem = case.problem
    return jb.Simulation(
        case.policy,
        problem.arms,
        horizon=problem.horizon,
        runs=runs,
        seed=seed,
        objective=problem.objective,
    )


def speed(case: Case, seed: int, clock: Callable[[], float] | None = None) -> float:
    """Pulls per second of a whole call, by the CPU's clock on a CPU and the wall's elsewhere."""
    clock = clock or (time.process_time if on_cpu() else time.perf_counter)
    began = clock()
    result = simulation(case, seed).run()
    return result.runs * case.problem.horizon / (clock() - began)


def first_pulls(case: Case) -> None:
    """Compile the case, by starting it."""

    def stop(pulls: int) -> None:
        raise TimeoutError

    with suppress(TimeoutError):
        simulation(case).run(progress=stop)


def compile_seconds(case: Case) -> float:
    """The CPU time from a cold start to the first pulls."""
    jax.clear_caches()
    began = time.process_time()
    first_pulls(case)
    return time.process_time() - began


def alternating_medians(timers: list[Callable[[int], float]], repeats: int) -> list[float]:
    """Call the timers in turn, once for each seed, so that all feel the same disturbances."""
    rounds = [[timer(seed) for timer in timers] for seed in range(repeats)]
    return [median(timings) for timings in zip(*rounds, strict=True)]


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "CPU")
    device = "" if on_cpu() else f", {jax.devices()[0].device_kind}"
    return f"jax {jax.__version__}, Python {sys.version.split()[0]}, {cpu}{device}"
