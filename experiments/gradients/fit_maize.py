"""Fit each maize date with two clipped Gaussians, so as to match its CVaR at five levels."""

import jax
import jax.numpy as jnp
import numpy as np
from adam import minimise

import jaxbandits as jb

LEVELS = np.array([0.05, 0.2, 0.5, 0.8, 1.0])
BOUND = 10.0  # t/ha
MAIZE = jb.data.load_dataset("maize", select=[57, 72, 87, 102])
TARGETS = np.array([[jb.cvar(y / 1000, alpha) for y in MAIZE.samples] for alpha in LEVELS])


def mixture(point: jax.Array) -> jb.arms.Mixture:
    """`point` is `[3, 2, K]`: locations, log scales and log weights of the two components."""
    locations, scales, weights = point[0], jnp.exp(point[1]), jnp.exp(point[2])
    pairs = zip(locations, scales, strict=True)
    return jb.arms.Mixture(
        [jb.arms.ClippedGaussian(*pair, 0.0, BOUND) for pair in pairs], weights.T
    )


def loss(point: jax.Array, _: int) -> jax.Array:
    return jnp.sum((jax.vmap(mixture(point).cvar)(LEVELS) - TARGETS) ** 2)


if __name__ == "__main__":
    start = jnp.repeat(jnp.array([[1.0, 4.0], [0, 0], [0, 0]])[..., None], 4, axis=-1)
    fitted = mixture(minimise(loss, start, steps=2000, rate=0.03))
    errors = 1000 * (np.array([fitted.cvar(alpha) for alpha in LEVELS]) - TARGETS)
    print(f"Fitted minus true CVaR in kg/ha, by level and date:\n{errors.round()}")
