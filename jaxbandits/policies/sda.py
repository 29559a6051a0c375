"""The round structure that all sub-sampling duelling algorithms share."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from jaxbandits.checks import flag, require_instance
from jaxbandits.errors import InputError
from jaxbandits.module import Module, static
from jaxbandits.numerics.axes import pick, where
from jaxbandits.numerics.choice import ArmSet
from jaxbandits.numerics.running_sums import RunningSums
from jaxbandits.numerics.stream import Stream
from jaxbandits.protocols import Policy, Setting


class Duels(Module):
    """One round's duels between the leader and every other arm.

    Attributes:
        history: all rewards so far.
        leader, leader_size: the leader, and its number of rewards N.
        round: the number of rounds played so far.
        held: `[K]`, true for the duels that count. The outcomes of the others are ignored.
    """

    history: RunningSums
    leader: Array
    leader_size: Array
    round: Array
    held: Array

    @property
    def sizes(self) -> Array:
        """`[K]`: each challenger's number of rewards n, which is at most N."""
        return self.history.counts

    def wins_against_block(self, start: Array) -> Array:
        """Whether each challenger matches or beats the leader's n rewards after `start[k]`."""
        return self.history.totals >= self.history.block(self.leader, start, self.sizes)


class Sampler(Module):
    """Chooses the leader's sub-sample for each duel."""

    run_axis: ClassVar[bool] = False

    def init(self, setting: Setting) -> Any:
        """What the sampler remembers between rounds; by default, nothing."""
        return ()

    def observe(self, memory: Any, arm: Array, reward: Array) -> Any:
        """The memory after `arm` has paid `reward`."""
        return memory

    def judge(self, memory: Any, duels: Duels, rng: Stream) -> tuple[Array, Any]:
        """The `[K]` mask of the challengers that win, and the new memory."""
        raise NotImplementedError(f"{type(self).__name__} must define judge(memory, duels, rng).")


class Round(Module):
    """The state of an `SDA`."""

    history: RunningSums
    leader: Array
    pending: ArmSet  # what this round has yet to pull
    number: Array
    memory: Any


class SDA(Policy):
    """A sub-sampling duelling algorithm (Baudry, Kaufmann and Maillard 2020).

    The first round pulls every arm. In each later round r:

    1. The leader has the most rewards. Ties go to the larger sum, then to the previous leader,
       then at random.
    2. Each arm with n rewards, fewer than the leader, wins if their mean is at least that of the
       n leader's rewards that `sampler` picks. With `forced_exploration` it also wins if
       n < √log r.
    3. The winners are pulled in random order; the leader is if there are none.
    """

    sampler: Sampler
    forced_exploration: bool = static()

    def __init__(self, sampler: Sampler, forced_exploration: bool = False) -> None:
        require_instance("sampler", sampler, Sampler, "MySampler()")
        self.sampler = sampler
        self.forced_exploration = flag("forced_exploration", forced_exploration)

    @property
    def run_axis(self) -> bool:  # type: ignore[override]
        return self.sampler.run_axis

    def check_batches(self, batch_size: int) -> None:
        raise InputError(
            f"batch_size is {batch_size:,}, but an SDA (rb-sda, lb-sda, sw-sda, lds-sda, ssmc) "
            "needs each round's rewards to plan the next. Use batch_size 1, or a policy such as "
            "thompson or b-cvts."
        )

    def init(self, setting: Setting) -> Round:
        history = RunningSums.empty(setting.shape, setting.horizon, setting.accounting)
        zero = jnp.zeros(setting.batch, jnp.int32)
        every_arm = ArmSet.of(jnp.ones(setting.shape, bool))
        return Round(history, zero, every_arm, zero + 1, self.sampler.init(setting))

    def select(self, state: Round, t: Array, rng: Stream) -> Array:
        return state.pending.random_member(rng)

    def update(self, state: Round, arm: Array, reward: Array, rng: Stream) -> Round:
        history = state.history.add(arm, reward)
        leader, leader_size = _leader(history, state.leader, arm)
        pending = state.pending.without(arm)
        round_over = pending.is_empty

        challenges = round_over & (history.counts < leader_size)
        duels = Duels(history, leader, leader_size, state.number, challenges)
        memory = self.sampler.observe(state.memory, arm, reward)
        wins, memory = self.sampler.judge(memory, duels, rng)
        if self.forced_exploration:
            wins |= history.counts < jnp.sqrt(jnp.log(state.number.astype(float)))
        winners = ArmSet.of(challenges & wins)
        planned = where(winners.is_empty, winners.only(leader), winners)
        pending = where(round_over, planned, pending)
        return Round(history, leader, pending, state.number + round_over, memory)

    def describe(self, state: Round) -> dict[str, Array]:
        pending = state.pending.mask(len(state.history.counts))
        return {"round": state.number, "leader": state.leader, "pending": pending}


def _leader(history: RunningSums, leader: Array, pulled: Array) -> tuple[Array, Array]:
    """The leader and its count, given that only the arm just pulled can have overtaken it.

    A round's pulls come in random order, so the first to reach a tie is a fair choice.
    """
    size, total = pick((history.counts, history.totals), leader)
    rival_size, rival_total = pick((history.counts, history.totals), pulled)
    overtakes = (rival_size > size) | ((rival_size == size) & (rival_total > total))
    return jnp.where(overtakes, pulled, leader), jnp.maximum(size, rival_size)
