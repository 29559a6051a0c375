"""Lowering for accelerators, which needs none."""

import jax
import pytest

import jaxbandits as jb
from jaxbandits import tuning
from tests.policies.catalogue import NAMES, built

ARMS = {
    "bernoulli": jb.arms.Bernoulli([0.2, 0.5, 0.6]),
    "continuous": jb.arms.Uniform([0.0, 0.1, 0.2], [0.8, 0.9, 1.0]),
}
# These refuse continuous arms, and get the nearest thing that they accept.
NEED_FINITE_SUPPORT = {"m-cvts", "multinomial-ts"}
FINITE = jb.arms.Empirical([[0.1, 0.5, 0.9], [0.3, 0.4]])
CPU_ONLY = ("inlineable", "xla_cpu_small_call")


def lowered(name, arms, platforms):
    objective = jb.objectives.Mean()
    cell = jb.Simulation(built(name), arms, horizon=1000, runs=512, objective=objective).cell
    with tuning.using(tuning.CPU if platforms == ["cpu"] else tuning.ACCELERATOR):
        # Plain lists, because an export records the structure of its arguments.
        leaves, structure = jax.tree.flatten(cell.sample_lane(512))

        def whole(leaves):
            chunk, setting = structure.unflatten(leaves)
            return jax.tree.leaves(chunk.play_block(chunk.start(setting), 0, 50))

        return jax.export.export(jax.jit(whole), platforms=platforms)(leaves).mlir_module()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ARMS)
@pytest.mark.parametrize("name", NAMES)
def test_every_policy_lowers_without_the_tricks_of_the_cpu(name, kind):
    arms = FINITE if kind == "continuous" and name in NEED_FINITE_SUPPORT else ARMS[kind]
    text = lowered(name, arms, ["cuda", "tpu"])
    assert "stablehlo.while" in text
    assert not [word for word in (*CPU_ONLY, "callback") if word in text]


def test_the_tricks_show_when_lowering_for_a_cpu():
    text = lowered("cvar-ucb", ARMS["continuous"], ["cpu"])
    assert all(word in text for word in CPU_ONLY)
