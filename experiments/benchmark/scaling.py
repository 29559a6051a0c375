"""Measure how time and memory grow with cores, the horizon and the number of runs."""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
import timing
from cases import CASES, PUBLISHED_COLUMNS, Case, random_bernoulli

import jaxbandits as jb

BY_NAME = {case.name: case for case in CASES}
DUELS = ["rb-sda bernoulli", "rb-sda gaussian"]


def in_new_process(cores: int, function: Callable[..., Any], *arguments: Any) -> Any:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, timing.pin_to_cores, (cores,)) as pool:
        return pool.submit(function, *arguments).result()


def wall_speed(name: str, seed: int) -> float:
    case = replace(BY_NAME[name], runs=4 * BY_NAME[name].runs)
    timing.compile_seconds(case)
    return timing.speed(case, seed, time.perf_counter)


def cores(repeats: int) -> None:
    for name in [*DUELS, "ts gaussian"]:
        timers = [partial(in_new_process, count, wall_speed, name) for count in (1, 2)]
        one, two = timing.alternating_medians(timers, repeats)
        print(f"{name}: two cores are {two / one:.2f} times as fast as one")


def cost_ratio(base: Case, grown: Case, repeats: int) -> float:
    """How many times more a pull costs in `grown` than in `base`."""
    for case in (base, grown):
        timing.first_pulls(case)
    timers = [partial(timing.speed, case) for case in (base, grown)]
    base_speed, grown_speed = timing.alternating_medians(timers, repeats)
    return base_speed / grown_speed


def horizon(repeats: int) -> None:
    for case in PUBLISHED_COLUMNS:
        short = replace(case, runs=64)
        long = replace(short, problem=replace(case.problem, horizon=200_000))
        ratio = in_new_process(1, cost_ratio, short, long, repeats)
        print(f"{case.name}: a pull costs {ratio:.2f} times more at T = 200,000 than at 20,000")


def dirichlet(repeats: int) -> None:
    maize = BY_NAME["b-cvts maize 20%"]
    ratings = jb.arms.Multinomial(np.arange(1, 6), [[1, 1, 2, 3, 3], [1, 2, 3, 3, 1]])
    finite = replace(maize, problem=replace(maize.problem, name="ratings", arms=ratings))
    for short in (maize, finite):
        long = replace(short, problem=replace(short.problem, horizon=100_000))
        ratio = in_new_process(1, cost_ratio, short, long, repeats)
        print(f"{short.name}: T = 100,000 takes {10 * ratio:.1f} times as long as 10,000")


def arms(repeats: int) -> None:
    few = replace(BY_NAME["rb-sda bernoulli"], runs=128)
    many = replace(few, problem=replace(few.problem, arms=random_bernoulli(100)))
    ratio = in_new_process(1, cost_ratio, few, many, repeats)
    print(f"{few.name}: a pull costs {ratio:.1f} times more with 100 arms than with 10")


def shift(repeats: int) -> None:
    """Not a cost, but as slow to check: float32 must not mind where the rewards lie."""
    for case in PUBLISHED_COLUMNS:
        if case.problem.name == "gaussian":
            results = [
                jb.simulate(case.policy, jb.arms.Gaussian(means), horizon=10**6, runs=128)
                for means in ([0.1, 0, -0.5], [10_000.1, 10_000, 9_999.5])
            ]
            told = " and ".join(f"{r.mean[-1]:.1f} ± {r.stderr[-1]:.1f}" for r in results)
            print(f"{case.name}: regret at T = 1,000,000 near 0 and near 10,000: {told}")


def gradient_cost(name: str, repeats: int) -> tuple[float, float]:
    """The wall time of a gradient by ten means over the simulation's, and its compile time."""
    case = BY_NAME[name]
    family, means = type(case.problem.arms), np.linspace(0.1, 0.9, 10)
    sizes: dict[str, Any] = {"horizon": 1_000, "runs": 8_192}

    def regret(means: jax.Array, seed: int) -> jax.Array:
        return jb.expected_regret(case.policy, family(means), seed=seed, **sizes)

    def seconds(work: Callable[[int], Any], seed: int) -> float:
        began = time.perf_counter()
        jax.block_until_ready(work(seed))
        return time.perf_counter() - began

    timers = [
        partial(seconds, partial(jax.jit(jax.grad(regret)), means)),
        partial(seconds, lambda seed: jb.simulate(case.policy, family(means), seed=seed, **sizes)),
    ]
    first, _ = timing.alternating_medians(timers, 1)
    with_gradient, plain = timing.alternating_medians(timers, repeats)
    return with_gradient / plain, first - with_gradient


def gradient(repeats: int) -> None:
    for name in ["rb-sda bernoulli", "ts bernoulli", "imed gaussian"]:
        for count in (1, 2):
            ratio, compiling = in_new_process(count, gradient_cost, name, repeats)
            print(
                f"{name}, {count} core(s): a gradient takes {ratio:.2f} times as long as simulate, "
                f"after {compiling:.1f} s of compilation"
            )


def peak_gigabytes(case: Case) -> float:
    timing.speed(case, 0)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def memory(repeats: int) -> None:
    for runs in (10_000, 100_000):
        peak = in_new_process(2, peak_gigabytes, replace(BY_NAME["rb-sda gaussian"], runs=runs))
        print(f"rb-sda gaussian, {runs:,} runs: peak memory {peak:.2f} GB")


def quick_seconds(name: str) -> float:
    case = BY_NAME[name]
    began = time.perf_counter()
    jb.simulate(case.policy, case.problem.arms, horizon=1_000, runs=100)
    return time.perf_counter() - began


def quick(repeats: int) -> None:
    seconds = {case.name: in_new_process(2, quick_seconds, case.name) for case in PUBLISHED_COLUMNS}
    told = ", ".join(f"{name} {value:.1f}" for name, value in seconds.items())
    print(f"Seconds for 100 runs of 1,000 pulls, compilation included: {told}")


def main() -> None:
    measures = {
        measure.__name__: measure
        for measure in (cores, horizon, memory, quick, shift, gradient, dirichlet, arms)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"some of: {', '.join(measures)}")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(timing.describe_machine())
    for name in options.only or measures:
        measures[name](options.repeats)


if __name__ == "__main__":
    main()
