"""Expected regrets that are known exactly, and their gradients."""

from functools import cache
from itertools import product

import numpy as np
from scipy.stats import norm

from tests.reference.play import law_of_counts


def explore_then_commit(gap, sd, pulls=10, horizon=1000):
    wrong = norm.cdf(-gap / sd * np.sqrt(pulls / 2))
    return pulls * gap + (horizon - 2 * pulls) * gap * wrong


def enumerated(reference, horizon):
    """The regret on two Bernoulli arms as a function of their means, summed over all rewards."""

    @cache
    def counts_on(table):
        rewards = np.pad(np.reshape(table, (2, -1)), [(0, 0), (0, 2)])
        law = law_of_counts(reference, rewards, horizon)
        return sum(chance * np.array(counts) for counts, chance in law.items())

    # An arm has at most T - 1 pulls, and the reward of the last pull changes nothing.
    tables = list(product((0, 1), repeat=2 * (horizon - 2)))
    ones = np.reshape(tables, (len(tables), 2, -1)).sum(axis=2)
    counts = np.array([counts_on(table) for table in tables])

    def regret(means):
        chances = (means**ones * (1 - means) ** (horizon - 2 - ones)).prod(axis=1)
        return chances @ counts @ (means.max() - means)

    return regret


def gradient_of(function, point, step=1e-5):
    point = np.asarray(point, float)
    moves = step * np.eye(len(point))
    return np.array([function(point + m) - function(point - m) for m in moves]) / (2 * step)
