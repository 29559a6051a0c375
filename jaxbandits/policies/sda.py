"""The round structure that all sub-sampling duelling algorithms share."""

from typing import Any, ClassVar, Self

import jax.numpy as jnp
from jax import Array

from jaxbandits.checks import flag, require_instance
from jaxbandits.errors import InputError
from jaxbandits.module import Module, static
from jaxbandits.numerics.axes import where
from jaxbandits.numerics.choice import ArmSet
from jaxbandits.numerics.exact_sums import Sum
from jaxbandits.numerics.fusion import fence, materialize
from jaxbandits.numerics.running_sums import RunningSums
from jaxbandits.numerics.stream import Stream
from jaxbandits.numerics.totals import Totals
from jaxbandits.protocols import Policy, Setting


class Duels(Module):
    """One round's duels between the leader and every other arm.

    Attributes:
        history: all rewards so far.
        leader, leader_size: the leader, and its number of rewards N.
        round: the number of rounds played so far.
        held: `[K]`, true for the duels that count. The outcomes of the others are ignored.
        leader_total: the sum of its N rewards.
        leader_is_new: whether the latest pull changed the leader.
    """

    history: RunningSums
    leader: Array
    leader_size: Array
    round: Array
    held: Array
    leader_total: Sum = None
    leader_is_new: Array | bool = False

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
    """The state of a `RoundBased` policy."""

    history: Any  # It has `counts`, `[K, ...]`.
    leader: Array
    pending: ArmSet  # what this round has yet to pull
    number: Array
    memory: Any
    lead: Any = None  # the leader's count and sum, where the history is one of `Totals`

    @classmethod
    def first(cls, setting: Setting, history: Any, memory: Any) -> Self:
        """Round 1, which pulls every arm."""
        zero, every_arm = jnp.zeros(setting.batch, jnp.int32), jnp.ones(setting.shape, bool)
        lead = (zero, history.accounting.zeros(zero.shape)) if isinstance(history, Totals) else None
        return cls(history, zero, ArmSet.of(every_arm), zero + 1, memory, lead)

    def leader_after(self, arm: Array, reward: Array) -> tuple[Array, tuple[Array, Sum]]:
        """The leader and its `lead` once `arm`, which alone can overtake it, has paid `reward`.

        A round's pulls come in random order, so the first to reach a tie is a fair choice.
        """
        (size, total), rival = self.lead, self.history.after(arm, reward)
        overtakes = materialize((rival[0] > size) | ((rival[0] == size) & (rival[1] > total)))
        return where(overtakes, (arm, rival), (self.leader, self.lead))


class RoundBased(Policy):
    """Makes a `Round`'s pulls one a step, in random order. `update` plans the next round."""

    def check_batches(self, batch_size: int) -> None:
        raise InputError(
            f"batch_size is {batch_size:,}, but an SDA (rb-sda, lb-sda, ssmc and their kin) "
            "needs each round's rewards to plan the next. Use batch_size 1, or a policy such as "
            "thompson or b-cvts."
        )

    def select(self, state: Round, t: Array, rng: Stream) -> Array:
        return state.pending.random_member(rng)

    def describe(self, state: Round) -> dict[str, Array]:
        pending = state.pending.mask(len(state.history.counts))
        return {"round": state.number, "leader": state.leader, "pending": pending}


class SDA(RoundBased):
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

    def init(self, setting: Setting) -> Round:
        history = RunningSums.empty(setting.shape, setting.horizon, setting.accounting)
        return Round.first(setting, history, self.sampler.init(setting))

    def update(self, state: Round, arm: Array, reward: Array, rng: Stream) -> Round:
        history = state.history.add(arm, reward)
        leader, lead = state.leader_after(arm, reward)
        pending = state.pending.without(arm)
        round_over = pending.is_empty
        least = forced_size(state.number) if self.forced_exploration else None
        leader, lead, is_new, least = fence((leader, lead, leader != state.leader, least))

        challenges = round_over & (history.counts < lead[0])
        duels = Duels(history, leader, lead[0], state.number, challenges, lead[1], is_new)
        memory = self.sampler.observe(state.memory, arm, reward)
        wins, memory = self.sampler.judge(memory, duels, rng)
        if least is not None:
            wins |= history.counts < least
        pending = where(round_over, winners_or_leader(fence(challenges & wins), leader), pending)
        return Round(history, leader, pending, state.number + round_over, memory, lead)


def forced_size(rounds: Array) -> Array:
    """√log r. Forced exploration pulls an arm with fewer rewards."""
    return jnp.sqrt(jnp.log(rounds.astype(float)))


def winners_or_leader(wins: Array, leader: Array) -> ArmSet:
    """The next round's pulls, given the `[K, ...]` mask of the arms that have earned one."""
    winners = ArmSet.of(wins)
    return where(winners.is_empty, winners.only(leader), winners)
