"""Median-of-means duels and extreme bandits, from whole histories."""

import math
from fractions import Fraction

import numpy as np

from tests.reference.duelling import Duelling


def median_of_means(rewards):
    groups = max(1, math.ceil(math.log(len(rewards))))
    groups -= groups % 2 == 0
    return np.median([math.fsum(part) / len(part) for part in np.array_split(rewards, groups)])


class MedianDuelling(Duelling):
    """Its sampler gives the equally likely starts of the leader's block."""

    def duel_outcomes(self, arm, challenger, leader, rounds_played):
        size = len(challenger)
        if self.forced_exploration and self.is_forced(size, rounds_played):
            return [(arm, True, 1.0)]
        blocks = [leader[start : start + size] for start in self.sampler(len(leader) - size)]
        chance = np.mean([median_of_means(challenger) >= median_of_means(b) for b in blocks])
        return [(arm, won, p) for won, p in [(True, chance), (False, 1 - chance)] if p > 0]


def qomax(rows, q):
    return sorted(map(max, rows))[math.ceil(Fraction(str(q)) * len(rows)) - 1]


def qomax_etc(table, q):
    """The length of the exploration, and the arm that is pulled after it."""
    log = math.log(table.shape[1])
    rows, columns = math.floor(log**2) + 1, math.floor(log) + 1
    scores = [qomax(own[: rows * columns].reshape(rows, columns), q) for own in table]
    return len(table) * rows * columns, np.argmax(scores)


def qomax_sda(table, q):
    """Yield the pull counts after each round that ends within the horizon."""
    streams = [iter([*own, *own]) for own in table]
    cells = [[[next(stream)]] for stream in streams]
    arms, round_ = range(len(table)), 1

    def add_row(arm):
        cells[arm].append([next(streams[arm]) for _ in cells[arm][0]])

    while sum(counts := [len(own) * len(own[0]) for own in cells]) <= table.shape[1]:
        yield counts
        round_ += 1
        n = [len(own[0]) for own in cells]
        leader = max(arms, key=lambda k: (n[k], qomax(cells[k], q)))
        selected = []
        for k in arms:
            rival = [row[-n[k] :] for row in cells[leader][: len(cells[k])]]
            wins = k != leader and qomax(cells[k], q) >= qomax(rival, q)
            if wins or n[k] <= max(5, math.log(round_) ** 1.5):
                selected.append(k)
        for k in selected or [leader]:
            for row in cells[k]:
                row.append(next(streams[k]))
            while set(selected) - {leader} and len(cells[k]) ** 3 < (n[k] + 1) ** 2:
                add_row(k)
        while len(cells[leader]) < max(map(len, cells)):
            add_row(leader)


def max_median_scores(histories):
    fewest = min(map(len, histories))
    return np.array([np.sort(own)[-math.ceil(len(own) / fewest)] for own in histories])


def threshold_ascent_scores(arms, rewards, num_arms, horizon, s, delta):
    largest = np.argsort(-rewards, kind="stable")[:s]
    n = np.bincount(arms, minlength=num_arms)
    p = np.bincount(arms[largest], minlength=num_arms) / n
    a = math.log(2 * num_arms * horizon / delta)
    return p + (a + np.sqrt(2 * n * p * a + a**2)) / n
