"""Run study files, and print what the docs report beyond mean regret.

The slope is the growth of the regret per unit of log t between the last two checkpoints. A lower
bound is asymptotic, so it is this slope, not the regret, that should come near its constant.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from jaxbandits.study import plan_study, read_study


def with_error(per_run: np.ndarray) -> str:
    return f"{per_run.mean():,.2f} ± {per_run.std(ddof=1) / np.sqrt(len(per_run)):.2f}"


def summarise(path: Path) -> None:
    plan = plan_study(read_study(path))
    bound = plan.lower_bound()
    print(f"{path.stem}: {bound}")
    for label, simulation in plan.simulations.items():
        began = time.perf_counter()
        result = simulation.run()
        slopes = np.diff(result.regret[:, -2:])[:, 0] / np.log(result.t[-1] / result.t[-2])
        print(f"  {label} ({time.perf_counter() - began:.0f} s)")
        for t, regret in list(zip(result.t, result.regret.T, strict=True))[-4:]:
            print(f"    regret at {t:,}: {with_error(regret)}")
        print(f"    median, 99th percentile: {np.quantile(result.regret[:, -1], [0.5, 0.99])}")
        if bound is not None:
            print(f"    slope / bound: {with_error(slopes / bound.constant)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", type=Path)
    for study in parser.parse_args().studies:
        summarise(study)
