"""Holds a traced function to its float64 values on the host."""

import jax
import numpy as np


def assert_gradient(function, point, x64=False, tolerance=2e-3):
    point = np.array(point, float)
    steps = 1e-6 * np.eye(len(point))
    expected = np.array([function(point + h) - function(point - h) for h in steps]) / 2e-6
    with jax.enable_x64(x64):
        value, gradient = jax.jit(jax.value_and_grad(function))(point)
    np.testing.assert_allclose(value, function(point), rtol=tolerance)
    np.testing.assert_allclose(gradient, expected, rtol=tolerance, atol=tolerance / 10)
