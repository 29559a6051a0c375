"""The work that is timed, described once for jaxbandits and for the C baseline."""

from dataclasses import dataclass

import jaxbandits as jb
from jaxbandits import policies


@dataclass(frozen=True)
class Problem:
    name: str
    baseline_name: str
    arms: jb.protocols.Arms
    horizon: int = 20_000
    objective: jb.protocols.Objective | None = None


@dataclass(frozen=True)
class Case:
    """A policy on a problem. The numbers of runs make each timing last about half a second."""

    baseline_policy: str
    policy: jb.protocols.Policy
    problem: Problem
    runs: int
    baseline_runs: int

    @property
    def name(self) -> str:
        return f"{self.baseline_policy} {self.problem.name}"


def random_bernoulli(arms: int) -> jb.protocols.Arms:
    return jb.arms.Bernoulli(jb.arms.RandomUniform(0, 1, arms))


BERNOULLI = Problem("bernoulli", "bernoulli", random_bernoulli(10))
GAUSSIAN = Problem("gaussian", "gaussian", jb.arms.Gaussian(jb.arms.RandomNormal(0, 1, 10)))

PUBLISHED_COLUMNS = [
    Case("ts", policies.thompson("bernoulli"), BERNOULLI, 256, 64),
    Case("imed", policies.imed("bernoulli"), BERNOULLI, 768, 128),
    Case("phe", policies.phe(), BERNOULLI, 256, 256),
    Case("ssmc", policies.ssmc(forced_exploration=False), BERNOULLI, 256, 256),
    Case("rb-sda", policies.rb_sda(), BERNOULLI, 512, 512),
    Case("ts", policies.thompson("gaussian"), GAUSSIAN, 768, 128),
    Case("imed", policies.imed("gaussian"), GAUSSIAN, 1024, 256),
    Case("ssmc", policies.ssmc(forced_exploration=False), GAUSSIAN, 256, 256),
    Case("rb-sda", policies.rb_sda(), GAUSSIAN, 256, 256),
]

MAIZE = jb.data.load_dataset("maize", select=[57, 72, 87, 102])
MAIZE_BOUND = 10_000


def maize_cases(alpha: float) -> list[Case]:
    baseline_name = f"csv:maize.csv:{alpha}:{MAIZE_BOUND}:4"
    objective = jb.objectives.CVaR(alpha)
    problem = Problem(f"maize {alpha:.0%}", baseline_name, MAIZE.arms(), 10_000, objective)
    return [
        Case("u-ucb", policies.u_ucb(alpha, MAIZE_BOUND), problem, 128, 16),
        Case("cvar-ucb", policies.cvar_ucb(alpha, MAIZE_BOUND), problem, 128, 16),
        Case("b-cvts", policies.b_cvts(alpha, MAIZE_BOUND), problem, 64, 4),
    ]


CASES = [
    *PUBLISHED_COLUMNS,
    Case("lb-sda", policies.lb_sda(), BERNOULLI, 512, 512),
    Case("kl-ucb", policies.kl_ucb("bernoulli"), BERNOULLI, 256, 16),
    Case("sw-sda", policies.sw_sda(), GAUSSIAN, 64, 128),
    *(case for alpha in (0.05, 0.2, 0.8) for case in maize_cases(alpha)),
]
