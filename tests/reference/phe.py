"""Perturbed-history exploration."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tests.reference.index import DiscreteIndex


@dataclass
class PHE(DiscreteIndex):
    a: float

    def pseudo_rewards(self, count):
        # The decimal that was typed: in binary, 1.1 × 50 is a little more than 55.
        return math.ceil(Fraction(str(self.a)) * count)

    def atoms(self, history):
        coins = self.pseudo_rewards(len(history))
        heads = np.arange(coins + 1)
        masses = np.array([math.comb(coins, n) / 2**coins for n in range(coins + 1)])
        return (history.sum() + heads) / (len(history) + coins), masses
