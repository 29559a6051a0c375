"""Many runs of one policy."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandits.checks import is_traced, whole_number
from jaxbandits.engine import Chunk, PullCounts, Recorder, in_batches
from jaxbandits.errors import InputError
from jaxbandits.numerics.stream import run_keys
from jaxbandits.protocols import Arms, Objective, Policy
from jaxbandits.simulation.checkpoints import padded
from jaxbandits.simulation.driver import blocks, side_by_side
from jaxbandits.simulation.layout import plan_layout
from jaxbandits.simulation.memory import require_memory
from jaxbandits.simulation.problem import check_parts, checked_setting, count_runs
from jaxbandits.simulation.result import Result
from jaxbandits.simulation.sizes import MAX_RUNS, check_sizes


class Simulation:
    """A simulation that is checked and sized, but not yet run. The arguments are `simulate`'s."""

    def __init__(
        self,
        policy: Policy,
        arms: Arms,
        *,
        horizon: int,
        runs: int | None = None,
        seed: int = 0,
        checkpoints: Iterable[int] | None = None,
        objective: Objective | None = None,
        batch_size: int = 1,
        chunk_size: int | None = None,
        first_run: int = 0,
    ) -> None:
        if is_traced((policy, arms, objective, seed)):
            raise InputError(
                "simulate runs on the host, and plain autodiff of a run would be wrong. Under jit, "
                "vmap or grad, use jb.expected_regret."
            )
        objective = check_parts(policy, arms, objective)
        self.policy, self.arms, self.objective = policy, arms, objective
        sizes = check_sizes(horizon, count_runs(runs, arms), seed, checkpoints, chunk_size)
        self.horizon, self.runs, self.seed = sizes.horizon, sizes.runs, sizes.seed
        self.t = sizes.checkpoints
        self.first_run = whole_number("first_run", first_run, 0, MAX_RUNS - self.runs)
        self.setting = checked_setting(policy, arms, self.horizon, batch_size)
        self.batch_size = int(batch_size)

        self.result_bytes = 8 * self.runs * (len(self.t) + 2 * self.setting.num_arms)
        require_memory(
            self.result_bytes, f"the results of {self.runs:,} runs at {len(self.t):,} checkpoints"
        )
        problem, one_run = self._chunk(np.array([self.first_run]), PullCounts())
        objective.values(problem)  # It refuses arms that it cannot rank.
        shapes = jax.eval_shape(Chunk.start, one_run, self.setting)
        self._layout = plan_layout(shapes, self.runs, sizes.chunk_size)
        self.chunk_size = self._layout.width
        self.device = str(self._layout)
        self.precision = jnp.result_type(float).name

    def run(self, progress: Callable[[int], object] | None = None) -> Result:
        """Do the work. `progress` is told of each batch of pulls made, from several threads."""
        per_arm = (self.runs, self.setting.num_arms)
        result = Result(
            t=self.t,
            regret=np.empty((self.runs, len(self.t))),
            pulls=np.empty(per_arm, np.int64),
            gaps=np.empty(per_arm),
        )
        self.record(PullCounts(), partial(self._store, result), progress)
        return result

    def record(
        self,
        recorder: Recorder,
        keep: Callable[[Any, Arms, Any], None],
        progress: Callable[[int], object] | None = None,
    ) -> None:
        """Play all runs under `recorder`, calling `keep(rows, problems, records)` for each chunk.

        `rows` are its runs' places among all, `problems` its arms, and the leaves of `records`
        are `[C, ..., len(rows)]`. The calls come from several threads.
        """
        if jnp.result_type(float).name != self.precision:
            raise InputError(
                f"This simulation was checked for {self.precision}, but JAX's 64-bit mode has "
                "changed since. Build and run it under the same setting."
            )

        # Data that all runs share, such as samples of yields, goes to the device once.
        shared = jax.device_put(self.arms.map_parameters(lambda *_: None))

        def play(first: int) -> Iterator[None]:
            rows = np.arange(first, min(first + self.chunk_size, self.runs))
            # The last chunk repeats a run, so that all have the same width.
            indices = np.pad(rows, (0, self.chunk_size - len(rows)), mode="edge")
            problems, chunk = self._chunk(self.first_run + indices, recorder)
            chunk = chunk.replace(arms=shared.with_parameters(chunk.arms.parameters()))
            for steps, reached in blocks(chunk, self.setting):
                snapshots = reached.snapshots
                if progress is not None:
                    progress(steps * len(rows))
                yield
            keep(
                rows,
                problems.map_parameters(lambda value, _: value[: len(rows)]),
                jax.tree.map(lambda x: np.asarray(x)[: len(self.t), ..., : len(rows)], snapshots),
            )

        side_by_side(play, range(0, self.runs, self.chunk_size), self._layout)

    def _chunk(self, runs: Any, recorder: Recorder) -> tuple[Arms, Chunk]:
        problems = self.arms.for_runs(self.seed, runs, self.first_run)
        keys = run_keys(self.seed, runs)
        policy = in_batches(self.policy, min(self.batch_size, self.horizon))
        return problems, Chunk.of(policy, problems, recorder, keys, padded(self.t))

    def _store(self, result: Result, rows: Any, problems: Arms, counts: Any) -> None:
        """Turn a chunk's `[C, K, runs]` pull counts into its rows of the result."""
        if (counts[-1].sum(axis=0) != self.horizon).any():
            raise InputError(
                f"{type(self.policy).__name__}.select returned an arm outside "
                f"0, ..., {self.setting.num_arms - 1} (as it does for a NaN score), or "
                f"{type(self.arms).__name__}.sample "
                "returned a reward that is NaN or infinite."
            )
        values = np.asarray(self.objective.values(problems), np.float64)
        values = np.broadcast_to(values, (len(rows), self.setting.num_arms))
        gaps = values.max(axis=1, keepdims=True) - values
        # Arm by arm, so that the rounding is the same at every width and checkpoint.
        regret = sum(counts[:, arm] * gaps[:, arm] for arm in range(self.setting.num_arms))
        result.regret[rows] = np.transpose(regret)
        result.pulls[rows] = counts[-1].T
        result.gaps[rows] = gaps


