"""What the loop writes down about the runs."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandits.module import Module
from jaxbandits.numerics.axes import one_hot
from jaxbandits.protocols import Setting


class Pull(Module):
    """One step of all runs: after `t` earlier pulls, a policy in `state` chose `arm`."""

    t: Array
    state: Any
    arm: Array  # [runs]
    reward: Array  # [runs]


class Recorder(Module):
    """Folds the pulls into a record, of which the loop keeps a copy at each checkpoint."""

    def init(self, setting: Setting) -> Any:
        """The record of no pulls."""
        raise NotImplementedError

    def update(self, record: Any, pull: Pull) -> Any:
        """The record after one more pull."""
        raise NotImplementedError


class PullCounts(Recorder):
    """N_k, `[K, runs]`. Integers are exact, so the host can turn them into float64 regret."""

    def init(self, setting: Setting) -> Array:
        return jnp.zeros(setting.shape, jnp.int32)

    def update(self, record: Array, pull: Pull) -> Array:
        return record + one_hot(pull.arm, len(record))
