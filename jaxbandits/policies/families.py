"""The one-parameter families that parametric policies assume."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandits.checks import REAL, SCALE, UNIT, Interval, numbers
from jaxbandits.errors import InputError, suggestion
from jaxbandits.module import Module, static
from jaxbandits.numerics import kl
from jaxbandits.numerics.axes import along_arms
from jaxbandits.numerics.stream import Stream
from jaxbandits.numerics.tally import Tally
from jaxbandits.numerics.variates import gamma
from jaxbandits.protocols import Setting


class Family(Module):
    """Laws that are told apart by their means."""

    name: ClassVar[str]
    rewards: ClassVar[Interval]
    shift_invariant: ClassVar[bool] = False

    def check(self, setting: Setting, policy: str) -> None:
        """Refuse rewards that the family cannot describe."""
        setting.rewards.require_within(self.rewards, f"{policy} with family {self.name!r}")

    def kl(self, p: Array, q: Array) -> Array:
        """The divergence from the law with mean `p` to the one with mean `q`."""
        raise NotImplementedError

    def posterior_draw(self, tally: Tally, rng: Stream) -> Array:
        """One draw of each arm's mean from its posterior."""
        raise NotImplementedError

    def observation(self, reward: Array, rng: Stream) -> Array:
        """The reward as the posterior takes it."""
        return reward


class BernoulliFamily(Family):
    """Rewards in [0, 1], under a uniform prior."""

    name = "bernoulli"
    rewards = UNIT

    def kl(self, p: Array, q: Array) -> Array:
        return kl.bernoulli(p, q)

    def posterior_draw(self, tally: Tally, rng: Stream) -> Array:
        successes, failures = gamma(1 + jnp.stack([tally.sums, tally.counts - tally.sums]), rng)
        return successes / (successes + failures)

    def observation(self, reward: Array, rng: Stream) -> Array:
        return (rng.uniform() < reward).astype(float)


class GaussianFamily(Family):
    """Normal rewards of known `sd`, under a flat prior."""

    name = "gaussian"
    rewards = REAL
    shift_invariant = True
    sd: Any
    sd_given: bool = static()

    def check(self, setting: Setting, policy: str) -> None:
        if not (self.sd_given or setting.rewards.standard_noise):
            raise InputError(
                f"{policy} with family 'gaussian' needs sd, the standard deviation that it should "
                "assume, because these arms are not Gaussian with sd 1."
            )
        if np.shape(self.sd) not in [(), (setting.num_arms,)]:
            raise InputError(
                f"{policy} has {len(self.sd)} values of sd, but there are {setting.num_arms} arms."
            )

    def kl(self, p: Array, q: Array) -> Array:
        return kl.gaussian(p, q, along_arms(self.sd, p))

    def posterior_draw(self, tally: Tally, rng: Stream) -> Array:
        spread = along_arms(self.sd, tally.counts) / jnp.sqrt(tally.sizes)
        return tally.means + spread * rng.normal(tally.counts.shape)


FAMILIES: dict[str, type[Family]] = {"bernoulli": BernoulliFamily, "gaussian": GaussianFamily}


def family_named(name: str, sd: Any) -> Family:
    """The family that a policy's `family` and `sd` arguments describe."""
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(f"Unknown family {name!r}.{suggestion(name, FAMILIES)}")
    if name == "gaussian":
        given = sd is not None
        return GaussianFamily(numbers("sd", sd if given else 1.0, SCALE, max_ndim=1), given)
    if sd is not None:
        raise InputError(f"sd={sd!r} applies only to family 'gaussian', but family is {name!r}.")
    return FAMILIES[name]()