def simulate(
    policy: Policy,
    arms: Arms,
    *,
    horizon: int,
    runs: int | None = None,
    seed: int = 0,
    checkpoints: Iterable[int] | None = None,
    objective: Objective | None = None,
    batch_size: int = 1,
    chunk_size: int | None = None,
    first_run: int = 0,
) -> Result:
    """Play `policy` on `arms` for `horizon` pulls, in `runs` independent runs.

    Args:
        policy: from `jb.policies`, or your own.
        arms: from `jb.arms`: one problem, or one for each run.
        horizon: T, the pulls of each run, up to 10⁹.
        runs: optional if the arms list one problem for each run.
        seed: from 0 to 2⁶⁴ - 1. A run's draws depend only on it and on the run's index.
        checkpoints: when to record regret, besides the horizon. By default, up to 50 log-spaced.
        objective: what ranks the arms; by default their means. A policy with an `alpha` below 1
            has no default.
        batch_size: how many pulls' rewards arrive together. The horizon still counts pulls.
        chunk_size: how many runs advance together. By default it is fitted to the device.
        first_run: the index of the first run, for computing one study in parts.

    Raises:
        ValueError: before any work, for an invalid argument, a policy that does not apply to the
            arms, or a simulation that does not fit in memory.
    """
    return Simulation(
        policy,
        arms,
        horizon=horizon,
        runs=runs,
        seed=seed,
        checkpoints=checkpoints,
        objective=objective,
        batch_size=batch_size,
        chunk_size=chunk_size,
        first_run=first_run,
    ).run()
