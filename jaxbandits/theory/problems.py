"""What the bounds and analyses ask of the arms that they are given."""

from reprlib import repr as brief
from typing import Any

import jax
import numpy as np

from jaxbandits.errors import InputError, UndefinedError
from jaxbandits.numerics.namespace import TIE_ROUNDINGS, numpy_for
from jaxbandits.protocols import Arms, RandomParameter

FINE_CELLS = 4096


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
    """`best_and_gaps` of the means."""
    return best_and_gaps(arms.mean())


def best_and_gaps(values: Any) -> tuple[Any, Any]:
    """The best of the arms' values, `[..., 1]`, and the gaps, which are 0 within rounding."""
    xp = numpy_for(values)
    values = xp.asarray(values, float)
    best = values.max(axis=-1, keepdims=True)
    gaps = best - values
    return best, gaps * ~(gaps <= TIE_ROUNDINGS * np.finfo(gaps.dtype).eps * xp.abs(best))


def fine_atoms(arms: Arms) -> tuple[Any, Any]:
    """Atoms for an integrand with a kink, which defeats the quadrature rule of a continuous law.

    The rule's nodes are subdivided into cells. Point masses stay where they are, and the rest of
    each cell's mass goes to its middle.
    """
    values, weights = arms.atoms()
    parts = FINE_CELLS // values.shape[-1]
    if parts < 2 or arms.rewards().support is not None:
        return values, weights
    xp = numpy_for(arms)
    nodes = xp.moveaxis(xp.sort(xp.broadcast_arrays(values, weights)[0], axis=-1), -1, 0)
    steps = (np.arange(parts) / parts).reshape(-1, *[1] * (nodes.ndim - 1))
    edges = nodes[:-1, None] + xp.diff(nodes, axis=0)[:, None] * steps
    edges = xp.concatenate([edges.reshape(-1, *nodes.shape[1:]), nodes[-1:]])
    try:
        cdf, points = arms.cdf(edges), xp.exp(arms.log_mass(edges[1:])) * (edges[1:] > edges[:-1])
    except UndefinedError:
        return values, weights
    spread = xp.diff(cdf, axis=0) - points
    spread *= spread > 0  # Rounding could leave a negative mass.
    values = xp.concatenate([edges, (edges[:-1] + edges[1:]) / 2, edges[-1:]])
    weights = xp.concatenate([cdf[:1], points, spread, 1 - cdf[-1:]])
    return xp.moveaxis(values, 0, -1), xp.moveaxis(weights, 0, -1)
