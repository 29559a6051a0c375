"""Each arm's rewards in rising order, with the sums below a few ranks kept up to date."""

import math
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.module import Module
from jaxbandits.numerics.axes import (
    leading_index,
    one_hot,
    pick,
    put,
    put_windows,
    run_index,
    take,
    take_windows,
    where,
)
from jaxbandits.numerics.exact_sums import Accounting, Sum
from jaxbandits.numerics.fusion import materialize
from jaxbandits.numerics.worklist import for_each_run

SHIFTED_AT_ONCE = 256


class Cuts(Module):
    """The ranks at which a sorted list is cut, as a function of its length."""

    def ranks(self, count: Array) -> Array:
        """`[M, ...]` floats up to `count`, each of which grows by at most 1 when `count` does."""
        raise NotImplementedError


class SortedRewards(Module):
    """Each arm's rewards and then its upper bound, one arm after another, in 2T slots a run.

    A cut at rank m knows the sum of the m lowest rewards and the value that comes next. Adding a
    reward costs a block move, and O(M) for the cuts.
    """

    counts: Array  # [K, ...]
    starts: Array  # [K, ...]: where each arm begins in the pool
    pool: Array  # flat
    ranks: Array  # [M, K, ...]
    sums: Sum  # [M, K, ...]
    values: Array  # [M, K, ...]
    cuts: Cuts
    accounting: Accounting

    @classmethod
    def empty(cls, bounds: Array, horizon: int, cuts: Cuts, accounting: Accounting) -> Self:
        """Room for `horizon` rewards a run, none above its arm's entry in `bounds`."""
        num_arms, batch = len(bounds), bounds.shape[1:]
        margin = horizon + 2 * SHIFTED_AT_ONCE + 1  # The lists may grow at either end.
        slots = num_arms + 2 * margin
        starts = run_index(batch) * slots + margin + leading_index(num_arms, len(batch))
        pool = put(jnp.zeros(math.prod(batch) * slots, float), starts, bounds)
        counts = jnp.zeros(bounds.shape, jnp.int32)
        shape = cuts.ranks(counts).shape
        ranks, values = jnp.zeros(shape, jnp.int32), jnp.broadcast_to(bounds, shape)
        return cls(counts, starts, pool, ranks, accounting.zeros(shape), values, cuts, accounting)

    def add(self, arm: Array, reward: Array) -> Self:
        """The lists after `arm` has paid `reward`."""
        start, count = pick((self.starts, self.counts), arm)
        used = self.starts[0], self.starts[-1] + self.counts[-1] + 1
        pool, direction = _insert(self.pool, reward, (start, start + count), used)
        starts = self.starts + (leading_index(len(self.counts), arm.ndim) > arm) - (direction < 0)
        start = start - (direction < 0)

        pulled = one_hot(arm, len(self.counts))
        rank = jnp.where(pulled, self.ranks, 0).sum(axis=1, dtype=jnp.int32, keepdims=True)
        moves = materialize(rank < self.cuts.ranks(count[None] + 1).astype(jnp.int32))
        passed, following = materialize(
            (take(pool, start + rank), take(pool, start + rank + moves))
        )
        # The m + 1 lowest are the former m lowest, and the lesser of the reward and `passed`.
        gained, lost = (
            self.accounting.sum_of(self.accounting.term(value))
            for value in (jnp.minimum(reward, passed), jnp.where(moves, 0, passed))
        )
        ranks, sums, values = where(
            pulled,
            (rank + moves, self.sums + materialize(gained - lost), following),
            (self.ranks, self.sums, self.values),
        )
        counts = self.counts + pulled
        return self.replace(
            counts=counts, starts=starts, pool=pool, ranks=ranks, sums=sums, values=values
        )

    def between_cuts(self) -> tuple[Array, Array]:
        """The number and the sum of the rewards from each cut to the next: `[M - 1, K, ...]`."""
        below = jax.tree.map(lambda part: part[:-1], self.sums)
        above = jax.tree.map(lambda part: part[1:], self.sums)
        return self.ranks[1:] - self.ranks[:-1], self.accounting.amount(above - below)


def _insert(
    pool: Array, value: Array, among: tuple[Array, Array], used: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Put each run's `value` in order `among` its arm's slots, moving the shorter side outwards.

    Returns the pool, and -1 for the runs whose `used` slots grew downwards, else 1.
    """
    given = [part.reshape(-1) for part in (value, *among, *used)]

    def insert(run: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        pool, directions = carry
        value, first, last, begin, end = (take(part, run) for part in given)

        def halve(span: tuple[Array, Array]) -> tuple[Array, Array]:
            low, high = span
            middle = low + ((high - low) >> 1)
            beyond = (take(pool, middle) <= value) & (low < high)
            return jnp.where(beyond, middle + 1, low), jnp.where(beyond, high, middle)

        place, _ = jax.lax.while_loop(lambda span: (span[0] < span[1]).any(), halve, (first, last))
        down = place - begin < end - place
        direction = jnp.where(down, -1, 1).astype(jnp.int32)
        blocks = (jnp.minimum(place - begin, end - place) + SHIFTED_AT_ONCE - 1) // SHIFTED_AT_ONCE

        def shift(done: Array, pool: Array) -> Array:
            # Outermost block first. A run with fewer blocks than others shifts unused slots.
            block = jnp.minimum(blocks.max() - 1 - done, blocks)
            source = place + (direction * block - down) * SHIFTED_AT_ONCE
            values = materialize(take_windows(pool, source, SHIFTED_AT_ONCE))
            return put_windows(pool, source + direction, values)

        shifted = jax.lax.fori_loop(jnp.int32(0), blocks.max(), shift, pool)
        return put(shifted, place - down, value), put(directions, run, direction)

    pool, directions = for_each_run(insert, (pool, jnp.zeros(value.size, jnp.int32)), value.size)
    return pool, directions.reshape(value.shape)
