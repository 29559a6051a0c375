"""The probability that B-CVTS plays each arm of a trial next, with seasons as its observations.

All arms share one Dirichlet weight for each season, and for an imagined season at the bound, so
that the weather cancels. Missed seasons are drawn from their predictions. Weights on a few seasons
understate how far a mean can stray, so each index gets the noise that a t law would add.
"""

import numpy as np

from jaxbandits.advice.group import Group
from jaxbandits.advice.shares import FEWEST_DRAWS, MOST_DRAWS, Floats, Integers
from jaxbandits.numerics.cvar import lower_tail_mean

_BUDGET = 20_000_000  # weighted values: a few seconds


def paired_probabilities(
    group: Group, chosen: Integers, bound: float, rng: np.random.Generator, draws: int | None
) -> tuple[Floats, int]:
    """The probability that each `chosen` arm has the highest index, and the number of draws."""
    alpha, seasons = group.terms.alpha, group.outcomes.shape[1]
    if draws is None:
        draws = int(np.clip(round(_BUDGET // group.outcomes.size, -2), FEWEST_DRAWS, MOST_DRAWS))
    df, tail = np.nan_to_num(group.fit.df, nan=1), max(1, alpha * seasons)
    wins = np.zeros(len(chosen))
    for tables in group.seasons.draws(draws, rng):
        size = len(tables)
        values = np.pad(tables[:, chosen], [(0, 0), (0, 0), (0, 1)], constant_values=bound)
        values = values.clip(group.terms.worst, bound)
        weights = rng.dirichlet(np.ones(seasons + 1), (size, 1))
        if alpha == 1:
            indices = (values * weights).sum(axis=2)
        else:
            indices = lower_tail_mean(values, weights, alpha)
        lacking = np.maximum(df / rng.chisquare(df, (size, 1)) - (tail - 1) / (tail + 1), 0)
        scale = np.sqrt(lacking * group.seasons.spread / tail)
        indices += scale * rng.standard_normal(indices.shape)
        winners = indices == indices.max(axis=1, keepdims=True)
        wins += (winners / winners.sum(axis=1, keepdims=True)).sum(axis=0)
    return wins / draws, draws
