"""Samplers that pick consecutive rewards of the leader, without looking at them."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.errors import InputError
from jaxbandits.numerics.fusion import fence
from jaxbandits.numerics.stream import Stream
from jaxbandits.policies.sda import Duels, Sampler


class BlockSampler(Sampler):
    """Picks n consecutive rewards out of the leader's N."""

    def start(self, duels: Duels, rng: Stream) -> Array:
        """`[K]`: how many of the leader's rewards come before each block, from 0 to N - n."""
        raise NotImplementedError(f"{type(self).__name__} must define start(duels, rng).")

    def judge(self, memory: Any, duels: Duels, rng: Stream) -> tuple[Array, Any]:
        start = self.start(duels, rng)
        if not jnp.issubdtype(jnp.result_type(start), jnp.integer):
            raise InputError(f"{type(self).__name__}.start must return integers.")
        return duels.wins_against_block(start), memory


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

    def judge(self, memory: Any, duels: Duels, rng: Stream) -> tuple[Array, Any]:
        # The block ends with the leader's total, which saves half of the reads.
        history = duels.history
        before = history.first(duels.leader, fence(self.start(duels, rng)))
        return history.totals >= duels.leader_total - before, memory


class LowDiscrepancyBlock(BlockSampler):
    """The block after the offset ⌊u_r (N - n)⌋, where u is the van der Corput sequence."""

    run_axis = True

    def start(self, duels: Duels, rng: Stream) -> Array:
        spare = duels.leader_size - duels.sizes
        fraction = jnp.broadcast_to(_reversed_bits(duels.round.astype(jnp.uint32)), spare.shape)
        return jax.lax.mulhi(fraction, spare.astype(jnp.uint32)).astype(jnp.int32)


def _reversed_bits(word: Array) -> Array:
    """Swap ever smaller halves: u_r is r mirrored about the binary point."""
    for width in (16, 8, 4, 2, 1):
        lower_halves = jnp.uint32((2**32 - 1) // (2**width + 1))
        word = ((word & lower_halves) << width) | ((word >> width) & lower_halves)
    return word
