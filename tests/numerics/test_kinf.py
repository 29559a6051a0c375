import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import rel_entr

from jaxbandits.numerics.kinf import Parabola, kinf_above, log_terms, maximise, phi
from tests.reference.empirical_likelihood import kinf

COIN = np.array([0.0, 1.0])
ATOMS = st.lists(st.tuples(st.floats(0, 1), st.floats(1e-6, 1)), min_size=1, max_size=8)


def coins(p):
    return np.stack([1 - p, p], axis=-1)


def test_on_coins_both_directions_are_the_bernoulli_divergence():
    ends = np.array([0, 1e-12, 1e-6, 0.1, 0.5])
    p, q = np.meshgrid(*[np.concatenate([ends, 1 - ends])] * 2)
    kl = rel_entr(p, q) + rel_entr(1 - p, 1 - q)
    above, below = kinf_above(COIN, coins(p), q, 1), kinf_above(-COIN, coins(p), -q, 0)
    np.testing.assert_allclose(above, np.where(q > p, kl, 0), rtol=1e-12, atol=1e-15)
    np.testing.assert_allclose(below, np.where(q < p, kl, 0), rtol=1e-12, atol=1e-15)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(ATOMS, st.floats(0, 1 - 1e-9), st.sampled_from([0.0, 1e-9, 0.5, 1 - 1e-15, 1.0]))
def test_any_start_finds_the_maximum_of_the_definition(atoms, target, start):
    values, weights = np.array(atoms).T
    weights /= weights.sum()
    excess, passes = (target - values) / (1 - target), []

    def expectation(point):
        passes.append(point)
        return Parabola(*(term @ weights for term in log_terms(excess, point)))

    found, _ = maximise(expectation, np.array(start), np.array(excess @ weights > 0))
    assert found == pytest.approx(kinf(values, target, 1, weights), rel=1e-7, abs=1e-9)
    assert len(passes) < 70


@pytest.mark.parametrize(
    ("alpha", "level", "expected"),
    [(0.2, 0.25, 0.556057), (0.5, 0.3, 0.360153), (0.9, 0.5, 0.223668), (1, 0.7, 0.542714)],
)
def test_phi_gives_the_cvar_kinf(alpha, level, expected):
    values = np.arange(4) / 3
    y = values[values > level, None]
    z = np.maximum(y - values, 0) / (alpha * (y - level))
    assert phi(z - 1, np.array([0.4, 0.4, 0.1, 0.1])).min() == pytest.approx(expected, abs=1e-6)


def test_derivatives_are_right_inside_and_at_both_ends():
    def divergence(target, p):
        return kinf_above(COIN, jax.numpy.stack([1 - p, p]), target, 1.0)

    @jax.jit
    def derivatives(q, p):
        return *jax.value_and_grad(divergence)(q, p), jax.hessian(divergence)(q, p)

    for q, p in [(0.6, 0.3), (0.6, 0.0), (0.999, 0.01)]:
        kl = rel_entr(p, q) + rel_entr(1 - p, 1 - q)
        expected = [kl, (q - p) / (q * (1 - q)), p / q**2 + (1 - p) / (1 - q) ** 2]
        np.testing.assert_allclose(derivatives(q, p), expected, rtol=1e-3)
    np.testing.assert_array_equal(derivatives(0.2, 0.3), 0)
    assert derivatives(1.0, 0.3)[0] == np.inf
