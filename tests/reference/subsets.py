"""The duelling policies that sample without replacement or by a fixed sequence."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, permutations

import numpy as np

from tests.reference.duelling import Duelling, block_sums
from tests.reference.play import Round


def subset_sums(rewards, size):
    return np.array([sum(subset) for subset in combinations(rewards.tolist(), size)])


def van_der_corput(r):
    digits = f"{r:b}"
    return Fraction(int(digits[::-1], 2), 2 ** len(digits))


class LowDiscrepancyDuelling(Duelling):
    def __init__(self):
        # Forcing makes the base class count rounds, and has no other effect here.
        super().__init__(sampler=None, forced_exploration=True)

    def duel_outcomes(self, arm, challenger, leader, rounds_played):
        offset = math.floor(van_der_corput(rounds_played) * (len(leader) - len(challenger)))
        return [(arm, challenger.sum() >= block_sums(leader, len(challenger))[offset], 1.0)]


class BESA:
    def next_rounds(self, histories, memory):
        def first_wins(a, b):
            size = min(len(histories[a]), len(histories[b]))
            difference = subset_sums(histories[a], size)[:, None] - subset_sums(histories[b], size)
            return (np.sign(difference).mean() + 1) / 2

        pairs = list(permutations(range(len(histories)), 2))
        chances = {pair: first_wins(*pair) for pair in pairs}
        orders = list(permutations(range(len(histories))))
        winners = Counter()

        def play(queue, probability):
            if len(queue) == 1:
                winners[Round(frozenset(queue))] += probability
                return
            a, b, *waiting = queue
            play([*waiting, a], probability * chances[a, b])
            play([*waiting, b], probability * chances[b, a])

        for order in orders:
            play(order, 1 / len(orders))
        return +winners
