"""Every reward of a run, kept as running sums so that any block's sum costs two reads."""

from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.module import Module
from jaxbandits.numerics.axes import one_hot, pick, where
from jaxbandits.numerics.exact_sums import Accounting, Sum
from jaxbandits.numerics.pages import PAGE, PAGE_BITS, Pages


class RunningSums(Module):
    """For each arm, the sum of its first i rewards, for every i up to its count."""

    counts: Array  # [K, ...]
    totals: Sum  # [K, ...]
    pages: Pages
    accounting: Accounting

    @classmethod
    def empty(cls, shape: tuple[int, ...], horizon: int, accounting: Accounting) -> Self:
        """Room for `horizon` rewards a run. `shape` is `(K,)` or `(K, runs)`."""
        pages = Pages.empty(shape, horizon, accounting.dtype, accounting.parts)
        return cls(jnp.zeros(shape, jnp.int32), accounting.zeros(shape), pages, accounting)

    def add(self, arm: Array, reward: Array) -> Self:
        """The history after `arm` has paid `reward`."""
        total = pick(self.totals, arm) + self.accounting.sum_of(self.accounting.term(reward))
        pulled = one_hot(arm, len(self.counts))
        counts = self.counts + pulled
        pages = self.pages.write(arm, pick(counts, arm), jax.tree.leaves(total))
        return self.replace(counts=counts, totals=where(pulled, total, self.totals), pages=pages)

    def first(self, arm: Array, size: Array) -> Sum:
        """The sum of the first `size` rewards of `arm`."""
        return self.accounting.assemble(self.pages.read(arm, size))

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
            return self.accounting.assemble([shift(part, index & (PAGE - 1)) for part in parts])

        return running(start + size) - running(start)
