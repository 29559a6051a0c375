"""The CVaR Kinf: the least divergence from a law to a bounded law with a given CVaR.

A law has a CVaR of at least c if E(y - X)⁺ ≤ α(y - c) at some level y. So Kinf^α is the least over
y in (c, B] of Φ((y - X)⁺ / (α(y - c))), and for a discrete law the best y is an atom or B. The
functions here do not check their arguments.
"""

import heapq
from typing import Any

import jax
import numpy as np

from jaxbandits.numerics.cvar import lower_tail_mean
from jaxbandits.numerics.kinf import log_terms, phi, phi_with_point
from jaxbandits.numerics.namespace import numpy_for

MAX_ATOMS_TRIED_AT_ONCE = 16


def kinf_cvar(values: Any, weights: Any, target: Any, bound: Any, alpha: Any) -> Any:
    """The cost of raising CVaR_α to `target`, with no mass above `bound`.

    Atoms lie along the last axis; the other arguments broadcast against the other axes.
    """
    xp = numpy_for(values, weights, target, bound, alpha)
    per_law = (xp.asarray(part, float)[..., None] for part in (target, bound, alpha))
    values, weights, *spread = xp.broadcast_arrays(values, weights, *per_law)
    target, bound, alpha = (part[..., :1] for part in spread)
    levels = xp.concatenate([xp.where(values > target, values, bound), bound], axis=-1)

    problem = (values, weights, levels, target, alpha)
    if xp is np:
        best = _best_levels(*problem)
    else:
        # The search branches on its data, and no derivative passes through an index.
        best = jax.pure_callback(
            _best_levels,
            jax.ShapeDtypeStruct(target.shape, np.int32),
            *jax.lax.stop_gradient(problem),
            vmap_method="broadcast_all",
        )
    level = xp.take_along_axis(levels, best, axis=-1)
    blocked = (target >= bound)[..., 0]
    unreachable = blocked & ((values < target) & (weights > 0)).any(axis=-1)
    deficit = target[..., 0] - lower_tail_mean(values, weights, alpha[..., 0])
    short = ~blocked & (deficit > 0)
    cost = phi(_excess(values, level, target, alpha) * short[..., None], weights)
    # The product with 0 carries the NaN of invalid input past the masks.
    return cost + 0 * (deficit + bound[..., 0]) + xp.where(unreachable, xp.inf, 0.0)


def _excess(values: Any, level: Any, target: Any, alpha: Any) -> Any:
    xp = numpy_for(values, level, target, alpha)
    allowed = alpha * xp.where(level <= target, 1, level - target)
    return ((level - values) * (values < level) - allowed) / allowed


def _best_levels(*problem: Any) -> Any:
    """`[..., 1]`: the place among each law's levels of the one that costs least."""
    values, weights, levels, target, alpha = (np.asarray(part, np.float64) for part in problem)
    if values.shape[-1] <= MAX_ATOMS_TRIED_AT_ONCE:
        each = np.moveaxis(levels, -1, 0)[..., None]
        costs = [phi(_excess(values, level, target, alpha), weights) for level in each]
        return np.argmin(costs, axis=0)[..., None].astype(np.int32)
    best = np.zeros(target.shape, np.int32)
    for law in np.ndindex(target.shape[:-1]):
        rising, places = np.unique(levels[law], return_index=True)
        best[law] = places[_search(values[law], weights[law], rising, target[law], alpha[law])]
    return best


def _search(values: Any, weights: Any, levels: Any, target: Any, alpha: Any) -> int:
    """The best of one law's rising `levels`, by branch and bound: there are local minima.

    Between two levels, give Z = 0 to the atoms above the lower one and fix λ. Both lower the cost,
    and make it concave in 1/(y - c), so that it is least at one of the two.
    """
    tried: dict[int, tuple[Any, Any]] = {}
    spans: list[tuple[float, int, int]] = []

    def attempt(place: int) -> tuple[float, int]:
        tried[place] = phi_with_point(_excess(values, levels[place], target, alpha), weights)
        return float(tried[place][0]), place

    def keep(first: int, last: int) -> None:
        if last - first > 1:
            cost, point = tried[first]
            excess = _excess(values, levels[last], target, alpha)
            terms = log_terms(np.where(values <= levels[first], excess, -1), point).value
            heapq.heappush(spans, (max(min(float(cost), (weights * terms).sum()), 0), first, last))

    best = min(attempt(0), attempt(len(levels) - 1))
    keep(0, len(levels) - 1)
    while spans and spans[0][0] < best[0]:
        _, first, last = heapq.heappop(spans)
        middle = (first + last) // 2
        best = min(best, attempt(middle))
        keep(first, middle)
        keep(middle, last)
    return best[1]
