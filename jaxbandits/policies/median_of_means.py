"""Duels that compare medians of block means."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.errors import InputError
from jaxbandits.module import Module, static
from jaxbandits.numerics.axes import leading_index, one_hot, pick, where
from jaxbandits.numerics.block_sums import BlockSums
from jaxbandits.numerics.exact_sums import Accounting
from jaxbandits.numerics.fusion import materialize
from jaxbandits.numerics.order import nth_smallest
from jaxbandits.numerics.stream import Stream
from jaxbandits.numerics.wide import Wide
from jaxbandits.policies.block_samplers import BlockSampler, LastBlock, RandomBlock
from jaxbandits.policies.sda import SDA, Duels, Sampler
from jaxbandits.protocols import Policy, Setting
from jaxbandits.registry import POLICIES

# The least n that is cut into 3, 5, 7, ... groups.
THRESHOLDS = tuple(math.ceil(math.exp(groups - 1)) for groups in range(3, 23, 2))


class Medians(Module):
    """The rewards, in units, and each arm's median of means before the `newest` arm's last pull."""

    sums: BlockSums
    own: Wide  # [K, ...]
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
            Wide.of(jnp.zeros(setting.shape, float)),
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

        cuts = _cut(
            memory,
            arm=with_newest(duels.leader, memory.newest),
            start=with_newest(self.blocks.start(duels, rng), 0 * memory.newest),
            size=with_newest(duels.sizes, pick(duels.sizes, memory.newest)),
        )
        is_newest = one_hot(memory.newest, len(duels.sizes))
        own = where(is_newest, cuts.part(-1).median(), memory.own)
        return cuts.part(slice(-1)).median_at_most(own), memory.replace(own=own)


class Groups(Module):
    """Blocks of rewards, each cut into `number` groups. The others are `[most groups, n, ...]`."""

    sums: Wide
    sizes: Array
    number: Array  # [n, ...]

    def part(self, blocks: int | slice) -> "Groups":
        sums, sizes = jax.tree.map(lambda part: part[:, blocks], (self.sums, self.sizes))
        return Groups(sums, sizes, self.number[blocks])

    def median(self) -> Wide:
        """The median of the means: roughly, and then what is left."""
        rough = nth_smallest(self._means_above(jnp.zeros((), float)), self.number, self._middle)
        return Wide(rough, nth_smallest(self._means_above(rough), self.number, self._middle))

    def median_at_most(self, level: Wide) -> Array:
        used = leading_index(len(self.sizes), self.number.ndim) < self.number
        lower = materialize(used & (self._means_above(level.high) <= level.low))
        return lower.sum(axis=0, dtype=jnp.int32) >= self._middle

    @property
    def _middle(self) -> Array:
        return (self.number + 1) >> 1

    def _means_above(self, level: Array) -> Array:
        return self.sums.less_multiple(self.sizes, level) / jnp.maximum(self.sizes, 1)


def _cut(memory: Medians, arm: Array, start: Array, size: Array) -> Groups:
    """The groups of the `size` rewards of `arm` after its first `start`."""
    groups = sum((2 * (size >= n).astype(jnp.int32) for n in memory.thresholds), 1 + 0 * size)
    arm, start, groups, (length, spare) = materialize((arm, start, groups, divmod(size, groups)))
    place = jnp.minimum(leading_index(2 * len(memory.thresholds) + 2, size.ndim), groups)
    edges = materialize(start + place * length + jnp.minimum(place, spare))
    return Groups(memory.sums.between(arm, edges), edges[1:] - edges[:-1], groups)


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
