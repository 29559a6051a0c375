"""Each policy under test, beside its reference and the kind of rewards that it is tested on."""

from typing import Any, NamedTuple

import numpy as np

from jaxbandits import policies
from tests.policies.drive import BINARY, REAL
from tests.reference.duelling import Duelling, last_block, random_block, worst_block
from tests.reference.parametric import (
    IMED,
    BernoulliThompson,
    GaussianThompson,
    bernoulli_kl,
    gaussian_kl,
)
from tests.reference.phe import PHE


class Case(NamedTuple):
    policy: Any
    reference: Any
    rewards: Any

    def table(self, means, horizon, seed):
        """Random `[K, horizon]` rewards that float32 holds exactly, even with 10,000 added."""
        rng = np.random.default_rng(seed)
        means, shape = np.asarray(means)[:, None], (len(means), horizon)
        if self.rewards is BINARY:
            return (rng.random(shape) < means).astype(float)
        return np.round(rng.normal(means, 1, shape) * 1024) / 1024


CASES = {
    "rb-sda, binary": Case(policies.rb_sda(), Duelling(random_block), BINARY),
    "rb-sda, forced, real": Case(policies.rb_sda(True), Duelling(random_block, True), REAL),
    "lb-sda, real": Case(policies.lb_sda(), Duelling(last_block), REAL),
    "lb-sda, forced, binary": Case(policies.lb_sda(True), Duelling(last_block, True), BINARY),
    "ssmc, binary": Case(policies.ssmc(False), Duelling(worst_block), BINARY),
    "ssmc, forced, real": Case(policies.ssmc(), Duelling(worst_block, True), REAL),
    "thompson, binary": Case(policies.thompson("bernoulli"), BernoulliThompson(), BINARY),
    "thompson, real": Case(policies.thompson("gaussian", sd=2), GaussianThompson(2), REAL),
    "imed, binary": Case(policies.imed("bernoulli"), IMED(bernoulli_kl), BINARY),
    "imed, real": Case(policies.imed("gaussian", sd=1.5), IMED(gaussian_kl(1.5)), REAL),
    "phe, binary": Case(policies.phe(), PHE(1.1), BINARY),
}
