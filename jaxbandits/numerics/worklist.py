"""Costly work that few runs need, done for those alone rather than in lockstep."""

import math
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.numerics.axes import leading_index
from jaxbandits.numerics.fusion import as_one_kernel

Tree = TypeVar("Tree")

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


def for_each_run(work: Callable[[Array, Tree], Tree], carry: Tree, runs: int) -> Tree:
    """Apply `work(run, carry)`, a loop of small steps whose number varies from run to run.

    On a CPU `run` is each index in turn, and the whole becomes one scalar machine loop, as in C.
    An accelerator has no use for that, and is given all indices at once: `work` must accept both.
    """

    def in_turn(carry: Tree) -> Tree:
        return jax.lax.fori_loop(jnp.int32(0), jnp.int32(runs), work, carry)

    def at_once(carry: Tree) -> Tree:
        return work(leading_index(runs, 0), carry)

    return jax.lax.platform_dependent(carry, cpu=as_one_kernel(in_turn), default=at_once)
