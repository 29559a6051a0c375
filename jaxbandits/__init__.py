"""A massively parallel bandit simulator in JAX."""

from importlib.metadata import version

from jaxbandits import arms, objectives, policies, protocols
from jaxbandits.errors import InputError
from jaxbandits.simulation import Result, Simulation, simulate

__version__ = version("jaxbandits")

__all__ = [
    "InputError",
    "Result",
    "Simulation",
    "arms",
    "objectives",
    "policies",
    "protocols",
    "simulate",
]
