import re

import jax
import numpy as np
import pytest
from scipy import stats

from jaxbandits.arms import (
    Bernoulli,
    Empirical,
    Gaussian,
    Mixture,
    Multinomial,
    RandomNormal,
    RandomUniform,
)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Bernoulli([0.5, 1.2]), "means must lie in [0, 1], but means[1] is 1.2"),
        (lambda: Bernoulli([0.5, np.nan]), "means must be finite, but means[1] is nan"),
        (lambda: Bernoulli([]), "number of arms must be at least 1"),
        (lambda: Bernoulli(0.5), "one value for each arm"),
        (lambda: Bernoulli(["0.5"]), "must be numeric"),
        (lambda: Bernoulli([0.5, True]), "must be numeric"),
        (lambda: Bernoulli([[0.5], [0.5, 0.1]]), "rows of unequal length"),
        (lambda: Bernoulli(np.zeros(10_001)), "at most 10,000 arms"),
        (lambda: Bernoulli(RandomNormal(0.5, 0.1, arms=2)), "can fall outside"),
        (lambda: Gaussian([0, 1], sd=0), "sd must lie in"),
        (lambda: Gaussian([0, 1], sd=[1, 2, 3]), "means has 2, sd has 3"),
        (lambda: Gaussian([0, 1e300]), "at most 1e+15 in size"),
        (lambda: RandomUniform(1, 0, arms=2), "high must lie in [1, inf)"),
    ],
)
def test_bad_parameters_are_named(build, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        build()


def test_noise_below_float32_resolution_is_refused():
    arms = Gaussian([1e7, 1e7 + 1])
    with jax.enable_x64(False), pytest.raises(ValueError, match="float32 is too coarse"):
        arms.check()
    with jax.enable_x64(True):
        arms.check()


def test_a_far_arm_is_judged_by_its_own_noise():
    Gaussian([-1e6, 0, 0.01], sd=[10, 0.01, 0.01]).check()
    with pytest.raises(ValueError, match=r"too coarse for sd 0\.01"):
        Gaussian([-1e6, 0, 0.01], sd=0.01).check()


@pytest.mark.parametrize(
    "build",
    [
        lambda c: Multinomial([0, c, c + 1], [[1e-6, 0.5, 0.5], [1e-6, 0.4, 0.6]]),
        lambda c: Multinomial([-1e12, c, c + 1], [[0, 0.5, 0.5], [0.01, 0.4, 0.6]]),
        lambda c: Empirical([[c + 1], [c + 2] * 999 + [c - 5000]]),
        lambda c: Mixture([Empirical([[x]]) for x in (c, c + 1, 0)], [0.5, 0.49, 0.01]),
    ],
)
def test_a_far_value_does_not_hide_that_floats_blur_the_others(build):
    build(1e7).check()
    with pytest.raises(ValueError, match="JAX_ENABLE_X64"):
        build(1e9).check()


def test_later_changes_to_the_callers_array_have_no_effect():
    means = np.array([0.1, 0.2])
    arms = Bernoulli(means)
    means[0] = 7
    assert arms.mean().tolist() == [0.1, 0.2]


def test_random_parameters_are_independent_draws_from_their_laws():
    arms = Gaussian(RandomNormal(1, 2, arms=3), sd=RandomUniform(1, 3, arms=3))
    problems = arms.for_runs(seed=0, runs=np.arange(10_000))
    assert stats.kstest(problems.means.ravel(), stats.norm(1, 2).cdf).pvalue > 1e-4
    assert stats.kstest(problems.sd.ravel(), stats.uniform(1, 2).cdf).pvalue > 1e-4
    correlations = np.corrcoef(np.hstack([problems.means, problems.sd]).T) - np.eye(6)
    assert np.abs(correlations).max() < 0.05
    assert len(np.unique(problems.means, axis=0)) == 10_000
