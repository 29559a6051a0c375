"""The compiled part of a simulation: pure functions that run one chunk of runs."""

from jaxbandits.engine.batches import in_batches
from jaxbandits.engine.loop import Chunk, Progress
from jaxbandits.engine.recorders import LastPull, Monitored, PullCounts, Together

__all__ = [
    "Chunk",
    "LastPull",
    "Monitored",
    "Progress",
    "PullCounts",
    "Together",
    "in_batches",
]
