"""Order statistics of short lists."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandits.numerics.axes import leading_index
from jaxbandits.numerics.fusion import materialize


def nth_smallest(values: Array, size: Any, rank: Any) -> Array:
    """The `rank`-th smallest, from 1, of the first `size` of the `[n, ...]` values.

    It makes n² comparisons, which vectorise, as XLA's sort does not.
    """
    used = leading_index(len(values), values.ndim - 1) < size
    values = materialize(jnp.where(used, values, jnp.inf))
    at_most = (values[:, None] <= values).sum(axis=0, dtype=jnp.int32)
    return jnp.where(at_most >= rank, values, jnp.inf).min(axis=0)


def quantile_rank(level: Any, size: Any) -> Array:
    """⌈level × size⌉, where a product within rounding of a whole number counts as that number."""
    product = jnp.asarray(level * size, float)
    return jnp.ceil(product * (1 - 2 * jnp.finfo(product.dtype).eps)).astype(jnp.int32).clip(min=1)
