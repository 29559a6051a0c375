"""Costly work that few runs need, done for those alone rather than in lockstep."""

import math

import jax.numpy as jnp
from jax import Array

from jaxbandits.numerics.axes import leading_index

RUNS_PER_GROUP = 256


def next_tasks(waiting: Array) -> Array:
    """Distinct flat indices into the `[tasks, runs]` mask: one for each group of runs.

    Each is a waiting task if its group has one. A CPU's chunk is a single group, which wastes
    nothing; an accelerator's is many, which keeps it busy.
    """
    tasks, runs = waiting.shape
    group = runs if runs <= RUNS_PER_GROUP else math.gcd(runs, RUNS_PER_GROUP)
    index = leading_index(tasks * runs, 0).reshape(tasks, -1, group)
    return jnp.where(waiting.reshape(index.shape), index, index[:1, :, :1]).max(axis=(0, 2))
