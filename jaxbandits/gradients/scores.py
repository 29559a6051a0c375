"""The score-function term of the gradient, gathered while the runs advance."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.module import Module, static
from jaxbandits.numerics.axes import pick
from jaxbandits.numerics.fusion import materialize
from jaxbandits.protocols import Arms, Policy, Pull, Recorder, Setting


class ScoreSums(Module):
    """Each list has an array `[*leaf.shape, runs]` for each leaf that is differentiated."""

    of_rewards: list[Array]  # Σ ∇ log p(reward), so far
    of_choices: list[Array]  # Σ ∇ log π(arm), so far
    terms: list[Array]  # Σ_t (regret at t - baseline) × the scores that came before it


class Scores(Recorder):
    """Gathers Σ_t score_t × (regret after t - baseline), forwards, so that no step is stored.

    The baseline at each step is the mean regret of the chunk's other runs. It is independent of
    the run's own scores, and so adds no bias.

    Attributes:
        arms: the problems, with `[K, runs]` parameters.
        gaps: `[K, runs]`.
        arm_leaves, policy_leaves: the places, among the leaves, of those to differentiate.
    """

    arms: Arms
    gaps: Array
    arm_leaves: tuple[int, ...] = static()
    policy_leaves: tuple[int, ...] = static()

    def init(self, setting: Setting, policy: Policy, state: Any) -> ScoreSums:
        arm, reward = jnp.zeros(setting.batch, jnp.int32), jnp.zeros(setting.batch, float)
        pull = Pull(jnp.int32(0), policy, state, arm, reward)
        shapes = jax.eval_shape(lambda: (self._of_reward(pull), self._of_choice(pull)))
        of_rewards, of_choices = jax.tree.map(jnp.zeros_like, shapes)
        return ScoreSums(of_rewards, of_choices, of_rewards + of_choices)

    def update(self, record: ScoreSums, pull: Pull) -> ScoreSums:
        regret = pick(self.gaps, pull.arm)
        if (runs := len(regret)) > 1:
            regret = materialize((regret - regret.mean()) * (runs / (runs - 1)))
        # A choice causes its own step's regret. A reward can only cause that of later steps.
        of_choices = jax.tree.map(jnp.add, record.of_choices, self._of_choice(pull))
        causes = record.of_rewards + of_choices
        terms = jax.tree.map(lambda term, cause: term + regret * cause, record.terms, causes)
        of_rewards = jax.tree.map(jnp.add, record.of_rewards, self._of_reward(pull))
        return ScoreSums(of_rewards, of_choices, terms)

    def _of_reward(self, pull: Pull) -> list[Array]:
        def score(arms: Arms, arm: Array, reward: Array) -> list[Array]:
            def log_likelihood(chosen: list[Array]) -> Array:
                law = with_leaves(arms, self.arm_leaves, chosen)
                mass, density = law.log_mass(reward), law.log_density(reward)
                pulled = jnp.arange(len(mass)) == arm
                return jnp.where(pulled, jnp.where(mass > -jnp.inf, mass, density), 0).sum()

            return jax.grad(log_likelihood)(leaves_at(arms, self.arm_leaves))

        if not self.arm_leaves:
            return []
        axes = jax.tree.map(lambda _: None, self.arms).map_parameters(lambda *_: -1)
        return jax.vmap(score, (axes, 0, 0), -1)(self.arms, pull.arm, pull.reward)

    def _of_choice(self, pull: Pull) -> list[Array]:
        def log_chance(chosen: list[Array]) -> Array:
            policy = with_leaves(pull.policy, self.policy_leaves, chosen)
            return pick(policy.log_probabilities(pull.state, pull.t), pull.arm)

        if not self.policy_leaves:
            return []
        scores = jax.jacfwd(log_chance)(leaves_at(pull.policy, self.policy_leaves))
        return [jnp.moveaxis(score, 0, -1) for score in scores]


def leaves_at(tree: Any, places: tuple[int, ...]) -> list[Any]:
    """Some of a pytree's leaves."""
    leaves = jax.tree.leaves(tree)
    return [leaves[place] for place in places]


def with_leaves(tree: Any, places: tuple[int, ...], values: list[Any]) -> Any:
    """The pytree with some of its leaves replaced."""
    leaves, structure = jax.tree.flatten(tree)
    changes = dict(zip(places, values, strict=True))
    return jax.tree.unflatten(
        structure, [changes.get(place, leaf) for place, leaf in enumerate(leaves)]
    )
