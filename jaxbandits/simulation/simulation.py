"""Many runs of one policy."""

import dataclasses
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandits.arms.weather import under_weather
from jaxbandits.checks import is_traced, whole_number
from jaxbandits.engine import Chunk, in_batches
from jaxbandits.errors import InputError
from jaxbandits.interrupts import heeding_interrupts
from jaxbandits.numerics.stream import run_keys
from jaxbandits.protocols import Arms, Objective, Policy, Recorder
from jaxbandits.simulation.backlog import Backlog
from jaxbandits.simulation.checkpoints import padded
from jaxbandits.simulation.devices import local_devices
from jaxbandits.simulation.driver import Driver
from jaxbandits.simulation.layout import plan_layout
from jaxbandits.simulation.memory import require_memory
from jaxbandits.simulation.problem import check_parts, checked_setting, count_runs, require_ranked
from jaxbandits.simulation.result import Result
from jaxbandits.simulation.scoring import Scorer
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
        device: str | None = None,
    ) -> None:
        if is_traced((policy, arms, objective, seed)):
            raise InputError(
                "simulate runs on the host, and plain autodiff of a run would be wrong. Under jit, "
                "vmap or grad, use jb.expected_regret."
            )
        objective, arms = check_parts(policy, arms, objective), under_weather(arms, batch_size)
        sizes = check_sizes(horizon, count_runs(runs, arms), seed, checkpoints, chunk_size)
        self.horizon, self.runs, self.seed = sizes.horizon, sizes.runs, sizes.seed
        objective = objective.at_horizon(self.horizon)
        self.policy, self.arms, self.objective = policy, arms, objective
        self.t = sizes.checkpoints
        self.first_run = whole_number("first_run", first_run, 0, MAX_RUNS - self.runs)
        self.setting = checked_setting(policy, arms, self.horizon, batch_size)
        self.batch_size = int(batch_size)

        self.result_bytes = 8 * self.runs * (len(self.t) + 2 * self.setting.num_arms)
        objective.check(arms, self.setting)
        self._scorer = Scorer.of(policy, arms, objective, self.t)
        require_ranked(arms, objective)
        _, one_run = self._chunk(np.array([self.first_run]), self._scorer.recorder)
        shapes = jax.eval_shape(Chunk.start, one_run, self.setting)
        self._layout = plan_layout(shapes, self.runs, sizes.chunk_size, local_devices(device))
        self.precision = jnp.result_type(float).name

    @property
    def chunk_size(self) -> int:
        """The runs that advance together on one device. It halves when memory runs out."""
        return self._layout.width

    @property
    def device(self) -> str:
        """The kind and number of devices used, such as "cpu (2 cores)"."""
        return str(self._layout)

    def run(self, progress: Callable[[int], object] | None = None) -> Result:
        """Do the work. `progress` is told of each batch of pulls made, from several threads.

        If pulls are discarded because a device ran out of memory, it is told a negative number.
        """
        require_memory(
            self.result_bytes, f"the results of {self.runs:,} runs at {len(self.t):,} checkpoints"
        )
        per_arm = (self.runs, self.setting.num_arms)
        result = Result(
            t=self.t,
            regret=np.empty((self.runs, len(self.t))),
            pulls=np.empty(per_arm, np.int64),
            gaps=np.empty(per_arm),
        )

        def store(runs: range, part: Result) -> None:
            rows = slice(runs.start - self.first_run, runs.stop - self.first_run)
            result.regret[rows] = part.regret
            result.pulls[rows] = part.pulls
            result.gaps[rows] = part.gaps
            for name, values in part.measures.items():
                room = np.empty((self.runs, *values.shape[1:]), values.dtype)
                result.measures.setdefault(name, room)[rows] = values

        self.run_ranges([self._all_runs], store, progress)
        return result

    def run_ranges(
        self,
        ranges: Iterable[range],
        keep: Callable[[range, Result], object],
        progress: Callable[[int], object] | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        """Compute some of the runs, calling `keep(runs, result)` for each chunk and storing none.

        Args:
            ranges: of run indices, from `first_run` on. They are begun in order, and each is cut
                into chunks from its start. Chunks may finish out of order.
            keep: called from several threads. During a call, `chunk_size` is the width at which
                that chunk was computed.
            progress: as for `run`.
            stop: once it is set, unfinished chunks are dropped and the call soon returns.
        """
        ranges, every = list(ranges), self._all_runs
        for runs in ranges:
            is_consecutive = isinstance(runs, range) and runs.step == 1
            if not is_consecutive or (runs and not (runs[0] in every and runs[-1] in every)):
                raise InputError(
                    f"Each of ranges must be a range of step 1 within {every}, but one is {runs!r}."
                )

        def keep_result(runs: range, problems: Arms, records: Any) -> None:
            keep(runs, self._scorer.result(problems, records))

        self._play(ranges, self._scorer.recorder, keep_result, progress, stop)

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

        def keep_rows(runs: range, problems: Arms, records: Any) -> None:
            keep(np.arange(runs.start, runs.stop) - self.first_run, problems, records)

        self._play([self._all_runs], recorder, keep_rows, progress, None)

    @property
    def _all_runs(self) -> range:
        return range(self.first_run, self.first_run + self.runs)

    def _play(
        self,
        ranges: list[range],
        recorder: Recorder,
        keep: Callable[[range, Arms, Any], None],
        progress: Callable[[int], object] | None,
        stop: threading.Event | None,
    ) -> None:
        if jnp.result_type(float).name != self.precision:
            raise InputError(
                f"This simulation was checked for {self.precision}, but JAX's 64-bit mode has "
                "changed since. Build and run it under the same setting."
            )

        def keep_unpadded(runs: range, problems: Arms, records: Any) -> None:
            keep(
                runs, problems, jax.tree.map(lambda leaf: leaf[: len(self._scorer.times)], records)
            )

        backlog, build = Backlog(ranges), partial(self._chunk, recorder=recorder)
        progress, stop = progress or (lambda _: None), stop or threading.Event()
        while True:
            driver = Driver(self._layout, self.setting, build, keep_unpadded, progress, stop)
            driver.drain(backlog)
            if driver.out_of_memory is None:
                return
            if self.chunk_size == 1:
                raise InputError(
                    f"Even one run at a time does not fit in the memory of {self.device}. Lower "
                    f"the horizon or the checkpoints. JAX said: {driver.out_of_memory}"
                )
            self._layout = dataclasses.replace(self._layout, width=self.chunk_size // 2)

    def _chunk(self, runs: Any, recorder: Recorder) -> tuple[Arms, Chunk]:
        problems = self.arms.for_runs(self.seed, runs, self.first_run)
        keys = run_keys(self.seed, runs)
        policy = in_batches(self.policy, min(self.batch_size, self.horizon))
        return problems, Chunk.of(policy, problems, recorder, keys, padded(self._scorer.times))


@heeding_interrupts()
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
    device: str | None = None,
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
        chunk_size: how many runs advance together on one device. By default it is fitted to it.
        first_run: the index of the first run, for computing one study in parts.
        device: "cpu", "gpu" or "tpu"; by default JAX's choice. All local ones of the kind are used.

    Raises:
        ValueError: before any work, for an invalid argument, a policy that does not apply to the
            arms, an absent device, or a simulation that does not fit in memory.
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
        device=device,
    ).run()
