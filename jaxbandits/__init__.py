"""A massively parallel bandit simulator in JAX."""

from importlib.metadata import version

from jaxbandits import arms, extend, objectives, policies, protocols, testing, theory
from jaxbandits.errors import InputError
from jaxbandits.simulation import Result, Simulation, Trace, simulate, undersampling, watch

__version__ = version("jaxbandits")

__all__ = [
    "InputError",
    "Result",
    "Simulation",
    "Trace",
    "arms",
    "extend",
    "objectives",
    "policies",
    "protocols",
    "simulate",
    "testing",
    "theory",
    "undersampling",
    "watch",
]
