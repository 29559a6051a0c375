"""The loops that any reference policy is played in.

Rewards come from a table: `table[k, n]` is the reward of arm k at its pull n + 1. Play goes in
rounds, each a set of arms pulled once in random order; the first round pulls every arm.

A reference policy has one method, `next_rounds(histories, memory)`, which maps every `Round` that
may come next to its probability. `memory` is None after the first round.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import combinations
from typing import NamedTuple

import numpy as np


class Round(NamedTuple):
    arms: frozenset[int]
    memory: Hashable = None


def first_round(table):
    return Round(frozenset(range(len(table))))


def histories_at(table, counts):
    return [rewards[:count] for rewards, count in zip(table, counts, strict=True)]


def law_of_counts(policy, table, horizon):
    """The exact probability of each tuple of pull counts at the horizon."""
    table = np.asarray(table, np.float64)
    law = Counter()
    states_by_time = defaultdict(Counter)

    def play_round(counts, round_, probability):
        # A round cut at the horizon pulls a uniform subset of its arms.
        size = min(len(round_.arms), horizon - sum(counts))
        subsets = list(combinations(round_.arms, size))
        for pulled in subsets:
            after = tuple(count + (arm in pulled) for arm, count in enumerate(counts))
            states_by_time[sum(after)][after, round_.memory] += probability / len(subsets)

    play_round((0,) * len(table), first_round(table), 1.0)
    for time in range(horizon):
        for (counts, memory), probability in states_by_time.pop(time, {}).items():
            for round_, chance in policy.next_rounds(histories_at(table, counts), memory).items():
                play_round(counts, round_, probability * chance)
    for (counts, _), probability in states_by_time[horizon].items():
        law[counts] += probability
    return law


def first_forbidden_pull(policy, table, pulls):
    """Follow `pulls`, and describe the first that the policy cannot make; None if there is none.

    Random ties can leave several rounds that explain the pulls so far, so all are kept.
    """
    table = np.asarray(table, np.float64)
    counts = [0] * len(table)
    unfinished = {first_round(table)}
    for time, arm in enumerate(np.asarray(pulls).tolist()):
        possible = {round_ for round_ in unfinished if round_.arms}
        for finished in unfinished - possible:
            possible.update(policy.next_rounds(histories_at(table, counts), finished.memory))
        unfinished = {Round(arms - {arm}, memory) for arms, memory in possible if arm in arms}
        if not unfinished:
            allowed = sorted(set().union(*(round_.arms for round_ in possible)))
            return f"pull {time} is arm {arm}, not one of {allowed}; the counts are {counts}"
        counts[arm] += 1
    return None
