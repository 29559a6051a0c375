"""What makes an arm the best."""

from jaxbandits.objectives.cvar import CVaR
from jaxbandits.objectives.mean import Mean

__all__ = ["CVaR", "Mean"]
