"""Every pull of one run."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jaxbandits.checks import whole_number
from jaxbandits.engine import LastPull
from jaxbandits.errors import InputError
from jaxbandits.interrupts import heeding_interrupts
from jaxbandits.protocols import Arms, Objective, Policy
from jaxbandits.simulation.simulation import Simulation
from jaxbandits.simulation.sizes import MAX_RUNS

MAX_WATCHED_PULLS = 10**6


@dataclass(frozen=True)
class Round:
    """A round of a duelling policy. The first pulls every arm, and has no leader.

    Attributes:
        start: the number of pulls before the round.
        leader: the arm that the others duelled.
        winners: the challengers that won or were forced. If there are none, the leader is pulled.
    """

    start: int
    leader: int | None
    winners: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Trace:
    """One run, pull by pull.

    Attributes:
        means: `[K]`, the true means of the run's problem; at first, if they change.
        arms, rewards: `[T]`.
        notes: what the policy's `describe` gave before each pull, with a first axis of length T.
    """

    means: NDArray[np.float64]
    arms: NDArray[np.int32]
    rewards: NDArray[np.floating]
    notes: dict[str, NDArray[Any]]

    @property
    def rounds(self) -> list[Round]:
        """The rounds of a duelling policy. The horizon may have cut the last one's pulls short."""
        if not {"round", "leader", "pending"} <= self.notes.keys():
            raise InputError("This policy does not play in rounds.")
        rounds = []
        for start in np.unique(self.notes["round"], return_index=True)[1].tolist():
            leader = int(self.notes["leader"][start]) if start else None
            planned = np.flatnonzero(self.notes["pending"][start]).tolist()
            rounds.append(Round(start, leader, tuple(arm for arm in planned if arm != leader)))
        return rounds


class _Indifferent(Objective):
    """A trace has no regret, so it needs no ranking of the arms."""

    def values(self, arms: Arms) -> Any:
        return np.zeros(arms.num_arms)


@heeding_interrupts()
def watch(
    policy: Policy, arms: Arms, *, horizon: int, seed: int = 0, run: int = 0, batch_size: int = 1
) -> Trace:
    """Replay run number `run` of `simulate(policy, arms, horizon=horizon, seed=seed)`.

    The horizon is at most 10⁶.
    """
    horizon = whole_number("horizon", horizon, 1, MAX_WATCHED_PULLS)
    listed = arms.listed_runs if isinstance(arms, Arms) else None
    run = whole_number("run", run, 0, (listed or MAX_RUNS) - 1)
    if listed:
        arms = arms.for_runs(seed, np.array([run]))
    simulation = Simulation(
        policy,
        arms,
        horizon=horizon,
        runs=1,
        seed=seed,
        first_run=run,
        checkpoints=range(1, horizon),
        batch_size=batch_size,
        objective=_Indifferent(),
    )
    traces = []

    def keep(rows: Any, problems: Arms, pulls: Any) -> None:
        arm, reward, notes = jax.tree.map(lambda leaf: leaf[..., 0], pulls)
        traces.append(Trace(np.ravel(problems.phases()[0][1].mean()), arm, reward, notes))

    simulation.record(LastPull(), keep)
    return traces[0]
