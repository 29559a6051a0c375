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
    """Each arm's rewards and then its upper bound, one arm after another, in T + K slots a run.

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
        slots = horizon + num_arms + 2 * SHIFTED_AT_ONCE + 1
        starts = run_index(batch) * slots + leading_index(num_arms, len(batch))
        pool = put(jnp.zeros(math.prod(batch) * slots, float), starts, bounds)
        counts = jnp.zeros(bounds.shape, jnp.int32)
        shape = cuts.ranks(counts).shape
        ranks, values = jnp.zeros(shape, jnp.int32), jnp.broadcast_to(bounds, shape)
        return cls(counts, starts, pool, ranks, accounting.zeros(shape), values, cuts, accounting)

    def add(self, arm: Array, reward: Array) -> Self:
        """The lists after `arm` has paid `reward`."""
        start, count = pick((self.starts, self.counts), arm)
        end = self.starts[-1] + self.counts[-1] + 1
        pool = _insert(self.pool, reward, start, start + count, end)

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
        starts = self.starts + (leading_index(len(self.counts), arm.ndim) > arm)
        counts = self.counts + pulled
        return self.replace(
            counts=counts, starts=starts, pool=pool, ranks=ranks, sums=sums, values=values
        )

    def between_cuts(self) -> tuple[Array, Array]:
        """The number and the sum of the rewards from each cut to the next: `[M - 1, K, ...]`."""
        below = jax.tree.map(lambda part: part[:-1], self.sums)
        above = jax.tree.map(lambda part: part[1:], self.sums)
        return self.ranks[1:] - self.ranks[:-1], self.accounting.amount(above - below)


def _insert(pool: Array, value: Array, first: Array, last: Array, end: Array) -> Array:
    """Put each run's `value` in order from `first` to `last`, shifting the rest up to `end`."""
    given = [part.reshape(-1) for part in (value, first, last, end)]

    def insert(run: Array, pool: Array) -> Array:
        value, first, last, end = (take(part, run) for part in given)

        def halve(span: tuple[Array, Array]) -> tuple[Array, Array]:
            low, high = span
            middle = low + ((high - low) >> 1)
            beyond = (take(pool, middle) <= value) & (low < high)
            return jnp.where(beyond, middle + 1, low), jnp.where(beyond, high, middle)

        place, _ = jax.lax.while_loop(lambda span: (span[0] < span[1]).any(), halve, (first, last))
        blocks = (end - place + SHIFTED_AT_ONCE - 1) // SHIFTED_AT_ONCE

        def shift(done: Array, pool: Array) -> Array:
            # Highest block first. A run with fewer blocks than others shifts unused slots.
            begin = place + jnp.minimum(blocks.max() - 1 - done, blocks) * SHIFTED_AT_ONCE
            block = materialize(take_windows(pool, begin, SHIFTED_AT_ONCE))
            return put_windows(pool, begin + 1, block)

        return put(jax.lax.fori_loop(jnp.int32(0), blocks.max(), shift, pool), place, value)

    return for_each_run(insert, pool, value.size)
