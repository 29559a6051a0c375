"""Policies that forget, which need the order of all pulls and not just each arm's rewards.

`next_rounds(log, num_arms, memory)` lists the rounds that may follow the `(arm, reward)` pairs of
`log`. Means are fractions, so ties are exact.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tests.reference.play import Round, first_round


def mean(rewards):
    return Fraction(sum(rewards)) / len(rewards)


def by_arm(log, num_arms):
    return [[reward for arm, reward in log if arm == k] for k in range(num_arms)]


def leaders(histories, eligible, previous):
    ranks = {arm: (len(histories[arm]), sum(histories[arm])) for arm in eligible}
    tied = [arm for arm in eligible if ranks[arm] == max(ranks.values())]
    return [previous] if previous in tied else tied


@dataclass
class LimitedMemory:
    scale: float
    base: int

    def next_rounds(self, log, num_arms, memory):
        previous, r, lengths, pulled = memory or (None, 1, (0,) * num_arms, range(num_arms))
        limit = math.floor(self.scale * math.log(r) ** 2 + self.base)
        lengths = tuple(min(n + (arm in pulled), limit) for arm, n in enumerate(lengths))
        histories = by_arm(log, num_arms)
        buffers = [history[-n:] for history, n in zip(histories, lengths, strict=True)]
        for leader in leaders(histories, range(num_arms), previous):
            winners = [
                arm
                for arm, history in enumerate(histories)
                if len(history) < len(histories[leader])
                and (
                    len(history) < math.sqrt(math.log(r))
                    or mean(buffers[arm]) >= mean(buffers[leader][-lengths[arm] :])
                )
            ]
            arms = frozenset(winners or [leader])
            yield Round(arms, (leader, r + 1, lengths, arms))


@dataclass
class SlidingWindow:
    """`without` names a rule to leave out, to show that a test exercises it."""

    window: int
    without: str = ""

    def next_rounds(self, log, num_arms, memory):
        # The past holds the (leader, arms pulled) of the latest rounds.
        r, past = memory or (1, ((None, frozenset(range(num_arms))),))
        histories = by_arm(log[-self.window :], num_arms)
        patience = math.floor((num_arms - 1) * math.log(self.window) ** 2)
        for leader in leaders(histories, self.eligible(histories, r, *past[-1]), past[-1][0]):
            due = [
                arm
                for arm, history in enumerate(histories)
                if self.is_forced(history)
                or (arm != leader and self.wins(history, histories[leader]))
                or (arm != leader and self.is_neglected(history, arm, leader, past, patience))
            ]
            arms = frozenset(due or [leader])
            yield Round(arms, (r + 1, (*past, (leader, arms))[-patience - 1 :]))

    def eligible(self, histories, r, previous, pulled):
        share, every_arm = min(r, self.window) / len(histories), range(len(histories))
        if previous is None or self.without == "restriction":
            return every_arm
        if len(histories[previous]) < share / 2:
            return every_arm
        return {previous} | {arm for arm in pulled if len(histories[arm]) >= share}

    def is_forced(self, history):
        level = 1 if self.without == "forcing" else math.log(self.window) ** (1 / 3)
        return len(history) < level

    def wins(self, history, leader):
        if not history or not leader:
            return True
        own, block = mean(history), mean(leader[-len(history) :])
        return own > block if self.without == "ties" else own >= block

    def is_neglected(self, history, arm, leader, past, patience):
        if self.without == "diversity" or len(history) > math.log(self.window) ** 2:
            return False
        quiet = [led == leader and not {leader, arm} & arms for led, arms in past]
        return len(quiet) >= patience and all(quiet[len(quiet) - patience :])


@dataclass
class WindowedKLUCB:
    window: int
    klucb: object

    def next_rounds(self, log, num_arms, memory):
        indices = np.array(
            [
                self.klucb.bound(np.mean(own), math.log(len(log)) / len(own)) if own else np.inf
                for own in by_arm(log[-self.window :], num_arms)
            ]
        )
        best = np.flatnonzero(indices >= indices.max() - self.klucb.slack)
        return [Round(frozenset([arm])) for arm in best.tolist()]


def first_forbidden_pull(policy, table, pulls):
    """The time of the first of `pulls` that the policy cannot make; None if there is none."""
    log, counts, unfinished = [], [0] * len(table), {first_round(table)}
    for time, arm in enumerate(np.asarray(pulls).tolist()):
        possible = {round_ for round_ in unfinished if round_.arms}
        for finished in unfinished - possible:
            possible.update(policy.next_rounds(log, len(table), finished.memory))
        unfinished = {Round(arms - {arm}, memory) for arms, memory in possible if arm in arms}
        if not unfinished:
            return time
        log.append((arm, float(table[arm][counts[arm]])))
        counts[arm] += 1
    return None
