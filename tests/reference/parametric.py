"""Thompson sampling, IMED and kl-UCB."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, gammainc, gammaincc, ndtr, rel_entr

from tests.reference.index import ContinuousIndex, DeterministicIndex, counts_and_sums

GRID_POINTS = 400
POSITIVE_GRID = np.geomspace(1e-12, 1e8, 10_000)


@dataclass
class BernoulliThompson(ContinuousIndex):
    """For rewards that are 0 or 1."""

    prior: float = 1.0

    def cdfs(self, histories):
        counts, sums = (column[:, None] for column in counts_and_sums(histories))
        grid = np.linspace(0, 1, GRID_POINTS)
        return betainc(self.prior + sums, self.prior + counts - sums, grid)


@dataclass
class GaussianThompson(ContinuousIndex):
    sd: float

    def cdfs(self, histories):
        counts, sums = (column[:, None] for column in counts_and_sums(histories))
        means, sds = sums / counts, self.sd / np.sqrt(counts)
        grid = np.linspace((means - 6 * sds).min(), (means + 6 * sds).max(), GRID_POINTS)
        return ndtr((grid - means) / sds)


@dataclass
class PoissonThompson(ContinuousIndex):
    prior: float = 0.5

    def cdfs(self, histories):
        counts, sums = (column[:, None] for column in counts_and_sums(histories))
        return gammainc(self.prior + sums, counts * POSITIVE_GRID)


@dataclass
class ExponentialThompson(ContinuousIndex):
    prior: float = 0.0

    def cdfs(self, histories):
        counts, sums = (column[:, None] for column in counts_and_sums(histories))
        return gammaincc(self.prior + counts, sums / POSITIVE_GRID)


def poisson_kl(p, q):
    return q - p + rel_entr(p, q)


def exponential_kl(p, q):
    return p / q - 1 - np.log(p / q)


def bernoulli_kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def gaussian_kl(sd):
    return lambda p, q: (p - q) ** 2 / (2 * sd**2)


@dataclass
class IMED(DeterministicIndex):
    kl: Callable

    def indices(self, histories):
        counts, sums = counts_and_sums(histories)
        means = sums / counts
        return -(counts * self.kl(means, means.max()) + np.log(counts))


@dataclass
class KLUCB(DeterministicIndex):
    kl: Callable
    highest: float = 1e9

    def indices(self, histories):
        counts, sums = counts_and_sums(histories)
        levels = np.log(counts.sum()) / counts
        return np.array([self.bound(*pair) for pair in zip(sums / counts, levels, strict=True)])

    def bound(self, mean, level):
        if self.kl(mean, self.highest) <= level:
            return self.highest
        return brentq(lambda q: self.kl(mean, q) - level, mean, self.highest)
