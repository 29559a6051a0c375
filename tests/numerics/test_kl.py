import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import kl_div, logit, rel_entr

from jaxbandits.numerics import kl

bernoulli = jax.jit(kl.bernoulli)
probabilities = st.floats(2**-20, 1 - 2**-20, width=32)


@pytest.mark.parametrize(
    ("p", "q", "expected"),
    [(0, 0.5, np.log(2)), (1, 0.5, np.log(2)), (0, 0, 0), (1, 1, 0), (0.5, 1, np.inf)],
)
def test_bernoulli_at_the_ends(p, q, expected):
    assert kl.bernoulli(p, q) == pytest.approx(expected)


@settings(deadline=None, derandomize=True)
@given(probabilities, probabilities)
def test_bernoulli_matches_float64(p, q):
    expected = rel_entr(p, q) + rel_entr(1 - p, 1 - q)
    assert bernoulli(p, q) == pytest.approx(expected, rel=1e-5, abs=1e-15)


def test_bernoulli_keeps_its_digits_for_close_means():
    assert bernoulli(0.5, 0.5 + 2**-15) == pytest.approx(2 * 2**-30, rel=1e-5)


@settings(deadline=None, derandomize=True)
@given(st.floats(1e-6, 1e6), st.floats(1e-6, 1e6))
def test_concrete_means_get_float64(p, q):
    assert kl.poisson(p, q) == pytest.approx(kl_div(p, q), rel=1e-12, abs=1e-15 * p)
    assert kl.exponential(p, q) == pytest.approx(p / q - 1 - np.log(p / q), rel=1e-12, abs=1e-15)


def test_means_of_zero():
    p, q = [0, 0, 2], [0, 3, 0]
    np.testing.assert_array_equal(kl.poisson(p, q), [0, 3, np.inf])
    np.testing.assert_array_equal(kl.exponential(p, q), [0, np.inf, np.inf])


@pytest.mark.parametrize(
    ("divergence", "slopes"),
    [
        (kl.bernoulli, lambda p, q: (logit(p) - logit(q), (q - p) / (q * (1 - q)))),
        (kl.gaussian, lambda p, q: (p - q, q - p)),
        (kl.poisson, lambda p, q: (np.log(p / q), 1 - p / q)),
        (kl.exponential, lambda p, q: (1 / q - 1 / p, (q - p) / q**2)),
    ],
)
def test_gradients(divergence, slopes):
    p, q = np.array([[0.5, 0.5, 0.125, 0.875], [0.5, 0.5 + 2**-10, 0.75, 0.25]])
    found = jax.jit(jax.vmap(jax.grad(divergence, (0, 1))))(p, q)
    np.testing.assert_allclose(found, slopes(p, q), rtol=1e-5, atol=1e-7)


def test_the_gradient_at_a_mean_of_zero():
    assert jax.jit(jax.grad(kl.bernoulli, (0, 1)))(0.0, 0.5) == (-np.inf, pytest.approx(2))
