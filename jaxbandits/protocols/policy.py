"""The protocol of a policy."""

from typing import Any, ClassVar, Self

from jax import Array

from jaxbandits.module import Module
from jaxbandits.numerics.stream import Stream
from jaxbandits.protocols.setting import Setting


class Policy(Module):
    """Three pure functions over a state pytree. A policy's fields are its parameters.

    Write them for one run, and the engine maps them over runs with `jax.vmap`. A policy whose
    functions also accept a trailing run axis on every array says so with `run_axis = True`, and
    is then called once for all runs, which is faster.
    """

    run_axis: ClassVar[bool] = False
    objective_name: ClassVar[str | None] = None  # set if mean regret would misjudge the policy

    def check(self, setting: Setting) -> None:
        """Raise `InputError` if the policy does not apply. It runs before any compilation."""

    def is_valid(self, setting: Setting) -> Any:
        """Whether the parameters apply, for those that `check` cannot judge as they are traced."""
        return True

    def check_batches(self, batch_size: int) -> None:
        """Raise `InputError` if the policy cannot wait for `batch_size` > 1 rewards at a time."""

    def initial_pulls(self) -> Any:
        """How often the policy pulls each arm before it compares them; by default, never.

        Under batched feedback `select` cannot see the season's earlier pulls, so the engine makes
        these for it, round-robin.
        """
        return 0

    def sized(self) -> Self:
        """The policy with any static size fitted to its parameters, while they are not traced."""
        return self

    def init(self, setting: Setting) -> Any:
        """The state before the first pull."""
        raise NotImplementedError(f"{type(self).__name__} must define init(setting).")

    def select(self, state: Any, t: Array, rng: Stream) -> Array:
        """The arm to pull after `t` pulls, an integer from 0 to K - 1."""
        raise NotImplementedError(f"{type(self).__name__} must define select(state, t, rng).")

    def update(self, state: Any, arm: Array, reward: Array, rng: Stream) -> Any:
        """The state after `arm` has paid `reward`."""
        raise NotImplementedError(
            f"{type(self).__name__} must define update(state, arm, reward, rng)."
        )

    def log_probabilities(self, state: Any, t: Array) -> Array:
        """Optional: the `[K]` log chances with which `select` picks each arm, for gradients."""
        raise NotImplementedError

    def differentiable(self) -> tuple[str, ...]:
        """The fields in which `log_probabilities` is smooth: not one that feeds an argmax."""
        return ()

    def describe(self, state: Any) -> dict[str, Array]:
        """Small arrays that explain the next choice, which `jb.watch` keeps; by default, none."""
        return {}
