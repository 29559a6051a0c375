"""Samplers that pick consecutive rewards of the leader, without looking at them."""

from typing import Any

from jax import Array

from jaxbandits.numerics.stream import Stream
from jaxbandits.policies.sda import Duels, Sampler


class BlockSampler(Sampler):
    """Picks n consecutive rewards out of the leader's N."""

    def start(self, duels: Duels, rng: Stream) -> Array:
        """`[K]`: how many of the leader's rewards come before each block, from 0 to N - n."""
        raise NotImplementedError(f"{type(self).__name__} must define start(duels, rng).")

    def judge(self, memory: Any, duels: Duels, rng: Stream) -> tuple[Array, Any]:
        return duels.wins_against_block(self.start(duels, rng)), memory


class RandomBlock(BlockSampler):
    """The block after an offset uniform on {0, ..., N - n - 1}, drawn afresh for each duel."""

    run_axis = True

    def start(self, duels: Duels, rng: Stream) -> Array:
        return rng.below(duels.leader_size - duels.sizes)


class LastBlock(BlockSampler):
    """The newest n rewards."""

    run_axis = True

    def start(self, duels: Duels, rng: Stream) -> Array:
        return duels.leader_size - duels.sizes
