"""The host's part of a simulation: checks, chunks, threads and results."""

from jaxbandits.simulation.result import Result
from jaxbandits.simulation.simulation import Simulation, simulate

__all__ = ["Result", "Simulation", "simulate"]
