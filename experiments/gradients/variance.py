"""Show how the standard error of a gradient grows with the horizon."""

import jax.numpy as jnp

import jaxbandits as jb


def build(gap):
    return jb.policies.rb_sda(), jb.arms.Gaussian(jnp.array([gap, 0]))


if __name__ == "__main__":
    for horizon in (100, 1_000, 10_000):
        found = jb.regret_gradient(build, 0.5, horizon=horizon, runs=10_000)
        print(
            f"T = {horizon:,}: regret {found.value:.1f} ± {found.value_stderr:.2f}, "
            f"gradient {found.gradient:.1f} ± {found.gradient_stderr:.1f}"
        )
