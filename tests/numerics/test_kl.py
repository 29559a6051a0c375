import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import rel_entr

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
