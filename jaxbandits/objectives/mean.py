"""Mean regret."""

from typing import Any

from jaxbandits.protocols import Arms, Objective
from jaxbandits.registry import OBJECTIVES


@OBJECTIVES.register
class Mean(Objective):
    """The best arm has the largest mean: regret is Σ_k (μ* - μ_k) N_k."""

    def __init__(self) -> None:
        pass

    def values(self, arms: Arms) -> Any:
        return arms.mean()
