"""Laws from which a parameter is drawn anew for each run."""

from typing import Any

from jaxbandits.checks import NON_NEGATIVE, Interval, number, whole_number
from jaxbandits.numerics.namespace import special_for
from jaxbandits.protocols.parameters import MAX_ARMS, RandomParameter


class RandomUniform(RandomParameter):
    """Each of `arms` values is uniform between `low` and `high`."""

    low: float
    high: float

    def __init__(self, low: float, high: float, arms: int) -> None:
        self.low = float(number("low", low))
        self.high = float(number("high", high, Interval(self.low)))
        self.arms = whole_number("arms", arms, 1, MAX_ARMS)

    def quantile(self, level: Any) -> Any:
        return self.low + (self.high - self.low) * level


class RandomNormal(RandomParameter):
    """Each of `arms` values is normal with this `mean` and `sd`."""

    mean: float
    sd: float

    def __init__(self, mean: float, sd: float, arms: int) -> None:
        self.mean = float(number("mean", mean))
        self.sd = float(number("sd", sd, NON_NEGATIVE))
        self.arms = whole_number("arms", arms, 1, MAX_ARMS)

    def quantile(self, level: Any) -> Any:
        return self.mean + self.sd * special_for(level).ndtri(level)
