"""Follow the leader, UCB, and explore then commit."""

from dataclasses import dataclass

import numpy as np

from tests.reference.index import DeterministicIndex, counts_and_sums
from tests.reference.play import Round


@dataclass
class UCB(DeterministicIndex):
    """Follow the leader is c = 0."""

    c: float

    def indices(self, histories):
        counts, sums = counts_and_sums(histories)
        return sums / counts + np.sqrt(self.c * np.log(counts.sum()) / counts)


@dataclass
class ExploreThenCommit:
    pulls: int

    def next_rounds(self, histories, chosen):
        if chosen is not None:
            return {Round(frozenset([chosen]), chosen): 1.0}
        if len(histories[0]) < self.pulls:
            return {Round(frozenset(range(len(histories)))): 1.0}
        _, sums = counts_and_sums(histories)
        best = np.flatnonzero(sums == sums.max()).tolist()
        return {Round(frozenset([arm]), arm): 1 / len(best) for arm in best}
