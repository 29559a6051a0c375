"""What is known and advised about one arm."""

from dataclasses import dataclass, field, replace
from typing import Any

from jaxbandits.advice.shares import Floats

Limits = tuple[float, float]


@dataclass(frozen=True)
class ArmAdvice:
    """One arm's figures. Those that are unknown, or were not asked for, are None.

    Attributes:
        label: the arm's name.
        rewards: its history, in increasing order.
        outcomes: what its CVaR is taken over, in increasing order: in a trial its result in each
            season, predicted where it missed one; otherwise its rewards.
        share: the probability that B-CVTS plays it next.
        capped_share: its share under `max_share`, if that was given.
        fields: its whole number of fields, if `fields` was given. It respects the cap.
        mean, cvar: of its history; in a trial, over all seasons, as if it had been in each.
        mean_interval, cvar_interval: 95% intervals for the true values.
        cautious_cvar: without seasons or sites, the expected CVaR once the worst possible reward
            is added to the history.
        seasons: the number of seasons in which it was tried, or of sites where those are the units.
        group: its place in `Recommendation.groups`.
        gain, mean_gain: by how much its CVaR and its mean are better than the control's.
        gain_interval, mean_gain_interval: 95% intervals for the true gains.
        seasons_won, seasons_met: how often it beat the control side by side, and how often they
            were side by side.
    """

    label: str
    rewards: Floats = field(repr=False, compare=False)
    outcomes: Floats = field(repr=False, compare=False)
    share: float | None = None
    capped_share: float | None = None
    fields: int | None = None
    mean: float | None = None
    mean_interval: Limits | None = None
    cvar: float | None = None
    cvar_interval: Limits | None = None
    cautious_cvar: float | None = None
    seasons: int | None = None
    group: int | None = None
    gain: float | None = None
    gain_interval: Limits | None = None
    mean_gain: float | None = None
    mean_gain_interval: Limits | None = None
    seasons_won: int | None = None
    seasons_met: int | None = None

    @property
    def n(self) -> int:
        """The number of rewards."""
        return len(self.rewards)

    @property
    def units(self) -> int:
        """The number of independent observations."""
        return self.n if self.seasons is None else self.seasons

    def negated(self) -> "ArmAdvice":
        """The figures of the rewards with their signs changed. A gain stays a gain."""
        # Subtracting from 0 gives no negative zero.
        changes: dict[str, Any] = {
            "rewards": 0 - self.rewards[::-1],
            "outcomes": 0 - self.outcomes[::-1],
        }
        for name in ("mean", "cvar", "cautious_cvar"):
            if (value := getattr(self, name)) is not None:
                changes[name] = 0 - value
        for name in ("mean_interval", "cvar_interval"):
            if (limits := getattr(self, name)) is not None:
                changes[name] = 0 - limits[1], 0 - limits[0]
        return replace(self, **changes)
