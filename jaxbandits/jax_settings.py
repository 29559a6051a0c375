"""Shields the package's own compiled code from the checks that a host program turns on."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def usual_settings() -> Iterator[None]:
    """JAX's defaults for promotion, transfers and non-finite numbers, in this thread alone.

    The code broadcasts, mixes counts with floats, copies results to the host, and uses infinity
    and NaN as marks, all on purpose. It is also a decorator.
    """
    with (
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.transfer_guard("allow"),
        jax.debug_nans(False),
        jax.debug_infs(False),
    ):
        yield
