"""Every reward of a run, kept as running sums so that any block's sum costs two reads."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.module import Module
from jaxbandits.numerics.axes import one_hot, pick, where
from jaxbandits.numerics.pages import PAGE, PAGE_BITS, Pages
from jaxbandits.numerics.wide import Wide

Sum = Any
"""An int32 array or a `Wide`. Both add, subtract and compare without rounding away a tie."""


class RunningSums(Module):
    """For each arm, the sum of its first i rewards, for every i up to its count.

    Rewards that are all multiples of a `unit` are counted in that unit, so that 0.1 + 0.2 ties
    with 0.3. Sums are therefore for comparing with one another, not with rewards.
    """

    counts: Array  # [K, ...]
    totals: Sum  # [K, ...]
    pages: Pages
    unit: Array | None

    @classmethod
    def empty(
        cls, shape: tuple[int, ...], horizon: int, unit: Array | None, fits_int32: bool
    ) -> Self:
        """Room for `horizon` rewards a run. `shape` is `(K,)` or `(K, runs)`."""
        counts = jnp.zeros(shape, jnp.int32)
        if fits_int32:
            return cls(counts, counts, Pages.empty(shape, horizon, jnp.int32), unit)
        totals = Wide.of(jnp.zeros(shape, float))
        return cls(counts, totals, Pages.empty(shape, horizon, float, width=2), unit)

    def add(self, arm: Array, reward: Array) -> Self:
        """The history after `arm` has paid `reward`."""
        amount = reward if self.unit is None else jnp.round(reward / self.unit)
        is_wide = isinstance(self.totals, Wide)
        total = pick(self.totals, arm) + (Wide.of(amount) if is_wide else amount.astype(jnp.int32))
        pulled = one_hot(arm, len(self.counts))
        counts = self.counts + pulled
        pages = self.pages.write(arm, pick(counts, arm), jax.tree.leaves(total))
        return self.replace(counts=counts, totals=where(pulled, total, self.totals), pages=pages)

    def first(self, arm: Array, size: Array) -> Sum:
        """The sum of the first `size` rewards of `arm`."""
        return self._as_sum(self.pages.read(arm, size))

    def block(self, arm: Array, start: Array, size: Array) -> Sum:
        """The sum of `size` consecutive rewards of `arm`, after its first `start`."""
        return self.first(arm, start + size) - self.first(arm, start)

    def consecutive_blocks(
        self, run: Array, arm: Array, start: Array, size: Array, count: int
    ) -> Sum:
        """`block` at `count` starts from `start` on, for the `[n]` runs `run`: `[n, count]`.

        It reads whole pages, which is several times faster. Blocks past the end are arbitrary.
        """

        def running(index: Array) -> Sum:
            parts = self.pages.read_pages(arm, index >> PAGE_BITS, count // PAGE + 1, run)
            shift = jax.vmap(lambda row, skip: jax.lax.dynamic_slice_in_dim(row, skip, count))
            return self._as_sum([shift(part, index & (PAGE - 1)) for part in parts])

        return running(start + size) - running(start)

    def _as_sum(self, parts: list[Array]) -> Sum:
        return jax.tree.unflatten(jax.tree.structure(self.totals), parts)
