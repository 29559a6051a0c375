"""The protocol of an objective."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from jaxbandits.module import Module
from jaxbandits.protocols.arms import Arms
from jaxbandits.protocols.recorder import Recorder
from jaxbandits.protocols.setting import Setting


class Figure(NamedTuple):
    """An estimate over runs. The standard error is NaN where there is none."""

    value: float
    stderr: float


class Objective(Module):
    """What a policy is judged by.

    It gives each arm a value, and regret is Σ_k (best value - value_k) N_k. It may also watch the
    runs, in order to measure more than regret or to stop them.
    """

    def values(self, arms: Arms) -> Any:
        """The arms' values, `[K]` or `[runs, K]`."""
        raise NotImplementedError

    def at_horizon(self, horizon: int) -> Self:
        """The objective with whatever depends on the horizon filled in."""
        return self

    def check(self, arms: Arms, setting: Setting) -> None:
        """Raise `InputError` if the objective does not apply. It runs before any compilation."""

    def monitor(self) -> Recorder | None:
        """What to record besides the pull counts; by default, nothing."""
        return None

    def measures(self, problems: Arms, t: Any, snapshots: Any) -> dict[str, Any]:
        """Named `[runs, ...]` arrays for `Result.measures`, from the monitor's snapshots.

        Args:
            problems: the arms of these runs, with `[runs, K]` parameters.
            t: `[C]`, the checkpoints.
            snapshots: its leaves are NumPy arrays, `[C, ..., runs]`.
        """
        return {}

    @staticmethod
    def summarise(measures: Mapping[str, Any], pulls: Any, gaps: Any) -> dict[str, Figure]:
        """The figures to report, by name, from those fields of a `Result`."""
        return {}
