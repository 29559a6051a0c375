"""Sub-sampling duelling algorithms.

A sampler maps the leader's rewards and a size to the sums of its equally likely sub-samples.
Duels compare sums, not means: the sizes are equal, and sums of discrete rewards tie exactly.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from tests.reference.play import Round


def block_sums(rewards, size):
    """The sum of every run of `size` consecutive rewards, oldest first."""
    prefix = np.concatenate([[0.0], rewards.cumsum()])
    return prefix[size:] - prefix[:-size]


def random_block(rewards, size):
    # Offsets run from 0 to N − n − 1, which leaves out the newest block.
    return block_sums(rewards, size)[:-1]


def last_block(rewards, size):
    return rewards[-size:].sum(keepdims=True)


def worst_block(rewards, size):
    return block_sums(rewards, size).min(keepdims=True)


@dataclass
class Duelling:
    sampler: Callable
    forced_exploration: bool = False

    def next_rounds(self, histories, memory):
        previous_leader, rounds_played = memory or (None, 1)
        # Counting rounds only when they matter keeps the exact law's state space small.
        next_count = rounds_played + self.forced_exploration
        leaders = self.leaders(histories, previous_leader)
        rounds = Counter()
        for leader in leaders:
            outcomes = [
                self.duel_outcomes(arm, history, histories[leader], rounds_played)
                for arm, history in enumerate(histories)
                if len(history) < len(histories[leader])
            ]
            for outcome in product(*outcomes):
                winners = frozenset(arm for arm, won, _ in outcome if won)
                round_ = Round(winners or frozenset([leader]), (leader, next_count))
                rounds[round_] += math.prod(chance for _, _, chance in outcome) / len(leaders)
        return rounds

    def leaders(self, histories, previous_leader):
        most = max(map(len, histories))
        sums = {arm: history.sum() for arm, history in enumerate(histories) if len(history) == most}
        tied = [arm for arm, total in sums.items() if total == max(sums.values())]
        return [previous_leader] if previous_leader in tied else tied

    def duel_outcomes(self, arm, challenger, leader, rounds_played):
        if self.forced_exploration and self.is_forced(len(challenger), rounds_played):
            return [(arm, True, 1.0)]
        wins = self.wins(challenger.sum(), self.sampler(leader, len(challenger)))
        chance = np.count_nonzero(wins) / len(wins)
        return [(arm, won, p) for won, p in [(True, chance), (False, 1 - chance)] if p > 0]

    def is_forced(self, count, rounds_played):
        return count < math.sqrt(math.log(rounds_played))

    def wins(self, challenger_sum, leader_sums):
        return challenger_sum >= leader_sums
