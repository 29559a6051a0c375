"""Asymptotic lower bounds: a policy that is good on every problem has regret ≳ constant × log T."""

from reprlib import repr as brief
from typing import Any, NamedTuple

import numpy as np

from jaxbandits.checks import NON_NEGATIVE, is_traced, number, numbers
from jaxbandits.errors import InputError, UndefinedError
from jaxbandits.numerics.kinf import kinf_above
from jaxbandits.numerics.namespace import numpy_for
from jaxbandits.protocols import Arms, Objective
from jaxbandits.theory.problems import families, is_random, mean_gaps, require_fixed


class LowerBound(NamedTuple):
    """The constant of log T, and the name of the theorem that gives it."""

    constant: float
    name: str


def kinf(values: Any, target: Any, bound: Any, weights: Any = None) -> Any:
    """The least KL(F, G) over laws G on (-∞, bound] whose mean is at least `target`.

    It is the maximum over λ in [0, 1] of E log(1 + λ(target - X)/(bound - target)) (Honda and
    Takemura 2010): 0 if F has that mean already, and otherwise ∞ if `target` ≥ `bound`.
    It is differentiable in all its arguments.

    Args:
        values: `[..., M]`, the atoms of F.
        target, bound: numbers, or arrays that broadcast against `[...]`.
        weights: `[..., M]`, scaled here to sum to 1. By default they are equal.
    """
    values, target = numbers("values", values), numbers("target", target)
    bound = numbers("bound", bound)
    if values.ndim == 0 or values.shape[-1] == 0:
        raise InputError(f"values must list at least one number, but has shape {values.shape}.")
    size = values.shape[-1]
    weights = np.ones(size) if weights is None else numbers("weights", weights, NON_NEGATIVE)
    if weights.shape[-1:] != (size,):
        raise InputError(f"weights must list {size:,} numbers, but has shape {weights.shape}.")
    try:
        np.broadcast_shapes(values.shape[:-1], weights.shape[:-1], target.shape, bound.shape)
    except ValueError:
        raise InputError(
            f"target {target.shape} and bound {bound.shape} must broadcast against all but the "
            f"last axis of values {values.shape} and weights {weights.shape}."
        ) from None
    total = weights.sum(axis=-1, keepdims=True)
    if not is_traced(total) and (total == 0).any():
        raise InputError("weights must have a positive sum, but are all 0.")
    bound = _at_least(bound, values.max(axis=-1), "values")
    return kinf_above(values, weights / total, target, bound)[()]


def lai_robbins(arms: Arms) -> Any:
    """Σ gap_k / kl(μ_k, μ*) over the arms that are not best (Lai and Robbins 1985).

    It binds policies that know each arm's one-parameter family. The result is
    one number, or `[runs]` for `[runs, K]` parameters, and is differentiable in them.
    """
    require_fixed(arms, "lai_robbins")
    best, gaps = mean_gaps(arms)
    return _constant(gaps, arms.kl_to_mean(best))


def burnetas_katehakis(arms: Arms, bound: Any = None) -> Any:
    """Σ gap_k / Kinf(F_k, μ*) over the arms that are not best (Burnetas and Katehakis 1996).

    It binds policies that know only that no reward exceeds `bound`, which by default is the top of
    the arms' range in any run. The result is like that of `lai_robbins`. Continuous laws go by
    quadrature.
    """
    require_fixed(arms, "burnetas_katehakis")
    high = arms.rewards().high
    top = numpy_for(high).max(high)
    if not is_traced(top) and top == np.inf:
        raise UndefinedError(
            f"burnetas_katehakis needs bounded rewards, but these {type(arms).__name__} arms "
            "have no upper bound."
        )
    values, weights = arms.atoms()
    bound = top if bound is None else _at_least(number("bound", bound), top, "the rewards")
    best, gaps = mean_gaps(arms)
    return _constant(gaps, kinf_above(values, weights, best, bound))


def lower_bound(arms: Arms, objective: Objective | None = None) -> LowerBound | None:
    """The bound on mean regret that applies to these arms, or None if there is none.

    It is Lai-Robbins within a one-parameter family, else Burnetas-Katehakis for bounded rewards.
    Listed problems give their average constant. Random ones give None: near-ties usually make the
    average infinite. So does an objective that values the arms otherwise than by their means.
    """
    if not isinstance(objective, Objective | None):
        raise InputError(f"objective must be an Objective or None, but is {brief(objective)}.")
    if is_random(arms):
        return None
    if objective is not None and not np.array_equal(objective.values(arms), arms.mean()):
        return None
    theorems: dict[str, Any] = {}
    if len(families(arms)) == 1:
        theorems["Lai-Robbins"] = lai_robbins
    if arms.rewards().range.high < np.inf:
        theorems["Burnetas-Katehakis"] = burnetas_katehakis
    for name, theorem in theorems.items():
        try:
            constant = float(np.mean(theorem(arms)))
        except UndefinedError:
            continue
        return LowerBound(constant, name) if np.isfinite(constant) else None
    return None


def _at_least(bound: Any, top: Any, holder: str) -> Any:
    if is_traced((bound, top)):
        return bound * numpy_for(bound, top).where(top <= bound, 1, np.nan)
    bounds, tops = np.broadcast_arrays(bound, top)
    if (low := bounds < tops).any():
        raise InputError(f"bound is {bounds[low][0]:.12g}, but {holder} reach {tops[low][0]:.12g}.")
    return bound


def _constant(gaps: Any, divergences: Any) -> Any:
    xp = numpy_for(gaps, divergences)
    free = (gaps == 0) | (divergences == np.inf)
    with np.errstate(divide="ignore"):
        return (gaps * ~free / xp.where(free, 1, divergences)).sum(axis=-1)
