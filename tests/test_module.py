import jax
import jax.numpy as jnp
import pytest

import jaxbandits as jb
from jaxbandits.policies.block_samplers import LastBlock, RandomBlock
from jaxbandits.registry import ARMS, OBJECTIVES, POLICIES


def test_classes_with_like_fields_have_different_structures():
    assert jax.tree.structure(RandomBlock()) != jax.tree.structure(LastBlock())


def test_a_gradient_may_leave_the_range_of_its_parameter():
    gradient = jax.grad(lambda arms: -arms.mean().sum())(jb.arms.Bernoulli([0.2, 0.4]))
    assert gradient.means.tolist() == [-1, -1]


def test_an_invalid_traced_value_gives_nan():
    means = jax.jit(lambda means: jb.arms.Bernoulli(means).mean())(jnp.array([0.5, 1.5]))
    assert jnp.isnan(means).tolist() == [False, True]


def test_study_names_are_python_names():
    for name, builder in POLICIES.items():
        if builder.__module__.startswith("jaxbandits."):
            assert getattr(jb.policies, name.replace("-", "_")) is builder
    assert ARMS["gaussian"] is jb.arms.Gaussian


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("rb_sda", {}, "Did you mean 'rb-sda'"),
        ("rb-sda", {"forced_explore": True}, "Did you mean 'forced_exploration'"),
        ("rb-sda", {"forced_exploration": "no"}, "must be true or false"),
        ("thompson", {}, "needs a value for 'family'"),
        ("thompson", {"family": "Gausian"}, "Did you mean 'gaussian'"),
    ],
)
def test_the_registry_names_the_mistake(name, keywords, message):
    with pytest.raises(ValueError, match=message):
        POLICIES.build(name, **keywords)


def test_an_undeclared_parameter_is_refused_rather_than_lost():
    class Fixed(jb.extend.Policy):
        def __init__(self, arm):
            self.arm = arm

    with pytest.raises(ValueError, match="Fixed has no field 'arm'"):
        jax.tree.leaves(Fixed(1))
    with pytest.raises(ValueError, match="no field 'A'"):
        jb.policies.phe().replace(A=3)


def test_a_users_subclass_is_taken_to_be_written_for_one_run():
    class Mine(jb.arms.Gaussian):
        pass

    assert not Mine([0.0]).run_axis


def test_names_split_at_words():
    assert {"student-t", "clipped-gaussian"} <= set(ARMS)
    assert "cvar" in OBJECTIVES


def test_a_policy_for_another_objective_is_not_judged_by_the_mean_unasked():
    with pytest.raises(ValueError, match="made for the 'extreme' objective"):
        jb.simulate(jb.policies.max_median(), jb.arms.Bernoulli([0.5, 0.6]), horizon=5, runs=1)
