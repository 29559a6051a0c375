"""Sampling without replacement from each arm's rewards."""

import math
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.module import Module
from jaxbandits.numerics.axes import leading_index, one_hot, pick, put, take, where
from jaxbandits.numerics.exact_sums import Accounting, Sum
from jaxbandits.numerics.fusion import materialize
from jaxbandits.numerics.pages import Pages
from jaxbandits.numerics.stream import Stream
from jaxbandits.numerics.worklist import for_each_run

PACKET_BITS = 5
PACKET = 1 << PACKET_BITS  # It divides a page, so a packet is contiguous.


class Decks(Module):
    """Each arm's rewards, in an order that does not matter and that drawing changes."""

    counts: Array  # [K, ...]
    totals: Sum  # [K, ...]
    pages: Pages
    accounting: Accounting

    @classmethod
    def empty(cls, shape: tuple[int, ...], horizon: int, accounting: Accounting) -> Self:
        """Room for `horizon` rewards a run. `shape` is `(K,)` or `(K, runs)`."""
        pages = Pages.empty(shape, horizon, accounting.dtype)
        return cls(jnp.zeros(shape, jnp.int32), accounting.zeros(shape), pages, accounting)

    def add(self, arm: Array, reward: Array) -> Self:
        """The decks after `arm` has paid `reward`."""
        term, pulled = self.accounting.term(reward), one_hot(arm, len(self.counts))
        total = pick(self.totals, arm) + self.accounting.sum_of(term)
        return self.replace(
            counts=self.counts + pulled,
            totals=where(pulled, total, self.totals),
            pages=self.pages.write(arm, pick(self.counts, arm), [term]),
        )

    def subset_sums(self, arms: Array, sizes: Array, rng: Stream) -> tuple[Sum, Self]:
        """The sums of independent uniform subsets: `sizes[i]` rewards of `arms[i]`, `[n, ...]`.

        A subset costs its size, or that of its complement if that is smaller.
        """
        arms = jnp.broadcast_to(arms, sizes.shape)
        counts, totals = pick((self.counts, self.totals), arms)
        dealt = jnp.minimum(sizes, counts - sizes)
        sums, pool = self._deal(arms, counts, dealt, rng)
        shuffled = self.replace(pages=self.pages.replace(pool=pool))
        return where(dealt == sizes, sums, totals - sums), shuffled

    def _deal(self, arms: Array, counts: Array, sizes: Array, rng: Stream) -> tuple[Sum, Array]:
        """The sums of `[n, ...]` hands, each the first cards of a Fisher-Yates shuffle."""
        runs = math.prod(sizes.shape[1:])
        hands = (arms.reshape(-1), counts.reshape(-1), sizes.reshape(-1))

        def deal_run(run: Array, carry: tuple[Sum, Array]) -> tuple[Sum, Array]:
            def deal_hand(hand: Array, carry: tuple[Sum, Array]) -> tuple[Sum, Array]:
                sums, pool = carry
                slot = hand * runs + run
                arm, count, size = (take(part, slot) for part in hands)
                hand_rng = rng.of_run(run).fork(hand)
                total, pool = self._shuffle(pool, run, arm, count, size, hand_rng)
                return jax.tree.map(lambda a, b: put(a, slot, b), sums, total), pool

            return jax.lax.fori_loop(jnp.int32(0), jnp.int32(len(sizes)), deal_hand, carry)

        start = (self.accounting.zeros((sizes.size,)), self.pages.pool)
        sums, pool = for_each_run(deal_run, start, runs)
        return jax.tree.map(lambda part: part.reshape(sizes.shape), sums), pool

    def _shuffle(
        self, pool: Array, run: Array, arm: Array, count: Array, size: Array, rng: Stream
    ) -> tuple[Sum, Array]:
        """Move `size` random cards to the top of a deck of `count`, and sum them.

        Only the swaps are sequential. Their positions are drawn a packet at a time, vectorised.
        """
        places = leading_index(PACKET, run.ndim)

        def deal_packet(packet: Array, carry: tuple[Sum, Array]) -> tuple[Sum, Array]:
            left = size - packet * PACKET
            first = jnp.where(left > 0, packet * PACKET, 0)
            top = first + places
            skip = rng.fork(packet).below(jnp.where(places < left, count - top, 0), top.shape)
            drawn = materialize(self.pages.address(arm, top + skip, run).astype(jnp.uint32))
            base = self.pages.address(arm, first, run).astype(jnp.uint32)

            def swap(place: Array, carry: tuple[Sum, Array]) -> tuple[Sum, Array]:
                total, pool = carry
                here, there = base + place, take(drawn, place)
                card, displaced = materialize((take(pool, there), take(pool, here)))
                # Runs that share a loop wait for the one with the largest hand.
                term = jnp.where(place.astype(jnp.int32) < left, card, 0) if run.ndim else card
                pool = put(put(pool, there, displaced), here, card)
                return self.accounting.accumulate(total, term), pool

            swaps = jnp.minimum(left.max(), PACKET).astype(jnp.uint32)
            return jax.lax.fori_loop(jnp.uint32(0), swaps, swap, carry)

        start = (self.accounting.zeros(run.shape), pool)
        packets = (size.max() + PACKET - 1) >> PACKET_BITS
        return jax.lax.fori_loop(jnp.int32(0), packets, deal_packet, start)
