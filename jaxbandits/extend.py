"""Everything for writing your own policy, sampler or arms, in one place."""

from jaxbandits.module import Module, static
from jaxbandits.numerics.choice import random_argmax
from jaxbandits.numerics.history import History
from jaxbandits.numerics.stream import Stream
from jaxbandits.numerics.tally import Tally
from jaxbandits.policies.block_samplers import BlockSampler
from jaxbandits.policies.index import IndexPolicy
from jaxbandits.policies.sda import SDA, Duels, Sampler
from jaxbandits.protocols import (
    Arms,
    Figure,
    Objective,
    Policy,
    Recorder,
    Rewards,
    Setting,
    per_arm,
)
from jaxbandits.registry import ARMS, OBJECTIVES, POLICIES

register_policy = POLICIES.register
register_arms = ARMS.register
register_objective = OBJECTIVES.register

__all__ = [
    "SDA",
    "Arms",
    "BlockSampler",
    "Duels",
    "Figure",
    "History",
    "IndexPolicy",
    "Module",
    "Objective",
    "Policy",
    "Recorder",
    "Rewards",
    "Sampler",
    "Setting",
    "Stream",
    "Tally",
    "per_arm",
    "random_argmax",
    "register_arms",
    "register_objective",
    "register_policy",
    "static",
]
