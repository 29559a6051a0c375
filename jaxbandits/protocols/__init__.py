"""What the engine asks of policies, arms and objectives, built in or the user's own."""

from jaxbandits.protocols.arms import Arms, Objective
from jaxbandits.protocols.parameters import RandomParameter, per_arm
from jaxbandits.protocols.policy import Policy
from jaxbandits.protocols.setting import Rewards, Setting

__all__ = ["Arms", "Objective", "Policy", "RandomParameter", "Rewards", "Setting", "per_arm"]
