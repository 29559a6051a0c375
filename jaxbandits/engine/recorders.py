"""What the loop writes down about the runs."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandits.module import Module
from jaxbandits.numerics.axes import one_hot
from jaxbandits.protocols import Policy, Setting


class Pull(Module):
    """One step of all runs: after `t` earlier pulls, `policy` in `state` chose `arm`."""

    t: Array
    policy: Policy
    state: Any
    arm: Array  # [runs]
    reward: Array  # [runs]


class Recorder(Module):
    """Folds the pulls into a record, of which the loop keeps a copy at each checkpoint."""

    def init(self, setting: Setting, policy: Policy, state: Any) -> Any:
        """The record of no pulls. Its leaves have the run axis last."""
        raise NotImplementedError

    def update(self, record: Any, pull: Pull) -> Any:
        """The record after one more pull."""
        raise NotImplementedError


class PullCounts(Recorder):
    """N_k, `[K, runs]`. Integers are exact, so the host can turn them into float64 regret.

    A pull of no arm, or one that pays NaN or infinity, is not counted, and the host misses it.
    """

    def init(self, setting: Setting, policy: Policy, state: Any) -> Array:
        return jnp.zeros(setting.shape, jnp.int32)

    def update(self, record: Array, pull: Pull) -> Array:
        return record + (one_hot(pull.arm, len(record)) & jnp.isfinite(pull.reward))


class LastPull(Recorder):
    """The latest arm and reward, and the policy's description of the state that it chose from."""

    def init(self, setting: Setting, policy: Policy, state: Any) -> Any:
        arm, reward = jnp.zeros(setting.batch, jnp.int32), jnp.zeros(setting.batch, float)
        return arm, reward, policy.describe(state)

    def update(self, record: Any, pull: Pull) -> Any:
        return pull.arm, pull.reward, pull.policy.describe(pull.state)


class Together(Recorder):
    """Several recorders. The record is the list of theirs."""

    recorders: list[Recorder]

    def init(self, setting: Setting, policy: Policy, state: Any) -> list[Any]:
        return [recorder.init(setting, policy, state) for recorder in self.recorders]

    def update(self, record: list[Any], pull: Pull) -> list[Any]:
        pairs = zip(self.recorders, record, strict=True)
        return [recorder.update(own, pull) for recorder, own in pairs]
