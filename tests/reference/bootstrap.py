"""The plain bootstrap, Giro and ReBoot."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from tests.reference.index import ContinuousIndex, DiscreteIndex


@dataclass
class Giro(DiscreteIndex):
    """For rewards that are multiples of 1 / `steps`. The plain bootstrap is a = 0."""

    a: float
    steps: int

    def atoms(self, history):
        fewer = math.floor(self.a * len(history))
        round_up = self.a * len(history) - fewer
        law = Counter()
        for pairs, chance in [(fewer, 1 - round_up), (fewer + 1, round_up)]:
            urn = np.round(np.concatenate([history, [0, 1] * pairs]) * self.steps).astype(int)
            masses = np.ones(1)
            for _ in urn:
                masses = np.convolve(masses, np.bincount(urn) / len(urn))
            for total, mass in enumerate(masses):
                law[total / (len(urn) * self.steps)] += chance * mass
        return np.array(list(law)), np.array(list(law.values()))


@dataclass
class ReBoot(ContinuousIndex):
    sigma: float

    def cdfs(self, histories):
        means = np.array([[history.mean()] for history in histories])
        sds = np.array([[self.spread(history)] for history in histories])
        grid = np.linspace((means - 6 * sds).min(), (means + 6 * sds).max(), 2000)
        return ndtr((grid - means) / sds)

    def spread(self, history):
        size = len(history) + 2
        return math.sqrt(((history - history.mean()) ** 2).sum() + 2 * size * self.sigma**2) / size
