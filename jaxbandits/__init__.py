"""A massively parallel bandit simulator in JAX."""

from pathlib import Path
from typing import TYPE_CHECKING

from jaxbandits.interrupts import heeding_interrupts

with heeding_interrupts():  # These bring in JAX and SciPy, which takes a second.
    from jaxbandits import arms, data, extend, objectives, policies, protocols, testing, theory
    from jaxbandits.advice import recommend
from jaxbandits.errors import InputError
from jaxbandits.gradients import expected_regret, regret_gradient
from jaxbandits.numerics.cvar import cvar
from jaxbandits.simulation import (
    Result,
    Simulation,
    Trace,
    make_step,
    simulate,
    undersampling,
    watch,
)

if TYPE_CHECKING:
    from jaxbandits.study import StudyResults

__version__ = "0.1.0"


def load(
    path: str | Path, *, runs: int | None = None, summary_only: bool = False
) -> "StudyResults":
    """Read the results that `jaxbandits run` saved, by label. See `jaxbandits.study.load`."""
    from jaxbandits import study  # Only now, as pandas and pydantic are slow to import.

    return study.load(path, runs=runs, summary_only=summary_only)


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
    "load",
    "make_step",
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
