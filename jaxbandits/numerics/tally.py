"""Counts and sums of each arm's rewards."""

from typing import Any, Self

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

    Given a `unit` of which all rewards are multiples, it counts in that unit. Equal means then
    tie exactly, in float32 as long as the sums stay below 2²⁴ units.
    """

    counts: Array
    wide_sums: Wide  # of terms
    origin: Array | None  # in units; NaN until the first reward; None if not centred
    unit: Array | None = None

    @classmethod
    def empty(cls, shape: tuple[int, ...], centred: bool = False, unit: Any = None) -> Self:
        """The tally of no rewards. `shape` is `(K,)` or `(K, runs)`."""
        origin = jnp.full(shape[1:], jnp.nan, float) if centred else None
        unit = None if unit is None else jnp.full(shape[1:], unit, float)
        return cls(jnp.zeros(shape, jnp.int32), Wide.of(jnp.zeros(shape, float)), origin, unit)

    def add(self, arm: Array, reward: Array) -> Self:
        """The tally after `arm` has paid `reward`."""
        tally = self
        if self.origin is not None:
            first = jnp.isnan(self.origin)
            tally = self.replace(origin=jnp.where(first, self._in_units(reward), self.origin))
        pulled = one_hot(arm, len(self.counts))
        wide_sums = self.wide_sums + Wide.of(jnp.where(pulled, tally.term(reward), 0))
        return tally.replace(counts=self.counts + pulled, wide_sums=wide_sums)

    def term(self, reward: Array) -> Array:
        """What `reward` adds to a sum: its distance from the origin, in units."""
        units = self._in_units(reward)
        return units if self.origin is None else units - self.origin

    def scaled(self, terms: Array) -> Array:
        """A sum or mean of terms on the scale of the rewards, still measured from the origin."""
        return terms if self.unit is None else terms * self.unit

    @property
    def sums(self) -> Array:
        """S_k."""
        return self.scaled(self.wide_sums.high)

    @property
    def sizes(self) -> Array:
        """N_k as floats, and 1 for an arm with no reward, so that it is safe to divide by."""
        return jnp.maximum(self.counts, 1).astype(float)

    @property
    def means(self) -> Array:
        """S_k / N_k, and 0 for an arm with no reward."""
        return self.scaled(self.wide_sums.high / self.sizes)

    def _in_units(self, reward: Array) -> Array:
        return reward if self.unit is None else jnp.round(reward / self.unit)
