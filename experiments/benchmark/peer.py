"""Compare jaxbandits with pymab's Rust core on one core. Install the `benchmark` extra first."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import pymab
import timing
from cases import BERNOULLI, CASES
from pymab.distributions import BernoulliReward
from pymab.policies import BernoulliThompsonSamplingPolicy, KLUCBPolicy

import jaxbandits as jb

MEANS = np.linspace(0.05, 0.95, 10)
PEERS = {
    "ts bernoulli": BernoulliThompsonSamplingPolicy(n_arms=10),
    "kl-ucb bernoulli": KLUCBPolicy(n_arms=10, c=1e-9),
}
PEER_RUNS = 8


def peer_speed(name: str, seed: int) -> float:
    experiment = pymab.Experiment(
        environment=pymab.BanditEnvironment(MEANS, BernoulliReward()),
        policies={"peer": PEERS[name]},
        config=pymab.ExperimentConfig(BERNOULLI.horizon, PEER_RUNS, seed, backend="rust"),
    )
    began = time.process_time()
    experiment.run()
    return BERNOULLI.horizon * PEER_RUNS / (time.process_time() - began)


def main() -> None:
    timing.pin_to_cores(1)
    print(f"{timing.describe_machine()}, pymab {pymab.__version__}")
    for case in CASES:
        if case.name in PEERS:
            case = replace(case, problem=replace(BERNOULLI, arms=jb.arms.Bernoulli(MEANS)))
            timing.compile_seconds(case)
            timers = [partial(timing.speed, case), partial(peer_speed, case.name)]
            ours, theirs = timing.alternating_medians(timers, 5)
            print(
                f"{case.name}: {ours / 1e6:.3g} against {theirs / 1e6:.3g} million pulls a second"
            )


if __name__ == "__main__":
    main()
