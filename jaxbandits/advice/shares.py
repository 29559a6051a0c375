"""The probability that B-CVTS plays each arm next, from exact draws of its indices.

Dirichlet weights on n + 1 values are the spacings of n uniform points, of which
N ~ Binomial(n, α) fall below α. So the CVaR is the mean of the N + 1 lowest values, under
Dirichlet weights of their own. The weights of a group of neighbours add up to one Gamma draw,
and moving that total to the group's least or greatest value brackets the index. Groups are split,
given their totals, only in the draws and arms where the winner is still in doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

MOST_DRAWS = 40_000
FEWEST_DRAWS = 500
_PILOT_DRAWS = 50
_BUDGET = 60_000_000  # Gamma variates: a few seconds
_HELD_AT_ONCE = 1_000_000  # weights
_SPLIT = 8
_MOST_FIRST_GROUPS = 32


@dataclass(frozen=True)
class Atoms:
    """The distinct `values` of a history and its bound, in order, and the count `below` each.

    `below` ends with the count of all.
    """

    values: Floats
    below: Integers

    @classmethod
    def of(cls, rewards: Floats, bound: float) -> "Atoms":
        values, counts = np.unique(np.append(rewards, bound), return_counts=True)
        return cls(values, np.append(0, counts.cumsum()))


@dataclass(frozen=True)
class _Groups:
    """The total `weights` [len(draws), groups] of an arm's atoms, grouped `stride` at a time."""

    atoms: Atoms
    reach: int  # No draw weighs more atoms than this.
    stride: int
    draws: Integers
    lowest: Integers  # N + 1 of each draw
    weights: Floats

    def bracket(self) -> tuple[Floats, Floats]:
        edges, least = _edges(self.reach, self.stride), self.atoms.values[0]
        # Measured from the least value, a tail of equal values gives that value to the last bit,
        # so that ties between arms are seen.
        low, high = (
            least + np.einsum("dg,g->d", self.weights, self.atoms.values[ends] - least)
            for ends in (edges[:-1], edges[1:] - 1)
        )
        return low, high


class _Contest:
    """Draws of the arms' indices, and a count of the Gamma variates that they took."""

    def __init__(self, arms: Sequence[Atoms], alpha: float, rng: np.random.Generator) -> None:
        self.arms, self.alpha, self.rng = arms, alpha, rng
        self.variates = 0

    def wins(self, draws: int) -> Floats:
        """How many of `draws` each arm wins. Tied arms split a win."""
        batch = max(1, _HELD_AT_ONCE // (_MOST_FIRST_GROUPS * len(self.arms)))
        wins = np.zeros(len(self.arms))
        for done in range(0, draws, batch):
            size = min(batch, draws - done)
            groups = {k: self._first_groups(atoms, size) for k, atoms in enumerate(self.arms)}
            low, high = np.empty((2, len(self.arms), size))
            self._settle(groups, np.arange(size), low, high)
            winners = high >= low.max(axis=0)
            wins += (winners / winners.sum(axis=0)).sum(axis=1)
        return wins

    def _settle(
        self, groups: dict[int, _Groups], draws: Integers, low: Floats, high: Floats
    ) -> None:
        """Narrow the brackets `low` and `high` [K, all draws] until `draws` have their winners."""
        for k, arm in groups.items():
            low[k, arm.draws], high[k, arm.draws] = arm.bracket()
        can_win = high[:, draws] >= low[:, draws].max(axis=0)
        unsettled = can_win & (can_win.sum(axis=0) > 1)
        coarse = {k: arm for k, arm in groups.items() if arm.stride > 1 and unsettled[k].any()}
        if not coarse:
            return
        width = sum(arm.weights.shape[1] for arm in coarse.values()) * _SPLIT
        columns = np.flatnonzero(unsettled.any(axis=0))
        step = max(1, _HELD_AT_ONCE // width)
        for part in np.split(columns, range(step, len(columns), step)):
            finer = {
                k: self._split(arm, draws[part[unsettled[k, part]]]) for k, arm in coarse.items()
            }
            self._settle(finer, draws[part], low, high)

    def _first_groups(self, atoms: Atoms, size: int) -> _Groups:
        lowest = 1 + self.rng.binomial(atoms.below[-1] - 1, self.alpha, size)
        reach = int(np.searchsorted(atoms.below, lowest.max()))
        stride = 1
        while reach > stride * _MOST_FIRST_GROUPS:
            stride *= _SPLIT
        weights = self._gammas(atoms, _edges(reach, stride), lowest)
        weights /= weights.sum(axis=1, keepdims=True)
        return _Groups(atoms, reach, stride, np.arange(size), lowest, weights)

    def _split(self, arm: _Groups, draws: Integers) -> _Groups:
        rows = np.flatnonzero(np.isin(arm.draws, draws))
        stride = arm.stride // _SPLIT
        edges = _edges(arm.reach, stride)
        weights = self._gammas(arm.atoms, edges, arm.lowest[rows])
        parents = np.searchsorted(edges, _edges(arm.reach, arm.stride))
        totals = np.add.reduceat(weights, parents[:-1], axis=1)
        scales = arm.weights[rows] / np.where(totals > 0, totals, 1)
        weights *= np.repeat(scales, np.diff(parents), axis=1)
        return _Groups(arm.atoms, arm.reach, stride, arm.draws[rows], arm.lowest[rows], weights)

    def _gammas(self, atoms: Atoms, edges: Integers, lowest: Integers) -> Floats:
        counts = np.diff(np.minimum(atoms.below[edges], lowest[:, None]), axis=1)
        self.variates += counts.size
        return self.rng.standard_gamma(counts)


def _edges(reach: int, stride: int) -> Integers:
    # The last atom stands alone: it may be the bound, far above the others.
    return np.append(np.arange(0, reach - 1, stride), [reach - 1, reach])


def play_probabilities(
    arms: Sequence[Atoms], alpha: float, rng: np.random.Generator, draws: int | None = None
) -> tuple[Floats, int]:
    """Each arm's probability [K] of the highest index, and the number of draws behind it.

    By default there are as many draws as a fixed budget of work allows. A pilot, which is then
    thrown away, decides how many, so their number depends neither on their outcomes nor on a clock.
    """
    contest = _Contest(arms, alpha, rng)
    if draws is None:
        contest.wins(_PILOT_DRAWS)
        affordable = _BUDGET * _PILOT_DRAWS // contest.variates
        draws = int(np.clip(round(affordable, -2), FEWEST_DRAWS, MOST_DRAWS))
    return contest.wins(draws) / draws, draws
