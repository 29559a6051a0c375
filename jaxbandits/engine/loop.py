"""The one loop over pulls."""

from typing import Any, Self

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.engine.vectorise import run_axis_last, sample_all_runs, with_run_axis
from jaxbandits.module import Module
from jaxbandits.numerics.fusion import materialize
from jaxbandits.numerics.stream import Stream
from jaxbandits.protocols import Arms, Policy, Pull, Recorder, Setting


class Progress(Module):
    """All that changes while a chunk runs."""

    t: Array
    slot: Array  # the next checkpoint
    state: Any
    record: Any
    snapshots: Any  # the record at each checkpoint reached, along a new first axis


class Chunk(Module):
    """Runs that advance together, and all that stays fixed while they do."""

    policy: Policy
    arms: Arms  # parameters are [K, runs]
    recorder: Recorder
    key_words: tuple[Any, Any]  # [runs] each
    checkpoints: Any  # rising

    @classmethod
    def of(
        cls,
        policy: Policy,
        problems: Arms,
        recorder: Recorder,
        key_words: tuple[Any, Any],
        checkpoints: Any,
    ) -> Self:
        """The chunk that plays `problems`, whose parameters are `[runs, K]`."""
        return cls(with_run_axis(policy), run_axis_last(problems), recorder, key_words, checkpoints)

    def start(self, setting: Setting) -> Progress:
        """The runs before their first pull."""
        setting = setting.replace(batch=self.key_words[0].shape)
        state = self.policy.init(setting)
        record = self.recorder.init(setting, self.policy, state)
        snapshots = jax.tree.map(
            lambda leaf: jnp.zeros((len(self.checkpoints), *leaf.shape), leaf.dtype),
            self.recorder.snapshot(record),
        )
        zero = jnp.int32(0)
        progress = Progress(zero, zero, state, record, snapshots)
        # A weakly typed leaf would change type in the loop, and cause a second compilation.
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), progress)

    def advance(self, progress: Progress, stop: Array) -> Progress:
        """Pull until `stop` pulls are made, which is at most the last checkpoint.

        It is a `lax.scan` over pulls but for its length, which is traced. One compilation thus
        serves blocks of any length, and a chunk whose runs have all stopped skips to the end.
        """
        checkpoints = jnp.asarray(self.checkpoints)

        def to_next_checkpoint(progress: Progress) -> Progress:
            slot = progress.slot
            end = jnp.minimum(checkpoints[slot], stop)
            _, state, record = jax.lax.while_loop(
                lambda carry: (carry[0] < end) & ~jnp.all(self.recorder.stopped(carry[2])),
                lambda carry: self._pull(*carry),
                (progress.t, progress.state, progress.record),
            )
            # A block that stops short leaves a snapshot that the next block overwrites.
            snapshots = jax.tree.map(
                lambda kept, leaf: kept.at[slot].set(leaf),
                progress.snapshots,
                self.recorder.snapshot(record),
            )
            return Progress(end, slot + (end == checkpoints[slot]), state, record, snapshots)

        return jax.lax.while_loop(lambda progress: progress.t < stop, to_next_checkpoint, progress)

    def _pull(self, t: Array, state: Any, record: Any) -> tuple[Array, Any, Any]:
        rng = Stream.of_runs(self.key_words).at_step(t)
        select_rng, reward_rng, update_rng = rng.split(3)

        arm = self.policy.select(state, t, select_rng)
        chex.assert_shape(arm, rng.batch, custom_message="select must return one arm.")
        chex.assert_type(arm, int, custom_message="select must return an integer.")
        arm = arm.astype(jnp.int32)
        reward = sample_all_runs(self.arms, arm, reward_rng)
        chex.assert_shape(reward, rng.batch, custom_message="sample must return one reward.")
        reward = materialize(reward.astype(float))

        record = self.recorder.update(record, Pull(t, self.policy, state, arm, reward))
        return t + 1, self.policy.update(state, arm, reward, update_rng), record
