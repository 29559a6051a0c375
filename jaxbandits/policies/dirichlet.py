"""Thompson sampling with Dirichlet weights on the rewards seen."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits import tuning
from jaxbandits.checks import SHARE, is_traced, number
from jaxbandits.errors import InputError
from jaxbandits.module import Module, static
from jaxbandits.numerics.axes import leading_index, one_hot
from jaxbandits.numerics.choice import random_argmax
from jaxbandits.numerics.dirichlet_race import RankGroups, contending_cvars
from jaxbandits.numerics.dirichlet_weights import drawn_cvars
from jaxbandits.numerics.fusion import materialize
from jaxbandits.numerics.sorted_lists import Rings, SortedLists
from jaxbandits.numerics.sorted_rewards import SortedRewards
from jaxbandits.numerics.stream import Stream
from jaxbandits.numerics.variates import gamma
from jaxbandits.numerics.wide import below_best
from jaxbandits.policies.risk import (
    bounds_of_arms,
    checked_risk,
    require_bounded,
    risk_is_valid,
)
from jaxbandits.protocols import Policy, Setting
from jaxbandits.registry import POLICIES

LEVELS = (1 / 16, 1 / 4, 1 / 2, 1.0)


class Histogram(Module):
    """Dirichlet parameters on a few values in rising order. Both arrays are `[M, K, ...]`."""

    values: Array
    counts: Array

    def add(self, arm: Array, reward: Array) -> Self:
        """The histogram after `arm` has paid `reward`, which is one of the values."""
        nearer_the_next = reward - self.values[:-1] > self.values[1:] - reward
        place = nearer_the_next.sum(axis=0, dtype=jnp.int32)
        hit = one_hot(place, len(self.values)) & one_hot(arm, self.values.shape[1])
        return self.replace(counts=self.counts + hit)

    def random_cvars(self, alpha: Array, rng: Stream) -> Array:
        """`[K, ...]`: each arm's CVaR under its Dirichlet law, less about the largest of them."""
        weights = materialize(gamma(self.counts.astype(float), rng))
        up_to = jax.lax.associative_scan(jnp.add, weights)
        below = materialize(jnp.concatenate([jnp.zeros_like(up_to[:1]), up_to[:-1]]))
        tail = alpha * (below[-1] + weights[-1])
        # From its median, a tail of one value ties exactly, and far values cost no digits.
        median = materialize(jnp.where(below <= tail / 2, self.values, -jnp.inf)).max(axis=0)
        terms = jnp.clip(tail - below, 0, weights) * (self.values - median)
        return below_best(median, materialize(terms).sum(axis=0) / tail)


def _on_support(setting: Setting) -> Array:
    """`[M, K, ...]`: the values of the finite support."""
    support = jnp.asarray(setting.rewards.support, float)
    support = support[leading_index(len(support), len(setting.shape))]
    return jnp.broadcast_to(support, (len(support), *setting.shape))


class DirichletPolicy(Policy):
    """Pulls the arm with the largest CVaR under the Dirichlet weights that its state describes."""

    run_axis = True
    alpha: Any

    def cvars(self, state: Any, rng: Stream) -> Array:
        """`[K, ...]` scores whose argmax is that of the arms' random CVaRs."""
        return state.random_cvars(self.alpha, rng)

    def select(self, state: Any, t: Array, rng: Stream) -> Array:
        weight_rng, tie_rng = rng.split()
        return random_argmax(self.cvars(state, weight_rng), tie_rng)

    def update(self, state: Any, arm: Array, reward: Array, rng: Stream) -> Any:
        return state.add(arm, reward)


class BCVTS(DirichletPolicy):
    """See `b_cvts`. On a small finite support, equal rewards share one weight."""

    bound: Any
    name: str = static()
    groups: int = static()
    largest_alpha: float = static(default=1.0)

    def sized(self) -> Self:
        """In lockstep the work is in proportion to α, rounded up so that few sizes are compiled."""
        if is_traced(self.alpha) or not tuning.active().lockstep:
            return self
        return self.replace(largest_alpha=min(level for level in LEVELS if self.alpha <= level))

    def check(self, setting: Setting) -> None:
        require_bounded(self.name, self.bound, setting)

    def is_valid(self, setting: Setting) -> Array:
        return risk_is_valid(self.alpha, self.bound, setting)

    def init(self, setting: Setting) -> Histogram | SortedLists | SortedRewards:
        bounds = bounds_of_arms(self.bound, setting)
        if setting.rewards.support is not None:
            values = jnp.concatenate([jnp.minimum(_on_support(setting), bounds), bounds[None]])
            return Histogram(values, jnp.zeros(values.shape, jnp.int32).at[-1].set(1))
        if tuning.active().lockstep:
            return SortedLists.empty(bounds, setting.horizon)
        groups = RankGroups(self.alpha, self.groups)
        return SortedRewards.empty(bounds, setting.horizon, groups, setting.accounting)

    def cvars(self, state: Histogram | Rings | SortedRewards, rng: Stream) -> Array:
        if isinstance(state, Rings):
            return drawn_cvars(state, self.alpha, self.largest_alpha, rng)
        if isinstance(state, SortedRewards):
            return contending_cvars(state, self.alpha, rng)
        return super().cvars(state, rng)


class MCVTS(DirichletPolicy):
    """See `m_cvts`."""

    name: str = static()

    def check(self, setting: Setting) -> None:
        if setting.rewards.support is None:
            raise InputError(
                f"{self.name} needs arms with at most 64 possible rewards in all, such as "
                "multinomial ones. For others, use b-cvts or npts."
            )

    def is_valid(self, setting: Setting) -> Array:
        return SHARE.holds(self.alpha)

    def init(self, setting: Setting) -> Histogram:
        values = _on_support(setting)
        return Histogram(values, jnp.ones(values.shape, jnp.int32))


@POLICIES.register
def b_cvts(alpha: float, bound: Any) -> Policy:
    """B-CVTS: pull the arm with the largest CVaR_α under random weights on its rewards.

    The weights are Dir(1, ..., 1), on the N_k rewards and one more point at B_k. There are no
    initial pulls: an arm with no reward scores B_k. Baudry, Gautron, Kaufmann and Maillard (2021).

    Args:
        alpha: the share of the lower tail, in (0, 1].
        bound: B, one number or `[K]`, that no reward exceeds.
    """
    alpha, bound = checked_risk(alpha, bound)
    return BCVTS(alpha, bound, "b-cvts", RankGroups.suited_to(alpha))


@POLICIES.register
def npts(bound: Any) -> Policy:
    """Non-parametric Thompson sampling: `b_cvts` at α = 1, where CVaR is the mean.

    Riou and Honda (2020).
    """
    return BCVTS(*checked_risk(1.0, bound), "npts", RankGroups.suited_to(1.0))


@POLICIES.register
def m_cvts(alpha: float) -> Policy:
    """M-CVTS: pull the arm with the largest CVaR_α under Dir(1 + counts) on a finite support.

    The support is that of all arms together. There are no initial pulls. Baudry, Gautron, Kaufmann
    and Maillard (2021).
    """
    return MCVTS(number("alpha", alpha, SHARE), "m-cvts")


@POLICIES.register
def multinomial_ts() -> Policy:
    """Multinomial Thompson sampling: `m_cvts` at α = 1. Riou and Honda (2020)."""
    return MCVTS(number("alpha", 1.0), "multinomial-ts")
