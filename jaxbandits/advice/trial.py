"""A trial as a table of arms by environments, and its groups of arms that can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from jaxbandits.advice.shares import Floats, Integers
from jaxbandits.errors import InputError

MOST_CELLS = 10_000_000
"""Arms times environments."""
MOST_SEASON_CELLS = 1_000_000
"""Arms times seasons."""


@dataclass(frozen=True)
class Trial:
    """The mean of each arm's plots in each environment, which is a season at a site.

    Attributes:
        means: `[K, E]`, NaN where the arm was not grown.
        season: `[E]`, the independent unit of each environment, numbered from 0.
    """

    means: Floats
    season: Integers

    @classmethod
    def of(cls, rewards: Sequence[Floats], season: Integers, site: Integers) -> "Trial":
        """From each arm's rewards, and the season and site of all rewards, end to end."""
        sites = site.max() + 1
        found, environment = np.unique(season * sites + site, return_inverse=True)
        shape = len(rewards), len(found)
        for count, most, what in [
            (len(found), MOST_CELLS, "environments"),
            (season.max() + 1, MOST_SEASON_CELLS, "seasons or sites"),
        ]:
            if len(rewards) * count > most:
                raise InputError(
                    f"{len(rewards):,} arms in {count:,} {what} make over {most:,} pairs. "
                    "Check which columns hold the seasons and sites, or compare fewer arms."
                )
        arm = np.repeat(np.arange(len(rewards)), [len(own) for own in rewards])
        cell, size = np.ravel_multi_index((arm, environment), shape), shape[0] * shape[1]
        plots = np.bincount(cell, minlength=size)
        totals = np.bincount(cell, np.concatenate(rewards), size)
        return cls((totals / np.where(plots, plots, np.nan)).reshape(shape), found // sites)

    @property
    def grown(self) -> np.ndarray:
        """`[K, E]`: whether the arm has a result there."""
        return ~np.isnan(self.means)

    def by_season(self, values: np.ndarray) -> Floats:
        """The sums `[..., S]` of `values` `[..., E]` over each season's environments."""
        # Environments are in order of season.
        starts = np.flatnonzero(np.diff(self.season, prepend=-1))
        return np.add.reduceat(values, starts, axis=-1, dtype=float)

    def groups(self) -> list[Integers]:
        """The arms that chains of shared environments connect, the largest group first."""
        grown = sparse.csr_array(self.grown, dtype=float)
        count, group = connected_components(grown @ grown.T, directed=False)
        return sorted((np.flatnonzero(group == g) for g in range(count)), key=len, reverse=True)

    def among(self, arms: Integers) -> "Trial":
        """These arms alone, in the environments where any of them was grown."""
        used = self.grown[arms].any(axis=0)
        season = np.unique(self.season[used], return_inverse=True)[1]
        return Trial(self.means[np.ix_(arms, used)], season)

    def seasons_won(self, control: int) -> tuple[Integers, Integers]:
        """In how many seasons each arm beat `control` side by side, and in how many they met."""
        leads = self.means - self.means[control]
        met = self.by_season(~np.isnan(leads)) > 0
        rounding = 1e-12 * np.nanmax(np.abs(self.means))
        return (self.by_season(np.nan_to_num(leads)) > rounding).sum(axis=1), met.sum(axis=1)
