"""Reward laws. Parameters are `[K]`, `[runs, K]`, or drawn for each run."""

from jaxbandits.arms.bernoulli import Bernoulli
from jaxbandits.arms.gaussian import Gaussian
from jaxbandits.arms.random import RandomNormal, RandomUniform

__all__ = ["Bernoulli", "Gaussian", "RandomNormal", "RandomUniform"]
