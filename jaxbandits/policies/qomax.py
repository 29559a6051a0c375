"""Policies that seek the largest single reward by comparing quantiles of maxima."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandits.checks import SHARE, number
from jaxbandits.errors import InputError
from jaxbandits.module import Module, static
from jaxbandits.numerics.axes import leading_index, one_hot, pick, run_index, where
from jaxbandits.numerics.choice import ArmSet, random_argmax
from jaxbandits.numerics.fusion import materialize
from jaxbandits.numerics.loops import in_any_run, repeat
from jaxbandits.numerics.order import nth_smallest, quantile_rank
from jaxbandits.numerics.row_maxima import RowMaxima
from jaxbandits.numerics.stream import Stream
from jaxbandits.protocols import Policy, Setting
from jaxbandits.registry import POLICIES

ALWAYS_EXPLORED = 5
PLANNED_AT_ONCE = 8
_UNDECIDED = -1


class QoMaxPolicy(Policy):
    """Arranges each arm's rewards in a table. Its QoMax is the ⌈qb⌉-th least of b row maxima."""

    run_axis = True
    objective_name: ClassVar[str] = "extreme"
    q: Any

    def check_batches(self, batch_size: int) -> None:
        raise InputError(
            f"batch_size is {batch_size:,}, but qomax-sda and qomax-etc fill their tables in "
            "rounds, one reward at a time. Use batch_size 1, or max-median or threshold-ascent."
        )


class Exploration(Module):
    """The state of `qomax_etc`."""

    counts: Array  # [K, ...]
    maxima: Array  # [rows, K, ...]
    arm: Array
    columns: int = static()


