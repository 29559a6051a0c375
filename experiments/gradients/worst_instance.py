"""Find the two Bernoulli arms on which RB-SDA has the most regret after 200 pulls."""

import jax
import jax.numpy as jnp
import numpy as np
from adam import minimise

import jaxbandits as jb

POLICY, HORIZON = jb.policies.rb_sda(), 200


def loss(logits: jax.Array, seed: int) -> jax.Array:
    arms = jb.arms.Bernoulli(jax.nn.sigmoid(logits))
    return -jb.expected_regret(POLICY, arms, horizon=HORIZON, runs=2048, seed=seed)


if __name__ == "__main__":
    start = jax.scipy.special.logit(jnp.array([0.9, 0.3]))
    for name, logits in [("start", start), ("found", minimise(loss, start, steps=150, rate=0.1))]:
        means = np.asarray(jax.nn.sigmoid(logits))
        fresh = jb.simulate(POLICY, jb.arms.Bernoulli(means), horizon=HORIZON, runs=20_000)
        print(f"{name}: means {means.round(3)}, {fresh}")
