"""Simulated field trials whose true means and CVaRs are known."""

from dataclasses import dataclass
from functools import cache

import numpy as np

import jaxbandits as jb

ARMS = 5
LEVEL = 8_000
SEASON_SD = 1_000
SITE_SD = 500  # of a site, and of its own weather in a season
SD = 300  # of an arm, an arm in a season, an arm in an environment, and a plot


@dataclass(frozen=True)
class Design:
    """Each arm is grown for `seasons` seasons, on `plots` plots at each of `sites` sites.

    Attributes:
        staggered: each arm starts a third of its seasons after the one before.
        skewed: a season's effect is minus an exponential variate, so bad years are very bad.
        unequal: the arms respond to the season by 0.6 to 1.4, and their own scatter from season
            to season has an sd of 150 to 600.
        local: that scatter is drawn anew at each site, where otherwise a season's sites share it.
    """

    seasons: int
    plots: int
    staggered: bool = False
    sites: int = 1
    skewed: bool = False
    unequal: bool = False
    local: bool = False

    def departures(self, seasons: int, rng: np.random.Generator) -> np.ndarray:
        """Each arm's departure from its mean, `[ARMS, seasons, sites]`, but for plot errors."""
        weather = 1 - rng.exponential(size=seasons) if self.skewed else rng.normal(size=seasons)
        response = np.linspace(0.6, 1.4, ARMS) if self.unequal else np.ones(ARMS)
        scatter = np.linspace(150, 600, ARMS) if self.unequal else np.full(ARMS, SD)
        own = rng.normal(size=(ARMS, seasons, self.sites if self.local else 1))
        departures = (
            np.outer(response, SEASON_SD * weather)[..., None] + scatter[:, None, None] * own
        )
        if self.sites == 1:
            return departures
        sites = SITE_SD * (np.linspace(-1, 1, self.sites) + rng.normal(size=(seasons, self.sites)))
        return departures + sites + rng.normal(0, SD, (ARMS, seasons, self.sites))

    def draw(self, rng: np.random.Generator, spread: float = SD) -> tuple[np.ndarray, np.ndarray]:
        """The true means, and yields `[ARMS, seasons, sites, plots]`, NaN where not grown."""
        starts = rng.permutation(ARMS) * (self.seasons // 3) * self.staggered
        span = starts.max() + self.seasons
        means = LEVEL + spread * rng.normal(size=ARMS)
        yields = (means[:, None, None] + self.departures(span, rng))[..., None]
        yields = yields + rng.normal(0, SD, (ARMS, span, self.sites, self.plots))
        age = np.arange(span) - starts[:, None]
        yields[(age < 0) | (age >= self.seasons)] = np.nan
        return means, yields


@cache
def shortfalls(design: Design, alpha: float) -> np.ndarray:
    """How far each arm's CVaR over seasons lies below its mean, from 400,000 seasons."""
    if alpha == 1:
        return np.zeros(ARMS)
    rng = np.random.default_rng(0)
    results = design.departures(400_000, rng).mean(axis=2)
    results += rng.normal(0, SD / np.sqrt(design.sites * design.plots), results.shape)
    return -jb.cvar(results, alpha)


def advise(yields: np.ndarray, alpha: float, control: int):
    """`recommend` on these yields."""
    grown = [np.nonzero(~np.isnan(own)) for own in yields]
    return jb.recommend(
        {k: yields[k][at] for k, at in enumerate(grown)},
        seasons={k: at[0] for k, at in enumerate(grown)},
        sites={k: at[1] for k, at in enumerate(grown)},
        alpha=alpha,
        control=control,
    )
