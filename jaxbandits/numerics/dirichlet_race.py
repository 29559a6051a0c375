"""Which arm has the largest CVaR under Dirichlet weights, without drawing most of the weights.

Three facts make it cheap:

1. Dir(1ⁿ⁺¹) weights are the gaps between n uniform points, of which N ~ Binomial(n, α) fall below
   α. So the CVaR is the Dir(1ᴺ⁺¹)-weighted mean of the N + 1 lowest values.
2. A group of m neighbouring values has a Gamma(m) weight in all, and within the group the weights
   are again Dirichlet, independently. The group weights alone pin the CVaR to a narrow bracket.
3. Only the argmax matters. The weights within groups are drawn just for arms whose brackets
   overlap at the top.

A bracket is a concentration bound that fails with probability below 2⁻⁶⁴, which is also the
resolution of the random numbers.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandits.module import Module
from jaxbandits.numerics.axes import leading_index, put, take, take_windows
from jaxbandits.numerics.binomial import binomial
from jaxbandits.numerics.fusion import materialize
from jaxbandits.numerics.sorted_rewards import Cuts, SortedRewards
from jaxbandits.numerics.stream import Stream
from jaxbandits.numerics.variates import gamma
from jaxbandits.numerics.worklist import next_tasks

GROUPS = 32
MEMBERS_AT_ONCE = 32
LOG_ODDS = 65 * math.log(2)


class RankGroups(Cuts):
    """Equal groups as far as N is likely to reach, one for the other rewards, one for the bound."""

    alpha: Any

    def ranks(self, count: Array) -> Array:
        spread = jnp.sqrt(self.alpha * (1 - self.alpha) * count)
        reach = jnp.minimum(self.alpha * count + 4 * spread + 4, count)
        group = leading_index(GROUPS, count.ndim)
        return jnp.where(group < GROUPS - 1, reach * (group / (GROUPS - 2)), count)


class Groups(Module):
    """The N + 1 lowest values of each arm, in groups. The arrays are `[GROUPS, K, ...]`."""

    first: Array  # the place of its least member in the pool
    sizes: Array
    weights: Array  # not normalised


def contending_cvars(rewards: SortedRewards, alpha: Array, rng: Stream) -> Array:
    """`[K, ...]` scores whose argmax, ties included, is that of independent Dirichlet CVaRs.

    `rewards` must be cut by `RankGroups(alpha)`. Each arm's bound counts as one more value.
    """
    tail_rng, group_rng, member_rng = rng.split(3)
    ones = jnp.ones(rewards.counts.shape, float)
    kept = 1 + binomial(rewards.counts, alpha * ones, ones, tail_rng)

    whole_sizes, sums = rewards.between_cuts()
    low, high = rewards.values, _append(rewards.values[1:], rewards.values[-1])
    whole_sizes, sums = materialize((_append(whole_sizes, 1), _append(sums, low[-1])))
    sizes = jnp.clip(kept - rewards.ranks, 0, whole_sizes)
    weights = gamma(sizes.astype(float), group_rng)

    spans = jnp.where(sizes > 1, materialize(high - low), 0)
    whole = sizes == whole_sizes
    inner = jnp.where(whole, jnp.clip(sums / jnp.maximum(sizes, 1) - low, 0, spans), spans / 2)
    # Measuring from the least value makes a tail of equal values tie exactly.
    total = weights.sum(axis=0)
    above_least = materialize(weights * (low - low[0] + inner)).sum(axis=0)
    centres = low[0] + above_least / total
    radii = _error_bound(weights * spans / total, sizes, whole)

    groups = Groups(rewards.starts + rewards.ranks, sizes, weights)
    return _settle(centres, radii, rewards.pool, groups, member_rng)


def _append(groups: Array, last: Any) -> Array:
    return jnp.concatenate([groups, jnp.broadcast_to(last, groups[:1].shape)])


def _error_bound(reach: Array, sizes: Array, whole: Array) -> Array:
    """How far the weights within groups can move the CVaR, given each group's weight × span.

    A Dirichlet mean of m values that span 1 is sub-Gaussian with variance 1 / (4(m + 1)): the worst
    case is a Beta law (Marchal and Arbel 2017). The group that N cuts short has no known mean, and
    gets its whole span.
    """
    reach = materialize(reach)
    variance = materialize(jnp.where(whole, reach * reach / (4 * (sizes + 1.0)), 0)).sum(axis=0)
    cut_short = materialize(jnp.where(whole, 0, reach)).sum(axis=0)
    return jnp.minimum(jnp.sqrt(2 * LOG_ODDS * variance) + cut_short / 2, reach.sum(axis=0))


def _settle(centres: Array, radii: Array, pool: Array, groups: Groups, rng: Stream) -> Array:
    """Replace brackets by exact draws, widest first, until the top one overlaps no other."""
    shape = centres.shape
    runs = math.prod(shape[1:])

    def next_to_draw(centres: Array, radii: Array) -> tuple[Array, Array]:
        contends = centres + radii >= (centres - radii).max(axis=0)
        in_doubt = materialize(jnp.where(contends & (contends.sum(axis=0) > 1), radii, 0))
        waiting = materialize((in_doubt > 0) & (in_doubt == in_doubt.max(axis=0)))
        tasks = next_tasks(waiting)
        return tasks, take(waiting.reshape(-1), tasks)

    def draw(carry: Any) -> Any:
        centres, radii, tasks, wanted = carry
        arm, run = jnp.divmod(tasks, runs)
        places = leading_index(GROUPS, 0) * centres.size + tasks[:, None]
        own = jax.tree.map(lambda part: take(part.reshape(-1), places), groups)
        exact = _exact_means(pool, own, rng.of_run(run).fork(arm))
        drawn = put(jnp.zeros(centres.size, bool), tasks, wanted).reshape(centres.shape)
        of_group = jnp.repeat(exact, runs // len(tasks))
        centres, radii = jnp.where(drawn, of_group, centres), jnp.where(drawn, 0, radii)
        return centres, radii, *next_to_draw(centres, radii)

    brackets = materialize((centres.reshape(-1, runs), radii.reshape(-1, runs)))
    start = (*brackets, *next_to_draw(*brackets))
    return jax.lax.while_loop(lambda carry: carry[3].any(), draw, start)[0].reshape(shape)


def _exact_means(pool: Array, groups: Groups, rng: Stream) -> Array:
    """The weighted mean for each row of `[n, GROUPS]` groups, with every member's own weight."""
    least = take(pool, groups.first[:, :1])
    shape = (GROUPS, MEMBERS_AT_ONCE, len(least))

    def add_members(block: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        done = jnp.minimum(block * MEMBERS_AT_ONCE, groups.sizes)
        values = take_windows(pool, groups.first + done, MEMBERS_AT_ONCE) - least[..., None]
        present = leading_index(MEMBERS_AT_ONCE, 0) < (groups.sizes - done)[..., None]
        draws = -jnp.log(jnp.moveaxis(rng.fork(block).uniform(shape), -1, 0))
        draws = materialize(jnp.where(present, draws, 0))
        return sums[0] + draws, sums[1] + draws * values

    zeros = jnp.zeros((len(least), GROUPS, MEMBERS_AT_ONCE), float)
    blocks = (groups.sizes.max() + MEMBERS_AT_ONCE - 1) // MEMBERS_AT_ONCE
    sums = jax.lax.fori_loop(jnp.int32(0), blocks, add_members, (zeros, zeros))
    draws, weighted = (part.sum(axis=-1) for part in sums)
    means = jnp.where(groups.sizes > 0, weighted / draws, 0)
    return least[:, 0] + (groups.weights * means).sum(axis=1) / groups.weights.sum(axis=1)
