"""Expected regret as a function that JAX can differentiate."""

from jaxbandits.gradients.estimates import RegretGradient, expected_regret, regret_gradient

__all__ = ["RegretGradient", "expected_regret", "regret_gradient"]
