"""Policies that pull the arm with the largest score."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.errors import InputError
from jaxbandits.numerics.choice import random_argmax
from jaxbandits.numerics.stream import OVER_RUNS, Stream
from jaxbandits.numerics.tally import Tally
from jaxbandits.protocols import Policy, Setting


class IndexPolicy(Policy):
    """Pulls each arm once, then the arm with the largest `index`. Ties are drawn fairly.

    The state is a `Tally`, unless `init` returns something else with `counts` and `add`.
    """

    _maps_index: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        declared = "run_axis" in vars(cls)
        super().__init_subclass__()
        # If all that is new is an index for one run, only that needs `vmap`, which is faster.
        methods = ("init", "select", "update", "describe", "log_probabilities")
        only_index = all(getattr(cls, name) is getattr(IndexPolicy, name) for name in methods)
        cls._maps_index = only_index and not (declared or cls.run_axis)
        cls.run_axis |= cls._maps_index

    def index(self, state: Any, t: Array, rng: Stream) -> Array:
        """The `[K]` scores after `t` pulls. Those of arms with no reward are ignored."""
        raise NotImplementedError(f"{type(self).__name__} must define index(state, t, rng).")

    def initial_pulls(self) -> int:
        return 1

    def init(self, setting: Setting) -> Any:
        return Tally.empty(setting.shape)

    def select(self, state: Any, t: Array, rng: Stream) -> Array:
        index_rng, tie_rng = rng.split()
        untried = state.counts == 0
        index = self.index
        if self._maps_index and rng.batch:
            index = jax.vmap(self.index, (-1, None, OVER_RUNS), -1)
        scores = index(state, t, index_rng)
        if jnp.shape(scores) != untried.shape:
            raise InputError(f"{type(self).__name__}.index must return one score for each arm.")
        # An index may be infinite too, and must not tie with an untried arm.
        scores = jnp.minimum(scores, jnp.finfo(jnp.result_type(float)).max)
        return random_argmax(jnp.where(untried, jnp.inf, scores), tie_rng)

    def update(self, state: Any, arm: Array, reward: Array, rng: Stream) -> Any:
        return state.add(arm, reward)
