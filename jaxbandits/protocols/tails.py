"""The CVaR of any law, from its cdf and its expected shortfall."""

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxbandits.numerics.namespace import numpy_for

if TYPE_CHECKING:
    from jaxbandits.protocols.arms import Arms

FARTHEST = 1e18


def cvar_by_search(arms: "Arms", alpha: Any) -> Any:
    """q - E(q - X)⁺ / α at the α-quantile q (Rockafellar and Uryasev 2000).

    The quantile maximises this expression, so first derivatives may hold it fixed.
    """
    xp = numpy_for(arms, alpha)
    mean = xp.asarray(arms.mean(), float)
    frozen, level = (arms, alpha) if xp is np else jax.lax.stop_gradient((arms, alpha))
    below, quantile = _around_quantile(frozen, level, mean.shape, xp)
    # An atom at the quantile may move with the parameters, and only part of it is in the tail.
    before, through = frozen.cdf(below), frozen.cdf(quantile)
    part = xp.clip((level - before) / xp.where(through > before, through - before, 1), 0, 1)
    without, within = (x - arms.shortfall(x) / alpha for x in (below, quantile))
    if xp is not np:
        without += jax.lax.stop_gradient(within - without)
        within = without + part * (within - without)
    return xp.where(alpha == 1, mean + (mean - quantile) * (1 / alpha - 1), within)


def _around_quantile(arms: "Arms", level: Any, shape: tuple[int, ...], xp: Any) -> tuple[Any, Any]:
    """The two neighbouring floats between which each cdf reaches `level`.

    Bisecting their bit patterns lands exactly on atoms, at any scale.
    """
    far = xp.full(shape, FARTHEST, float)
    floats = np.finfo(far.dtype)
    # Rounding can keep a mixture's cdf just below 1.
    level = xp.minimum(level, arms.cdf(far))

    def as_float(rank: Any) -> Any:
        size = xp.abs(rank).view(far.dtype)
        # XLA takes subnormal numbers for 0 in some operations, but not in all.
        return xp.where(size < floats.tiny, 0, xp.where(rank < 0, -size, size))

    def halve(_: Any, bracket: tuple[Any, Any]) -> tuple[Any, Any]:
        low, high = bracket
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        reached = arms.cdf(as_float(middle)) >= level
        return xp.where(reached, low, middle), xp.where(reached, middle, high)

    last = far.view(f"int{floats.bits}")
    bracket = (-last, last)
    if xp is np:
        for step in range(floats.bits):
            bracket = halve(step, bracket)
    else:
        bracket = jax.lax.fori_loop(0, floats.bits, halve, bracket)
    return as_float(bracket[0]), as_float(bracket[1])
