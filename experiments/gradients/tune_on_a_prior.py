"""Tune a softmax temperature and UCB's c for five Bernoulli arms with uniform means, T = 300."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from adam import minimise

import jaxbandits as jb

PRIOR, HORIZON = jb.arms.Bernoulli(jb.arms.RandomUniform(0, 1, arms=5)), 300


def tune(build: Callable, start: float, smoothing: float | None) -> None:
    def loss(logarithm: jax.Array, seed: int) -> jax.Array:
        policy = build(jnp.exp(logarithm))
        return jb.expected_regret(
            policy, PRIOR, horizon=HORIZON, runs=1024, seed=seed, smoothing=smoothing
        )

    found = float(jnp.exp(minimise(loss, jnp.log(start), steps=80, rate=0.15)))
    for value in (start, found / 2, found, 2 * found):
        fresh = jb.simulate(build(value), PRIOR, horizon=HORIZON, runs=10_000)
        print(f"{build.__name__}({value:.3f}){' (found)' * (value == found)}: {fresh}")


if __name__ == "__main__":
    tune(jb.policies.softmax, 1.0, smoothing=None)  # It states its probabilities.
    tune(jb.policies.ucb, 2.0, smoothing=0.2)  # It does not, so it is perturbed.
