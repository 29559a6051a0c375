import jax.numpy as jnp
import pytest

import jaxbandits as jb
from jaxbandits.extend import IndexPolicy, Tally
from jaxbandits.registry import POLICIES
from tests.policies.catalogue import NAMES, built


class Greedy(IndexPolicy):
    def index(self, tally, t, rng):
        return tally.means


class FirstOfTies(Greedy):
    def select(self, tally, t, rng):
        return jnp.argmax(jnp.where(tally.counts == 0, jnp.inf, tally.means))


class CountsFromOne(Greedy):
    def select(self, tally, t, rng):
        return super().select(tally, t, rng) + 1


class ChangesItsState(Greedy):
    def update(self, tally, arm, reward, rng):
        return Tally.empty((len(tally.counts) + 1,))


class MixesRuns(Greedy):
    run_axis = True

    def index(self, tally, t, rng):
        return jnp.abs(tally.means - tally.means.ravel()[0])


@pytest.mark.parametrize("name", NAMES)
def test_every_built_in_policy_conforms(name):
    jb.testing.check_policy(built(name))


def test_the_catalogue_is_complete():
    assert set(NAMES) == set(POLICIES)


@pytest.mark.parametrize(
    ("policy", "rule"),
    [
        (FirstOfTies(), "ties must favour no arm"),
        (CountsFromOne(), "from 0 to K - 1"),
        (ChangesItsState(), "update must keep the structure"),
        (MixesRuns(), "only on its own state"),
    ],
)
def test_a_broken_rule_is_named(policy, rule):
    with pytest.raises(AssertionError, match=rule):
        jb.testing.check_policy(policy)
