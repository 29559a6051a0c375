"""Duels that compare medians of block means."""

import math

import jax.numpy as jnp
from jax import Array

from jaxbandits.errors import InputError
from jaxbandits.module import Module, static
from jaxbandits.numerics.axes import leading_index, one_hot, pick
from jaxbandits.numerics.block_sums import BlockSums
from jaxbandits.numerics.exact_sums import Accounting
from jaxbandits.numerics.fusion import materialize
from jaxbandits.numerics.order import nth_smallest
from jaxbandits.numerics.stream import Stream
from jaxbandits.policies.block_samplers import BlockSampler, LastBlock, RandomBlock
from jaxbandits.policies.sda import SDA, Duels, Sampler
from jaxbandits.protocols import Policy, Setting
from jaxbandits.registry import POLICIES

# The least n that is cut into 3, 5, 7, ... groups.
THRESHOLDS = tuple(math.ceil(math.exp(groups - 1)) for groups in range(3, 23, 2))


class Medians(Module):
    """The rewards, in units, and each arm's median of means before the `newest` arm's last pull."""

    sums: BlockSums
    own: Array  # [K, ...]
    newest: Array
    accounting: Accounting
    thresholds: tuple[int, ...] = static()


class MedianOfMeans(Sampler):
    """Compares medians of means, on the leader's side of the block that `blocks` picks."""

    blocks: BlockSampler

    @property
    def run_axis(self) -> bool:  # type: ignore[override]
        return self.blocks.run_axis

    def init(self, setting: Setting) -> Medians:
        return Medians(
            BlockSums.empty(setting.shape, setting.horizon),
            jnp.zeros(setting.shape, float),
            jnp.zeros(setting.batch, jnp.int32),
            setting.accounting,
            # A challenger has at most half of the rewards.
            tuple(size for size in THRESHOLDS if 2 * size <= setting.horizon),
        )

    def observe(self, memory: Medians, arm: Array, reward: Array) -> Medians:
        term = memory.accounting.term(reward).astype(float)
        return memory.replace(sums=memory.sums.add(arm, term), newest=arm)

    def judge(self, memory: Medians, duels: Duels, rng: Stream) -> tuple[Array, Medians]:
        def with_newest(of_leader: Array, of_newest: Array) -> Array:
            return jnp.concatenate([jnp.where(duels.held, of_leader, 0), of_newest[None]])

        medians = _medians_of_means(
            memory,
            arm=with_newest(duels.leader, memory.newest),
            start=with_newest(self.blocks.start(duels, rng), 0 * memory.newest),
            size=with_newest(duels.sizes, pick(duels.sizes, memory.newest)),
        )
        own = jnp.where(one_hot(memory.newest, len(memory.own)), medians[-1], memory.own)
        return own >= medians[:-1], memory.replace(own=own)


def _medians_of_means(memory: Medians, arm: Array, start: Array, size: Array) -> Array:
    """The median of means of the `size` rewards of `arm` after its first `start`."""
    groups = sum((2 * (size >= n).astype(jnp.int32) for n in memory.thresholds), 1 + 0 * size)
    arm, start, groups, (length, spare) = materialize((arm, start, groups, divmod(size, groups)))
    place = jnp.minimum(leading_index(2 * len(memory.thresholds) + 2, size.ndim), groups)
    edges = materialize(start + place * length + jnp.minimum(place, spare))
    means = memory.sums.between(arm, edges) / jnp.maximum(edges[1:] - edges[:-1], 1)
    return nth_smallest(means, groups, (groups + 1) >> 1)


@POLICIES.register
def median_of_means_sda(block: str = "random", forced_exploration: bool = True) -> Policy:
    """Median-of-means duels: this project's own variant of SDA, with no guarantee.

    A challenger with n rewards faces a "random" or the "last" `block` of n of the leader's. Each
    side is cut into b consecutive groups, as even as can be and the longer ones first, and the
    medians of the groups' means are compared. b is the largest odd number up to max(1, ⌈log n⌉).
    See `SDA` for the rounds.
    """
    if block not in ("random", "last"):
        raise InputError(f'block must be "random" or "last", but is {block!r}.')
    return SDA(MedianOfMeans(LastBlock() if block == "last" else RandomBlock()), forced_exploration)
