"""From past rewards to advice for the next season, on the host in float64."""

from jaxbandits.advice.arm import ArmAdvice
from jaxbandits.advice.caveats import Caveat
from jaxbandits.advice.recommendation import Recommendation, recommend

__all__ = ["ArmAdvice", "Caveat", "Recommendation", "recommend"]
