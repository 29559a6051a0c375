"""From a `Study` to simulations that have passed every check and done no work."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import product
from typing import Any, Generic

import numpy as np
from pydantic_core import to_jsonable_python

from jaxbandits.errors import InputError
from jaxbandits.simulation import Simulation
from jaxbandits.simulation.sizes import check_sizes
from jaxbandits.study.messages import blaming, place
from jaxbandits.study.plugins import Builder, LoadedPlugins, rehearse
from jaxbandits.study.schema import ArmsTable, ObjectiveTable, Part, Study
from jaxbandits.study.sweeps import MAX_CELLS, Choice, P, count_variants, labelled, variants
from jaxbandits.theory import LowerBound, lower_bound


@dataclass(frozen=True)
class Cell:
    """One policy at one combination of swept values.

    Attributes:
        policy_label: the label of its `[[policies]]` table.
        swept: its values as JSON, under names such as ``policy.c`` and ``arms.means``.
        identity: its ``policy``, ``arms`` and ``objective`` as JSON, with defaults and the digests
            of data written out. It depends neither on labels nor on what was swept.
        from_plugins: those of the three that are, or contain, a user's own.
        plugins: the SHA-256 of each file that those depend on.
    """

    simulation: Simulation
    policy_label: str
    swept: dict[str, Any]
    identity: dict[str, Any]
    from_plugins: list[str]
    plugins: dict[str, str]


@dataclass(frozen=True)
class Plan:
    """A study that is ready to run.

    Attributes:
        cells: by label. Those on one problem stand together, in the file's order.
        notes: what was skipped or assumed in reading the arms' data.
    """

    study: Study
    cells: dict[str, Cell]
    notes: tuple[str, ...]

    @property
    def simulations(self) -> dict[str, Simulation]:
        return {label: cell.simulation for label, cell in self.cells.items()}

    @property
    def device(self) -> str:
        return self._first.device

    @property
    def precision(self) -> str:
        return self._first.precision

    @property
    def _first(self) -> Simulation:
        return next(iter(self.cells.values())).simulation

    def lower_bound(self) -> LowerBound | None:
        """The asymptotic bound on regret, where one applies, for the loosest `bound` assumed."""
        if len(self._distinct("arms")) > 1 or len(self._distinct("objective")) > 1:
            return None
        told = [getattr(cell.simulation.policy, "bound", None) for cell in self.cells.values()]
        bounds = [bound for bound in told if bound is not None]
        try:
            loosest = reduce(np.maximum, bounds) if bounds else None
            return lower_bound(self._first.arms, self._first.objective, loosest)
        except Exception:  # It is only a line in a plot, and a plugin's `bound` may mean anything.
            return None

    def resolved_study(self) -> dict[str, Any]:
        """The study as JSON with its defaults written out, so that equal studies compare equal.

        A swept table becomes ``{"sweep": [table, ...]}``.
        """

        def one_or_sweep(tables: list[Any]) -> Any:
            return tables[0] if len(tables) == 1 else {"sweep": tables}

        labels = [table.label for table in self.study.policies]
        return self.study.model_dump(exclude={"arms", "objective", "policies"}) | {
            "checkpoints": self._first.t.tolist(),
            "arms": one_or_sweep(self._distinct("arms")),
            "objective": one_or_sweep(self._distinct("objective")),
            "policies": [
                one_or_sweep(self._distinct("policy", label)) | {"label": label} for label in labels
            ],
        }

    def _distinct(self, part: str, policy_label: str | None = None) -> list[dict[str, Any]]:
        tables: list[dict[str, Any]] = []
        for cell in self.cells.values():
            if policy_label in (None, cell.policy_label) and cell.identity[part] not in tables:
                tables.append(cell.identity[part])
        return tables


@dataclass(frozen=True)
class _Built(Generic[P]):
    """A table at one combination of its swept values, and the object that it describes."""

    table: P
    choices: tuple[Choice, ...]
    made: Any
    resolved: dict[str, Any]
    users_builders: list[Builder]


def plan_study(
    study: Study,
    *,
    chunk_size: int | Mapping[str, int] | None = None,
    plugins: LoadedPlugins | None = None,
    device: str | None = None,
) -> Plan:
    """Check every cell, so that a fault in the last one does not wait for the others to run.

    `chunk_size` can be given by label; a cell that it leaves out is fitted to the device.
    """
    plugins = plugins or LoadedPlugins()
    with plugins.sources.watching() if plugins.origins else nullcontext():
        found = _cells(study, chunk_size, device)
    # Only now has all of the plugins' code shown which files it needs.
    digests = cache(plugins.digests)
    cells = {label: replace(cell, plugins=digests(used)) for label, (cell, used) in found.items()}
    tables = (variant.table for variant in variants(study.arms, "arms"))
    notes = (note for table in tables for data in table.all_data() for note in data.notes)
    return Plan(study, cells, tuple(dict.fromkeys(notes)))


def _cells(
    study: Study, chunk_size: int | Mapping[str, int] | None, device: str | None
) -> dict[str, tuple[Cell, frozenset[Builder]]]:
    """Each cell, still without its digests, and the users' builders that made it."""
    widths, usual = (chunk_size, None) if isinstance(chunk_size, Mapping) else ({}, chunk_size)
    check_sizes(study.horizon, study.runs, study.seed, study.checkpoints, usual)
    objective_table = study.objective or ObjectiveTable(name="mean")
    places = [f"{place(['policies', n])} ({one.label})" for n, one in enumerate(study.policies)]
    policy_tables = dict(zip(places, study.policies, strict=True))
    _refuse_too_many_cells(study.arms, objective_table, policy_tables)
    all_arms = _build(study.arms, "arms", "arms")
    objectives = _build(objective_table, "objective", "objective")
    policies = [
        (index, policy)
        for index, (where, table) in enumerate(policy_tables.items())
        for policy in _build(table, "policy", where)
    ]

    cells: dict[str, tuple[Cell, frozenset[Builder]]] = {}
    for arms, objective, (index, policy) in product(all_arms, objectives, policies):
        choices = (*policy.choices, *arms.choices, *objective.choices)
        label = labelled(policy.table.label, choices)
        with blaming(f"cannot simulate {place(['policies', index])} ({label})"):
            if label in cells:
                raise InputError('an earlier cell has this label. Give each its own label = "...".')
            _require_data_within(arms.table, policy.resolved.get("bound"), arms.made.num_arms)
            simulation = Simulation(
                policy.made,
                arms.made,
                horizon=study.horizon,
                runs=study.runs,
                seed=study.seed,
                checkpoints=study.checkpoints,
                objective=objective.made if study.objective else None,
                batch_size=study.batch_size,
                chunk_size=widths.get(label, usual),
                device=device,
            )
        parts: dict[str, _Built[Any]] = {"policy": policy, "arms": arms, "objective": objective}
        used = frozenset(builder for part in parts.values() for builder in part.users_builders)
        if used:
            rehearse(simulation)
        cell = Cell(
            simulation,
            policy.table.label,
            swept=to_jsonable_python({choice.name: choice.value for choice in choices}),
            identity={
                "policy": {key: value for key, value in policy.resolved.items() if key != "label"},
                "arms": arms.resolved,
                "objective": objective.resolved,
            },
            from_plugins=[name for name, part in parts.items() if part.users_builders],
            plugins={},
        )
        cells[label] = cell, used
    return cells


