"""Control over where XLA ends one kernel and starts the next."""

from typing import TypeVar

import jax
from jax.experimental.xla_metadata import set_xla_metadata

Tree = TypeVar("Tree")


def materialize(values: Tree) -> Tree:
    """Return `values` unchanged, computed once and stored.

    On a CPU, XLA copies a cheap-looking producer (such as the random generator) into each of its
    consumers, and does not vectorise one that feeds a reduction. Either costs a factor of five or
    more. `lax.optimization_barrier` is dropped before fusion in jax 0.10, but a call that may not
    be inlined is not. Accelerators gain from fusion, so there this does nothing.
    """
    return jax.lax.platform_dependent(values, cpu=_opaque_identity, default=_identity)


def _identity(values: Tree) -> Tree:
    return values


def _opaque_identity(values: Tree) -> Tree:
    with set_xla_metadata(inlineable="false"):
        return jax.jit(_identity)(values)
