import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jaxbandits import InputError
from jaxbandits.numerics.cvar import cvar
from tests.differences import assert_gradient


def test_exact_values_and_batches():
    assert_allclose(cvar([30, 0, 20, 10], [0.1, 0.3, 1]), [0, 5 / 3, 15])
    assert_allclose(cvar([[1, 3], [8, 4]], 0.75), [5 / 3, 16 / 3])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 3))), st.floats(0.01, 1))
def test_it_is_the_maximum_of_rockafellar_and_uryasev(atoms, alpha):
    values, counts = np.array([(1, 1), *atoms]).T
    sample = values.repeat(counts)
    expected = max(q - np.maximum(q - sample, 0).mean() / alpha for q in sample)
    assert_allclose([cvar(values, alpha, counts), cvar(sample, alpha)], expected, atol=1e-12)


def test_gradients_and_invalid_traced_input():
    assert_gradient(lambda p: cvar(p[:3], p[3], p[4:]), [3, 1, 2, 0.6, 2, 1, 1.5])
    traced, ones = jax.jit(cvar), np.ones(2)
    for alpha, weights in [(0.0, ones), (1.5, ones), (0.5, -ones), (0.5, 0 * ones)]:
        assert np.isnan(traced(ones, alpha, weights))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([1], 0), "alpha"), (([], 1), "at least one"), (([1, np.nan], 1), r"values\[1\]")],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        cvar(*arguments)


def test_a_data_frame_has_a_law_in_each_column():
    frame = pd.DataFrame({"early": [0, 900, 4100, 5200], "late": [2800, 3300, 3900, 4000]})
    assert cvar(frame, 0.5).tolist() == [450, 3050]
    assert cvar(frame, 0.5, frame * 0 + [[3], [1], [1], [1]] * np.ones(2)).tolist() == [0, 2800]
    assert cvar(frame["late"], 0.5) == 3050


_slopes = jax.jit(jax.grad(cvar, (1, 2)))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(-(10**7), 10**7), st.sampled_from([0.3, 0.7, 1.0]))
def test_a_shift_leaves_the_float32_slopes_as_they_are(shift, alpha):
    values, weights = np.array([3.0, 0, 1, 7]), np.array([1, 2, 1.5, 1])
    shifted, plain = (_slopes(values + c, alpha, weights) for c in (shift, 0))
    assert_allclose(np.hstack(shifted), np.hstack(plain), rtol=1e-5, atol=1e-6)