def _refuse_too_many_cells(arms: Part, objective: Part, policies: Mapping[str, Part]) -> None:
    def count(where: str, table: Part) -> int:
        with blaming(where):
            return count_variants(table)

    problems = count("arms", arms) * count("objective", objective)
    cells = problems * sum(count(where, table) for where, table in policies.items())
    if cells > MAX_CELLS:
        raise InputError(
            f"the sweeps give {cells:,} combinations of policy and values, and the limit is "
            f"{MAX_CELLS}. Sweep fewer values, or split the study."
        )


def _build(table: P, root: str, where: str) -> list[_Built[P]]:
    with blaming(where):
        found = variants(table, root)
    built = []
    for variant in found:
        with blaming(labelled(where, variant.choices)):
            made = variant.table.build()
            resolved = to_jsonable_python(variant.table.resolved(), fallback=_plugins_default)
        built.append(_Built(variant.table, variant.choices, made, resolved, _users(variant.table)))
    return built


def _users(table: Part) -> list[Builder]:
    """The users' builders that a table names, or the tables in it."""
    own = table.registry.users.get(getattr(table, table.name_key))
    nested = table.nested() if isinstance(table, ArmsTable) else []
    return [*([own] if own else []), *(builder for inner in nested for builder in _users(inner))]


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


def _plugins_default(value: Any) -> Any:
    """A default that JSON lacks. The plugin's hash stands for it, unless it is numeric."""
    return value.tolist() if hasattr(value, "tolist") else type(value).__name__
