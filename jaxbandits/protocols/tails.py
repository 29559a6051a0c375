"""The CVaR of any law, from its cdf and its expected shortfall."""

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxbandits.numerics.bisection import around_level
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
    far = xp.full(mean.shape, FARTHEST, float)
    # Rounding can keep a mixture's cdf just below 1.
    below, quantile = around_level(frozen.cdf, xp.minimum(level, frozen.cdf(far)), far)
    # An atom at the quantile may move with the parameters, and only part of it is in the tail.
    before, through = frozen.cdf(below), frozen.cdf(quantile)
    part = xp.clip((level - before) / xp.where(through > before, through - before, 1), 0, 1)
    without, within = (x - arms.shortfall(x) / alpha for x in (below, quantile))
    if xp is not np:
        without += jax.lax.stop_gradient(within - without)
        within = without + part * (within - without)
    return xp.where(alpha == 1, mean + (mean - quantile) * (1 / alpha - 1), within)
