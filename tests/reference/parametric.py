"""Thompson sampling and IMED."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, ndtr, rel_entr

from tests.reference.index import ContinuousIndex, DeterministicIndex, counts_and_sums

GRID_POINTS = 400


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
