"""The sampler that picks any rewards of the leader, not only consecutive ones."""

import jax.numpy as jnp
from jax import Array

from jaxbandits.numerics.decks import Decks
from jaxbandits.numerics.stream import Stream
from jaxbandits.policies.sda import Duels, Sampler
from jaxbandits.protocols import Setting


class WithoutReplacement(Sampler):
    """A uniform subset of n rewards, drawn afresh for each duel."""

    run_axis = True

    def init(self, setting: Setting) -> Decks:
        return Decks.empty(setting.shape, setting.horizon, setting.accounting)

    def observe(self, memory: Decks, arm: Array, reward: Array) -> Decks:
        return memory.add(arm, reward)

    def judge(self, memory: Decks, duels: Duels, rng: Stream) -> tuple[Array, Decks]:
        sums, memory = memory.subset_sums(duels.leader, jnp.where(duels.held, duels.sizes, 0), rng)
        return duels.history.totals >= sums, memory
