"""What the bounds and analyses ask of the arms that they are given."""

from reprlib import repr as brief
from typing import Any

import jax
import numpy as np

from jaxbandits.errors import InputError
from jaxbandits.numerics.namespace import numpy_for
from jaxbandits.protocols import Arms, RandomParameter

TIE_ROUNDINGS = 4


def is_random(arms: Arms) -> bool:
    """Whether some parameter is drawn anew for each run."""
    if not isinstance(arms, Arms):
        raise InputError(f"arms must be Arms, such as Bernoulli([0.6, 0.4]), but is {brief(arms)}.")
    return any(isinstance(value, RandomParameter) for value in arms.parameters())


def require_fixed(arms: Arms, user: str) -> None:
    """Refuse arms with a random parameter."""
    if is_random(arms):
        raise InputError(
            f"{user} needs fixed parameters, but arms has a random one. "
            "arms.for_runs(seed, np.arange(runs)) gives the problems that the runs face."
        )


def require_single(arms: Arms, user: str) -> None:
    """Refuse anything but one problem."""
    if is_random(arms) or arms.listed_runs is not None:
        raise InputError(f"{user} needs one problem, but the parameters of arms differ by run.")


def families(arms: Arms) -> set[type]:
    """The classes of the innermost arms."""
    nodes = jax.tree.leaves(arms, is_leaf=lambda node: isinstance(node, Arms) and node is not arms)
    parts = [node for node in nodes if isinstance(node, Arms)]
    return set().union(*map(families, parts)) or {type(arms)}


def mean_gaps(arms: Arms) -> tuple[Any, Any]:
    """The best mean, `[..., 1]`, and the gaps. Means that differ only by rounding are tied."""
    xp = numpy_for(arms)
    means = xp.asarray(arms.mean(), float)
    best = means.max(axis=-1, keepdims=True)
    gaps = best - means
    return best, gaps * ~(gaps <= TIE_ROUNDINGS * np.finfo(gaps.dtype).eps * xp.abs(best))
