"""References with one plausible mistake each, to show that the tests can tell."""

import math

from tests.reference.duelling import Duelling
from tests.reference.phe import PHE


class StrictDuels(Duelling):
    def wins(self, challenger_sum, leader_sums):
        return challenger_sum > leader_sums


class ForcedOneRoundEarly(Duelling):
    def is_forced(self, count, rounds_played):
        return count < math.sqrt(math.log(rounds_played + 1))


class TiesToTheFirstArm(Duelling):
    def leaders(self, histories, previous_leader):
        return super().leaders(histories, previous_leader)[:1]


class ForgetsThePreviousLeader(Duelling):
    def leaders(self, histories, previous_leader):
        return super().leaders(histories, None)


class OneCoinTooManyAtTen(PHE):
    def pseudo_rewards(self, count):
        return super().pseudo_rewards(count) + (count == 10)