class QoMaxETC(QoMaxPolicy):
    """See `qomax_etc`."""

    def init(self, setting: Setting) -> Exploration:
        log = math.log(setting.horizon)
        maxima = jnp.full((int(log**2) + 1, *setting.shape), -jnp.inf, float)
        undecided = jnp.full(setting.batch, _UNDECIDED, jnp.int32)
        return Exploration(jnp.zeros(setting.shape, jnp.int32), maxima, undecided, int(log) + 1)

    def select(self, state: Exploration, t: Array, rng: Stream) -> Array:
        least_pulled = ArmSet.of(state.counts == state.counts.min(axis=0)).random_member(rng)
        return jnp.where(state.arm == _UNDECIDED, least_pulled, state.arm)

    def update(self, state: Exploration, arm: Array, reward: Array, rng: Stream) -> Exploration:
        rows, num_arms = state.maxima.shape[:2]
        row = jnp.minimum(pick(state.counts, arm) // state.columns, rows - 1)
        cell = (row * num_arms + arm) * arm.size + run_index(arm.shape)
        maxima = state.maxima.reshape(-1).at[cell].max(reward).reshape(state.maxima.shape)
        counts = state.counts + one_hot(arm, num_arms)
        commits = (state.arm == _UNDECIDED) & (counts.min(axis=0) >= rows * state.columns)

        def commit() -> Array:
            qomax = nth_smallest(maxima, rows, quantile_rank(self.q, rows))
            return jnp.where(commits, random_argmax(qomax, rng), state.arm)

        chosen = jax.lax.cond(in_any_run(commits), commit, lambda: state.arm)
        return state.replace(counts=counts, maxima=maxima, arm=chosen)


class Plan(Module):
    """The size that each arm's table will have at the end of a round."""

    columns: Array  # [K, ...]: n_k
    rows: Array  # [K, ...]: b_k
    old_rows: Array  # [K, ...]: b_k before the round
    leader: Array
    number: Array


class Tables(Module):
    """The state of `qomax_sda`."""

    counts: Array  # [K, ...]
    maxima: RowMaxima
    plan: Plan


class QoMaxSDA(QoMaxPolicy):
    """See `qomax_sda`."""

    def init(self, setting: Setting) -> Tables:
        # Row b + 1 is planned only for a table of b rows and about b^1.5 columns.
        maxima = RowMaxima.empty(setting.shape, int(setting.horizon**0.4) + 3, setting.horizon)
        zeros, zero = jnp.zeros(setting.shape, jnp.int32), jnp.zeros(setting.batch, jnp.int32)
        return Tables(zeros, maxima, Plan(zeros + 1, zeros + 1, zeros, zero, zero + 1))

    def select(self, state: Tables, t: Array, rng: Stream) -> Array:
        return ArmSet.of(state.counts < state.plan.rows * state.plan.columns).random_member(rng)

    def update(self, state: Tables, arm: Array, reward: Array, rng: Stream) -> Tables:
        plan = state.plan
        count, columns, old_rows = pick((state.counts, plan.columns, plan.old_rows), arm)
        # The old rows get their new column first. Then new rows are filled, one by one.
        row, column = where(
            count < columns * old_rows,
            (count - (columns - 1) * old_rows, columns - 1),
            divmod(count, columns),
        )
        maxima = state.maxima.add(arm, row, column, reward)
        counts = state.counts + one_hot(arm, len(state.counts))
        round_over = (counts == plan.rows * plan.columns).all(axis=0)
        return Tables(counts, maxima, self._replanned(plan, maxima, round_over, rng))

    def describe(self, state: Tables) -> dict[str, Array]:
        plan = state.plan
        pending = state.counts < plan.rows * plan.columns
        return {"round": plan.number, "leader": plan.leader, "pending": pending}

    def _replanned(self, plan: Plan, maxima: RowMaxima, round_over: Array, rng: Stream) -> Plan:
        """Plan for the runs whose round is over. They are few, so they go on a work list."""
        runs = round_over.size
        group = min(runs, max(PLANNED_AT_ONCE, runs // 32))
        # The padding repeats run 0's plan, or keeps it.
        (waiting,) = jnp.nonzero(round_over.reshape(-1), size=runs + group)
        old = plan if rng.batch else jax.tree.map(lambda leaf: leaf[..., None], plan)

        def plan_group(index: Array, plans: Plan) -> Plan:
            run = jax.lax.dynamic_slice_in_dim(waiting, index * group, group).astype(jnp.int32)
            before = materialize(jax.tree.map(lambda leaf: leaf[..., run], old))
            after = self._next_round(before, maxima, run, rng.of_run(run))
            after = where(round_over.reshape(-1)[run], after, before)
            return jax.tree.map(lambda leaf, new: leaf.at[..., run].set(new), plans, after)

        groups = -(-round_over.sum(dtype=jnp.int32) // group)
        plans = repeat(groups, plan_group, old)
        return jax.tree.map(lambda new, leaf: new.reshape(leaf.shape), plans, plan)

    def _next_round(self, plan: Plan, maxima: RowMaxima, run: Array, rng: Stream) -> Plan:
        columns, rows, number = plan.columns, plan.rows, plan.number + 1
        rank, most = quantile_rank(self.q, rows), columns.max(axis=0)
        qomax = materialize(nth_smallest(maxima.whole(run), rows, rank))
        leader = random_argmax(jnp.where(columns == most, qomax, -jnp.inf), rng)
        leads = one_hot(leader, len(columns))

        # The leader's QoMax is at most a level if `rank` of its row maxima are.
        exceed = maxima.exceed(run, leader, most - columns, qomax)
        beaten = (~exceed & (leading_index(len(exceed), 2) < rows)).sum(axis=0, dtype=jnp.int32)
        forced = columns <= jnp.maximum(ALWAYS_EXPLORED, jnp.log(number.astype(float)) ** 1.5)
        selected = materialize(forced | (~leads & (beaten >= rank)))
        alone = ~(selected & ~leads).any(axis=0)

        columns += selected | (leads & alone)
        widest = np.array([math.isqrt(b**3) for b in range(len(exceed))], np.int32)
        needed = (widest[:, None, None] < columns).sum(axis=0, dtype=jnp.int32)  # ⌈n^⅔⌉, exactly
        grown = jnp.where(selected & ~alone, jnp.maximum(rows, needed), rows)
        return Plan(columns, jnp.where(leads, grown.max(axis=0), grown), rows, leader, number)


@POLICIES.register
def qomax_etc(q: float = 0.5) -> Policy:
    """QoMax-ETC: explore each arm, then commit to the largest `q`-quantile of maxima.

    Each arm fills ⌊log² T⌋ + 1 rows of ⌊log T⌋ + 1 rewards. The arms take turns, and do so to the
    end if the horizon is too short. Baudry, Russac and Kaufmann (2022).
    """
    return QoMaxETC(number("q", q, SHARE))


@POLICIES.register
def qomax_sda(q: float = 0.5) -> Policy:
    """QoMax-SDA: duels on the `q`-quantile of row maxima, for the largest single reward.

    Arm k has a table of b_k rows and n_k columns, at first 1 × 1. In each later round r:

    1. The leader has the most columns, then the largest QoMax.
    2. An arm is selected if n_k ≤ max(5, (log r)^1.5). A challenger also is if its QoMax is at
       least that of the leader's first b_k rows and last n_k columns. If none is, the leader is.
    3. Each selected arm gains a column and, unless it is the leader alone, rows until b_k ≥ n_k^⅔.
    4. The leader gains rows until it has as many as any arm.

    Every new cell costs a pull. Baudry, Russac and Kaufmann (2022).
    """
    return QoMaxSDA(number("q", q, SHARE))
