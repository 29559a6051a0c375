"""Kullback-Leibler divergences between two laws of one family, given by their means.

They stay accurate for close means, where the textbook formulas cancel: a policy multiplies them
by counts in the millions.
"""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def bernoulli(p: ArrayLike, q: ArrayLike) -> Array:
    """p log(p/q) + (1-p) log((1-p)/(1-q)), with 0 log 0 = 0."""
    p, q = jnp.asarray(p, float), jnp.asarray(q, float)
    return deviance(p, q, p - q) + deviance(1 - p, 1 - q, q - p)


def gaussian(p: ArrayLike, q: ArrayLike, sd: ArrayLike = 1.0) -> Array:
    """(p - q)² / (2 sd²)."""
    return jnp.square((jnp.asarray(p, float) - q) / sd) / 2


def deviance(p: Array, q: Array, difference: Array) -> Array:
    """p log(p/q) - p + q, given `difference` = p - q; by a series near p = q (Loader 2000)."""
    empty, impossible = p == 0, q == 0
    # Stand-ins keep the gradients of the unused branches finite.
    safe_p, safe_q = jnp.where(empty, 1, p), jnp.where(impossible, 1, q)
    ratio = difference / (safe_p + safe_q)
    series = jnp.zeros_like(ratio)
    for n in range(6 if ratio.dtype == jnp.float32 else 13, 0, -1):
        series = (series + 1 / (2 * n + 1)) * (ratio * ratio)
    near = ratio * (difference + 2 * p * series)
    far = p * jnp.log(safe_p / safe_q) - difference
    inside = jnp.where(jnp.abs(ratio) < 0.25, near, far)
    return jnp.where(empty, q, jnp.where(impossible, jnp.inf, inside))
