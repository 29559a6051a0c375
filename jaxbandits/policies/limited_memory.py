"""Last-block duels on buffers of polylogarithmic size."""

import math
from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxbandits.checks import Interval, flag, is_traced, number, whole_number
from jaxbandits.errors import InputError
from jaxbandits.module import static
from jaxbandits.numerics.axes import one_hot, pick, where
from jaxbandits.numerics.exact_means import MAX_SIZE, mean_at_least
from jaxbandits.numerics.fusion import materialize
from jaxbandits.numerics.recent import RecentSums
from jaxbandits.numerics.stream import Stream
from jaxbandits.numerics.totals import Totals
from jaxbandits.policies.sda import Round, RoundBased, forced_size, winners_or_leader
from jaxbandits.protocols import Policy, Setting
from jaxbandits.registry import POLICIES

MAX_SCALE = 10_000
MAX_BASE = MAX_SIZE // 2  # With the largest scale and horizon, a buffer stays within MAX_SIZE.


class Buffers(Totals):
    """Each arm's lifetime count and sum, and its newest `lengths` rewards."""

    lengths: Array  # [K, ...]
    rewards: RecentSums

    def add(self, arm: Array, reward: Array, limit: Array) -> Self:
        """The buffers after `arm` has paid `reward`, and kept no more than `limit` rewards."""
        pulled = one_hot(arm, len(self.counts))
        return self.counted(arm, reward).replace(
            lengths=materialize(self.lengths + (pulled & (self.lengths < limit))),
            rewards=self.rewards.add(arm, reward),
        )


class LimitedMemoryLBSDA(RoundBased):
    """See `limited_memory_lb_sda`. The scale and base set the size of the state."""

    run_axis = True
    scale: float = static()
    base: int = static()
    forced_exploration: bool = static()

    def init(self, setting: Setting) -> Round:
        # There are no more rounds than pulls.
        longest = self.base + int(self.scale * math.log(setting.horizon) ** 2)
        accounting, zeros = setting.accounting, jnp.zeros(setting.shape, jnp.int32)
        rewards = RecentSums.empty(setting.shape, min(longest, setting.horizon), accounting)
        buffers = Buffers(zeros, accounting.zeros(setting.shape), accounting, zeros, rewards)
        return Round.first(setting, buffers, ())

    def update(self, state: Round, arm: Array, reward: Array, rng: Stream) -> Round:
        growth = (self.scale * jnp.log(state.number.astype(float)) ** 2).astype(jnp.int32)
        limit = jnp.minimum(self.base + growth, state.history.rewards.capacity)
        buffers = state.history.add(arm, reward, limit)
        leader, lead = state.leader_after(arm, reward)
        pending = state.pending.without(arm)
        round_over = pending.is_empty

        lengths = buffers.lengths
        block = jnp.minimum(lengths, pick(lengths, leader))
        own, leaders = (
            buffers.rewards.newest_of_each(lengths),
            buffers.rewards.newest(leader, block),
        )
        wins = mean_at_least(own, lengths, leaders, block)
        if self.forced_exploration:
            wins |= buffers.counts < forced_size(state.number)
        planned = winners_or_leader(wins & (buffers.counts < lead[0]), leader)
        pending = where(round_over, planned, pending)
        return Round(buffers, leader, pending, state.number + round_over, (), lead)


@POLICIES.register
def limited_memory_lb_sda(
    scale: Any = 1.0, base: int = 50, forced_exploration: bool = True
) -> Policy:
    """LB-SDA in which each arm keeps only its newest M(r) = ⌊scale · log² r⌋ + base rewards.

    A reward of round r joins its arm's buffer, and displaces the oldest if M(r) are there. The
    rounds are those of `SDA`, with the leader and the challengers told by lifetime counts. A
    challenger wins if the mean of its buffer is at least that of the leader's newest
    min(both lengths) rewards. The state is O(K log² T). Baudry, Russac and Cappé (2021).

    Args:
        scale: from 0 to 10,000.
        base: from 1 to 5,000,000.
        forced_exploration: whether a challenger with fewer than √log r pulls wins too, as in
            `lb_sda`. The authors' code has (log r)^⅓.
    """
    if is_traced(scale):
        raise InputError("scale sets the size of the buffers, so it cannot be traced.")
    return LimitedMemoryLBSDA(
        float(number("scale", scale, Interval(0, MAX_SCALE))),
        whole_number("base", base, 1, MAX_BASE),
        flag("forced_exploration", forced_exploration),
    )
