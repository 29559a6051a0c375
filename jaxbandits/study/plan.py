"""From a `Study` to simulations that have passed every check and done no work."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from jaxbandits import Simulation
from jaxbandits.simulation.memory import require_memory
from jaxbandits.simulation.sizes import check_sizes
from jaxbandits.study.messages import blaming, place
from jaxbandits.study.schema import ArmsTable, ObjectiveTable, Study
from jaxbandits.theory import LowerBound, lower_bound


@dataclass(frozen=True)
class Plan:
    """A study that is ready to run: one simulation per policy, by label, in the file's order."""

    study: Study
    simulations: dict[str, Simulation]
    plugins: dict[str, str]

    @property
    def device(self) -> str:
        return self._first.device

    @property
    def precision(self) -> str:
        return self._first.precision

    @property
    def notes(self) -> tuple[str, ...]:
        """What was skipped or assumed in reading the arms' data."""
        notes = (note for data in self.study.arms.all_data() for note in data.notes)
        return tuple(dict.fromkeys(notes))

    @property
    def _first(self) -> Simulation:
        return next(iter(self.simulations.values()))

    def lower_bound(self) -> LowerBound | None:
        """The asymptotic bound on regret, where one applies, for the loosest `bound` assumed."""
        told = [
            getattr(simulation.policy, "bound", None) for simulation in self.simulations.values()
        ]
        bounds = [bound for bound in told if bound is not None]
        loosest = reduce(np.maximum, bounds) if bounds else None
        return lower_bound(self._first.arms, self._first.objective, loosest)

    def resolved_study(self) -> dict[str, Any]:
        """The study as JSON with its defaults written out, so that equal studies compare equal."""
        study = self.study
        written_out = {
            "checkpoints": self._first.t.tolist(),
            "arms": study.arms.resolved(),
            "objective": (study.objective or ObjectiveTable(name="mean")).resolved(),
            "policies": [policy.resolved() for policy in study.policies],
        }
        return to_jsonable_python(study.model_dump() | written_out)


def plan_study(
    study: Study, *, chunk_size: int | None = None, plugins: dict[str, str] | None = None
) -> Plan:
    """Check every policy, so that a fault in the last one does not wait for the others to run."""
    check_sizes(study.horizon, study.runs, study.seed, study.checkpoints, chunk_size)
    with blaming("arms"):
        arms = study.arms.build()
    with blaming("objective"):
        objective = study.objective.build() if study.objective else None

    simulations = {}
    for index, table in enumerate(study.policies):
        where = f"{place(['policies', index])} ({table.label})"
        with blaming(where):
            policy = table.build()
        with blaming(f"cannot simulate {where}"):
            _require_data_within(study.arms, table.resolved().get("bound"), arms.num_arms)
            simulations[table.label] = Simulation(
                policy,
                arms,
                horizon=study.horizon,
                runs=study.runs,
                seed=study.seed,
                checkpoints=study.checkpoints,
                objective=objective,
                batch_size=study.batch_size,
                chunk_size=chunk_size,
            )

    require_memory(
        sum(simulation.result_bytes for simulation in simulations.values()),
        f"the results of {len(simulations)} policies with runs = {study.runs}",
    )
    return Plan(study, simulations, plugins or {})


def _require_data_within(table: ArmsTable, bound: Any, num_arms: int) -> None:
    """A policy refuses a reward above its bound too, but cannot name the file and row."""
    bounds = np.asarray(bound)
    if bounds.dtype.kind not in "iuf" or bounds.shape not in [(), (num_arms,)]:
        return  # No bound, or one whose fault the policy reports.
    if not table.all_data() or not np.isfinite(bounds).all():
        return
    if (data := table.own_data()) is not None:
        data.require_at_most(bounds)
    start = 0
    for part in table.nested():
        size = part.build().num_arms
        # Combined arms stand side by side, while a mixture's components each cover all arms.
        is_split = bounds.ndim and table.family == "combined"
        _require_data_within(part, bounds[start : start + size] if is_split else bounds, size)
        start += size
