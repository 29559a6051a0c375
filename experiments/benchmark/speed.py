"""Compare jaxbandits with the C baseline on one core, or on the accelerator if there is one."""

import argparse
from functools import partial
from statistics import geometric_mean

import timing
from cases import CASES, PUBLISHED_COLUMNS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="time the cases whose names contain one of these")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    timing.pin_to_cores(1)

    unit = "CPU second" if timing.on_cpu() else "second (C: on one core)"
    print(f"{timing.describe_machine()}\nMillion pulls per {unit}; medians of {options.repeats}\n")
    print(f"| {'Case':24} | jaxbandits |       C |  Ratio | Compile (s) |")
    print(f"|{'-' * 26}|-----------:|--------:|-------:|------------:|")
    ratios = {}
    with timing.built_baseline() as program:
        for case in CASES:
            if options.only and not any(word in case.name for word in options.only):
                continue
            compiling = timing.compile_seconds(case)
            timers = [partial(timing.speed, case), partial(timing.baseline_speed, program, case)]
            ours, theirs = timing.alternating_medians(timers, options.repeats)
            ratios[case.name] = ours / theirs
            print(
                f"| {case.name:24} | {ours / 1e6:10.3g} | {theirs / 1e6:7.3g} "
                f"| {ours / theirs:6.2f} | {compiling:11.1f} |",
                flush=True,
            )
    if all(case.name in ratios for case in PUBLISHED_COLUMNS):
        mean = geometric_mean(ratios[case.name] for case in PUBLISHED_COLUMNS)
        print(f"\nGeometric mean of the ratios of the nine published columns: {mean:.2f}")


if __name__ == "__main__":
    main()
