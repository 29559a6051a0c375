"""Policies that pull the arm with the largest score."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandits.numerics.choice import random_argmax
from jaxbandits.numerics.stream import Stream
from jaxbandits.numerics.tally import Tally
from jaxbandits.protocols import Policy, Setting


class IndexPolicy(Policy):
    """Pulls each arm once, then the arm with the largest `index`. Ties are drawn fairly.

    The state is a `Tally`, unless `init` returns something else with `counts` and `add`.
    """

    def index(self, state: Any, t: Array, rng: Stream) -> Array:
        """The `[K]` scores after `t` pulls. Those of arms with no reward are ignored."""
        raise NotImplementedError(f"{type(self).__name__} must define index(state, t, rng).")

    def initial_pulls(self) -> int:
        return 1

    def init(self, setting: Setting) -> Any:
        return Tally.empty(setting.shape, unit=setting.rewards.unit)

    def select(self, state: Any, t: Array, rng: Stream) -> Array:
        index_rng, tie_rng = rng.split()
        untried = state.counts == 0
        # An index may be infinite too, and must not tie with an untried arm.
        scores = jnp.minimum(self.index(state, t, index_rng), jnp.finfo(jnp.result_type(float)).max)
        return random_argmax(jnp.where(untried, jnp.inf, scores), tie_rng)

    def update(self, state: Any, arm: Array, reward: Array, rng: Stream) -> Any:
        return state.add(arm, reward)
