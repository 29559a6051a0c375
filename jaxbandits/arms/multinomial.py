"""Arms with finitely many rewards, such as ratings."""

from collections.abc import Callable
from typing import Any

from jax import Array

from jaxbandits.arms.categorical import Categorical, probabilities
from jaxbandits.arms.formulas import distance_below, floats, nowhere, safe_log
from jaxbandits.arms.precision import require_distinct
from jaxbandits.arms.ranges import among
from jaxbandits.checks import numbers
from jaxbandits.errors import InputError
from jaxbandits.numerics.cvar import lower_tail_mean, tail_share
from jaxbandits.numerics.namespace import numpy_for
from jaxbandits.numerics.stream import Stream
from jaxbandits.protocols import Arms, Rewards
from jaxbandits.protocols.parameters import MAX_ARMS
from jaxbandits.registry import ARMS

MAX_VALUES = 10_000  # A float32 draw resolves each of M weights to M × 2⁻²³ of its size.


@ARMS.register
class Multinomial(Arms):
    """Arm k pays `values[m]`, or `values[k, m]`, with probability proportional to `weights[k, m]`.

    All runs face the same arms.

    Args:
        values: `[M]` or `[K, M]`, in any order. M is at most 10,000.
        weights: `[K, M]`, at least 0. Each row is divided by its sum.
    """

    run_axis = True
    values: Any
    weights: Any
    choice: Categorical

    def __init__(self, values: Any, weights: Any) -> None:
        values, self.weights = numbers("values", values, max_ndim=2), probabilities(weights)
        shape = self.weights.shape
        if len(shape) != 2 or not 1 <= shape[0] <= MAX_ARMS or shape[1] > MAX_VALUES:
            raise InputError(
                f"weights must have a row for each of 1 to {MAX_ARMS:,} arms, of at most "
                f"{MAX_VALUES:,} entries, but has shape {shape}."
            )
        if values.shape not in (shape, shape[1:]):
            raise InputError(
                f"values must have shape {shape[1:]} or {shape} to match weights, "
                f"but has shape {values.shape}."
            )
        self.values = numpy_for(values).broadcast_to(values, shape)
        self.choice = Categorical.of(self.values, self.weights)

    def mean(self) -> Any:
        return (self.values * self.weights).sum(axis=-1)

    def rewards(self) -> Rewards:
        return among(self.values)

    def check(self) -> None:
        require_distinct("values", self.rewards())

    def sample(self, arm: Array, rng: Stream) -> Array:
        return self.choice.sample(arm, rng)

    def cvar(self, alpha: Any) -> Any:
        return lower_tail_mean(self.values, self.weights, tail_share(alpha))

    def shortfall(self, x: Any) -> Any:
        return self._expected(distance_below, x)

    def cdf(self, x: Any) -> Any:
        xp = numpy_for(self, x)
        return xp.minimum(self._expected(xp.less_equal, x), 1)

    def differentiable(self) -> dict[str, Any]:
        return {"weights": self.weights > 0}

    def log_mass(self, x: Any) -> Any:
        return safe_log(self._expected(numpy_for(self, x).equal, x))

    def log_density(self, x: Any) -> Any:
        return nowhere(x, self.mean())

    def atoms(self) -> tuple[Any, Any]:
        return self.values, self.weights

    def _expected(self, term: Callable[[Any, Any], Any], x: Any) -> Any:
        _, x = floats(x)
        return (term(self.values, x[..., None]) * self.weights).sum(axis=-1)
