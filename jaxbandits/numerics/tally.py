"""Counts and sums of each arm's rewards."""

from typing import Self

import jax.numpy as jnp
from jax import Array

from jaxbandits.module import Module
from jaxbandits.numerics.axes import one_hot
from jaxbandits.numerics.wide import Wide


class Tally(Module):
    """Each arm's count and sum, `[K, ...]`, in memory that does not grow with time.

    A `centred` tally measures rewards from the run's first one. Its means keep their small
    differences however far from 0 the rewards lie, which suits a policy that a shift of all
    rewards leaves unchanged.
    """

    counts: Array
    wide_sums: Wide
    origin: Array | None  # NaN until the first reward; None if not centred

    @classmethod
    def empty(cls, shape: tuple[int, ...], centred: bool = False) -> Self:
        """The tally of no rewards. `shape` is `(K,)` or `(K, runs)`."""
        origin = jnp.full(shape[1:], jnp.nan, float) if centred else None
        return cls(jnp.zeros(shape, jnp.int32), Wide.of(jnp.zeros(shape, float)), origin)

    def add(self, arm: Array, reward: Array) -> Self:
        """The tally after `arm` has paid `reward`."""
        origin = self.origin
        if origin is not None:
            origin = jnp.where(jnp.isnan(origin), reward, origin)
            reward = reward - origin
        pulled = one_hot(arm, len(self.counts))
        wide_sums = self.wide_sums + Wide.of(jnp.where(pulled, reward, 0))
        return self.replace(counts=self.counts + pulled, wide_sums=wide_sums, origin=origin)

    @property
    def sums(self) -> Array:
        """S_k."""
        return self.wide_sums.high

    @property
    def sizes(self) -> Array:
        """N_k as floats, and 1 for an arm with no reward, so that it is safe to divide by."""
        return jnp.maximum(self.counts, 1).astype(float)

    @property
    def means(self) -> Array:
        """S_k / N_k, and 0 for an arm with no reward."""
        return self.sums / self.sizes
