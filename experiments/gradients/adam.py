"""Adam (Kingma and Ba 2015), with a step size that falls linearly to 0."""

from collections.abc import Callable

import jax
import jax.numpy as jnp


def minimise(loss: Callable, start: jax.Array, steps: int, rate: float) -> jax.Array:
    """Descend `loss(point, step)`. The step number serves as a seed, so that noise averages out."""
    gradient_at = jax.jit(jax.grad(loss))
    point, mean, square = start, jnp.zeros_like(start), jnp.zeros_like(start)
    for step in range(1, steps + 1):
        gradient = gradient_at(point, step)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        direction = mean / (1 - 0.9**step) / (jnp.sqrt(square / (1 - 0.99**step)) + 1e-12)
        point -= rate * (1 - (step - 1) / steps) * direction
    return point
