"""A massively parallel bandit simulator in JAX."""

from importlib.metadata import version

from jaxbandits import arms, data, extend, objectives, policies, protocols, testing, theory
from jaxbandits.advice import recommend
from jaxbandits.errors import InputError
from jaxbandits.gradients import expected_regret, regret_gradient
from jaxbandits.numerics.cvar import cvar
from jaxbandits.simulation import Result, Simulation, Trace, simulate, undersampling, watch

__version__ = version("jaxbandits")

__all__ = [
    "InputError",
    "Result",
    "Simulation",
    "Trace",
    "arms",
    "cvar",
    "data",
    "expected_regret",
    "extend",
    "objectives",
    "policies",
    "protocols",
    "recommend",
    "regret_gradient",
    "simulate",
    "testing",
    "theory",
    "undersampling",
    "watch",
]
