"""What is known and advised about one arm."""

from dataclasses import dataclass, field

from jaxbandits.advice.shares import Floats


@dataclass(frozen=True)
class ArmAdvice:
    """One arm's figures. The estimates of an untried arm are None.

    Attributes:
        label: the arm's name.
        rewards: its history, in increasing order.
        share: the probability that B-CVTS plays it next.
        capped_share: its share under `max_share`, if that was given.
        fields: its whole number of fields, if `fields` was given. It respects the cap.
        mean, cvar: of its history.
        mean_interval, cvar_interval: 95% intervals for the true values.
        cautious_cvar: the expected CVaR once a reward at the floor is added to the history.
    """

    label: str
    rewards: Floats = field(repr=False, compare=False)
    share: float
    capped_share: float | None = None
    fields: int | None = None
    mean: float | None = None
    mean_interval: tuple[float, float] | None = None
    cvar: float | None = None
    cvar_interval: tuple[float, float] | None = None
    cautious_cvar: float | None = None

    @property
    def n(self) -> int:
        """The number of rewards."""
        return len(self.rewards)
