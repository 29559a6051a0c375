"""The host's part of a simulation: checks, chunks, threads and results."""

from jaxbandits.simulation.result import Result
from jaxbandits.simulation.simulation import Simulation, simulate
from jaxbandits.simulation.stepping import make_step
from jaxbandits.simulation.undersampling import undersampling
from jaxbandits.simulation.watch import Trace, watch

__all__ = ["Result", "Simulation", "Trace", "make_step", "simulate", "undersampling", "watch"]
