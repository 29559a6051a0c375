"""SSMC's sampler, which searches the leader's history."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.module import Module
from jaxbandits.numerics.axes import leading_index, put, take
from jaxbandits.numerics.fusion import materialize
from jaxbandits.numerics.stream import Stream
from jaxbandits.numerics.worklist import next_tasks
from jaxbandits.policies.sda import Duels, Sampler
from jaxbandits.protocols import Setting

BLOCKS_PER_SCAN = 2048


class Search(Module):
    """How far each challenger has got in its search for a block of the leader's that it beats."""

    leader: Array
    sizes: Array  # [K]: the challengers' counts, for which `cleared` holds
    cleared: Array  # [K]: every block that starts before this beats the challenger
    witness: Array  # [K]: the start of the block that the challenger last beat


class WorstBlock(Sampler):
    """The n consecutive rewards of the leader with the least mean.

    A challenger beats that block exactly when it beats some block, so the least is never needed.
    A loser need only try the one new block of each round. A winner first tries again where it
    won. Only the few duels that remain open are searched, one after another.
    """

    run_axis = True

    def init(self, setting: Setting) -> Search:
        zeros = jnp.zeros(setting.shape, jnp.int32)
        return Search(jnp.zeros(setting.batch, jnp.int32), zeros, zeros, zeros)

    def judge(self, memory: Search, duels: Duels, rng: Stream) -> tuple[Array, Search]:
        newest = duels.leader_size - duels.sizes
        unchanged = (memory.leader == duels.leader) & (memory.sizes == duels.sizes)
        cleared = jnp.where(unchanged, memory.cleared, 0)
        tried = jnp.where(cleared >= newest, newest, jnp.minimum(memory.witness, newest))
        wins = materialize(duels.wins_against_block(tried))
        cleared += ~wins & (tried == cleared)
        # A search ends past the newest block, or else at the block that is beaten.
        remaining = jnp.where(duels.held & ~wins, newest + 1 - cleared, 0)
        searched = remaining > 0
        cleared = _search(duels, cleared, remaining)
        wins |= searched & (cleared <= newest)
        witness = jnp.where(wins, jnp.where(searched, cleared, tried), memory.witness)
        return wins, Search(duels.leader, duels.sizes, cleared, witness)


def _search(duels: Duels, cleared: Array, remaining: Array) -> Array:
    """Advance `cleared` over up to `remaining` blocks, stopping at the first that is beaten."""
    runs = math.prod(cleared.shape[1:])
    offsets = leading_index(BLOCKS_PER_SCAN, 0)

    def scan(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        cleared, remaining = carry
        duel = next_tasks(remaining.reshape(-1, runs) > 0)
        run = duel % runs
        size, total = jax.tree.map(
            lambda per_arm: take(per_arm.reshape(-1), duel)[:, None],
            (duels.sizes, duels.history.totals),
        )
        start, left = take(cleared, duel), take(remaining, duel)
        leader = take(duels.leader.reshape(-1), run)
        blocks = duels.history.consecutive_blocks(run, leader, start, size[:, 0], BLOCKS_PER_SCAN)
        survived = materialize(jnp.where(total >= blocks, offsets, BLOCKS_PER_SCAN)).min(axis=1)
        passed = jnp.minimum(survived, left)
        left = jnp.where(survived < BLOCKS_PER_SCAN, 0, left - passed)
        return put(cleared, duel, start + passed), put(remaining, duel, left)

    flat = (cleared.reshape(-1), remaining.reshape(-1))
    found, _ = jax.lax.while_loop(lambda carry: carry[1].max() > 0, scan, flat)
    return found.reshape(cleared.shape)
