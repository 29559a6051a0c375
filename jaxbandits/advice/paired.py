"""The analysis of a trial, in which arms are compared within seasons and sites."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from jaxbandits.advice.arm import ArmAdvice
from jaxbandits.advice.evidence import Evidence, Terms
from jaxbandits.advice.group import Group
from jaxbandits.advice.paired_shares import paired_probabilities
from jaxbandits.advice.shares import MOST_DRAWS, Floats, Integers
from jaxbandits.advice.trial import Trial


def weigh_trial(
    given: Sequence[ArmAdvice], trial: Trial, terms: Terms, rng: np.random.Generator
) -> Evidence:
    """Analyse each group of connected arms by itself. `trial` has a row for each tried arm."""
    arms, tried = list(given), np.flatnonzero([arm.n for arm in given])
    groups = [(tried[rows], Group(trial.among(rows), terms)) for rows in trial.groups()]
    left = []
    for number, (members, group) in enumerate(groups):
        estimated = _estimated([arms[k] for k in members], group, rng)
        if terms.control in members:
            estimated = _with_gains(list(estimated), group, members.tolist().index(terms.control))
        for k, arm in zip(members, estimated, strict=True):
            arms[k] = replace(arm, group=number)
        left += members[~group.ruled_out()].tolist()

    def shares(
        chosen: Integers, bound: float, rng: np.random.Generator, draws: int | None
    ) -> tuple[Floats, int]:
        untried, made = ~np.isin(chosen, tried), draws or MOST_DRAWS
        if untried.any():
            return untried / untried.sum(), made
        found = np.zeros(len(chosen))
        # Nothing says which group is better, so each has a part in proportion to its size.
        for members, group in groups:
            if (inside := np.isin(chosen, members)).any():
                rows = np.searchsorted(members, chosen[inside])
                own, count = paired_probabilities(group, rows, bound, rng, draws)
                found[inside], made = own * inside.mean(), min(made, count)
        return found, made

    (members, largest), *others = groups
    is_largest = all(len(other) < len(members) for other, _ in others)
    best = int(members[largest.cvars.argmax()]) if is_largest else None
    return Evidence(arms, best, sorted(left), [members.tolist() for members, _ in groups], shares)


def _estimated(
    arms: list[ArmAdvice], group: Group, rng: np.random.Generator
) -> Iterator[ArmAdvice]:
    for row, arm in enumerate(arms):
        yield replace(
            arm,
            outcomes=group.outcomes[row],
            seasons=int((~group.seasons.missed[row]).sum()),
            mean=float(group.means[row]),
            mean_interval=group.mean_interval(row),
            cvar=float(group.cvars[row]),
            cvar_interval=group.cvar_interval(row, rng),
        )


def _with_gains(arms: list[ArmAdvice], group: Group, control: int) -> Iterator[ArmAdvice]:
    gains, mean_gains = group.gains(control, group.terms.alpha), group.gains(control, 1)
    won, met = group.trial.seasons_won(control)
    for row, arm in enumerate(arms):
        gained = replace(
            arm,
            gain=gains[row][0],
            gain_interval=gains[row][1],
            mean_gain=mean_gains[row][0],
            mean_gain_interval=mean_gains[row][1],
            seasons_won=int(won[row]),
            seasons_met=int(met[row]),
        )
        yield arm if row == control else gained
