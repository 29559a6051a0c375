"""`recommend`: check the histories, estimate each arm, and divide the next season's fields."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from reprlib import repr as brief
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxbandits.advice import caveats
from jaxbandits.advice.allocation import capped, whole_fields, working_cap
from jaxbandits.advice.arm import ArmAdvice
from jaxbandits.advice.caveats import Caveat
from jaxbandits.advice.estimates import Doubt, cautious_cvar, empirical_cvar
from jaxbandits.advice.shares import Atoms, Floats, Integers, play_probabilities
from jaxbandits.checks import Interval, is_traced, number, numbers, whole_number
from jaxbandits.data.labels import folded
from jaxbandits.errors import InputError

MOST_ARMS = 1_000
MOST_FIELDS = 10**9
_FRACTION = Interval(0, 1, open_below=True)


@dataclass(frozen=True)
class Recommendation:
    """The advice of `recommend`, with the settings that it came from.

    Attributes:
        arms: the figures of each arm, in the order given, then the untried ones.
        best: the label of the best-supported arm, or None if no arm has data.
        rivals: the labels of the tried arms that the data cannot separate from it.
        caveats: warnings in plain words.
        draws: the fewest Monte Carlo draws behind any share.
    """

    arms: tuple[ArmAdvice, ...]
    best: str | None
    rivals: tuple[str, ...]
    caveats: tuple[Caveat, ...]
    draws: int
    alpha: float
    bound: float
    floor: float
    max_share: float | None
    fields: int | None
    seed: int

    @property
    def share_stderr(self) -> float:
        """The largest Monte Carlo standard error that a share can have."""
        return 0.5 / self.draws**0.5

    def by_alpha(self, alphas: ArrayLike) -> tuple[dict[str, Floats], list[str]]:
        """Each tried arm's CVaR at `alphas`, and the best-supported arm at each of them."""
        levels = np.atleast_1d(numbers("alphas", alphas, _FRACTION, max_ndim=1))
        tried = [arm for arm in self.arms if arm.n]
        if not tried:
            return {}, []
        support = [cautious_cvar(arm.rewards, self.floor, levels) for arm in tried]
        cvars = {arm.label: empirical_cvar(arm.rewards, levels) for arm in tried}
        return cvars, [tried[k].label for k in np.argmax(support, axis=0)]


def recommend(
    rewards: Mapping[Any, ArrayLike],
    *,
    alpha: float,
    bound: float,
    untried: Iterable[object] = (),
    fields: int | None = None,
    max_share: float | None = None,
    floor: float | None = None,
    draws: int | None = None,
    seed: int = 0,
) -> Recommendation:
    """Estimate each arm's mean and CVaR, and its share of the next season under B-CVTS.

    B-CVTS (Baudry, Gautron, Kaufmann and Maillard, 2021) plays the arm with the highest CVaR under
    Dirichlet weights on its history and one point at `bound`.

    Args:
        rewards: each arm's label and its past rewards, of any length. At most 1,000 arms.
        alpha: the worst fraction of outcomes that the CVaR averages; 1 gives the mean.
        bound: the highest possible reward.
        untried: labels of further arms, which have no rewards yet.
        fields: a number of fields to divide among the arms.
        max_share: a cap on each arm's part of the plan. It leaves `share` as it is.
        floor: the lowest possible reward: by default 0, or the lowest reward if that is negative.
            It affects the intervals and the best-supported arm, but not the shares.
        draws: Monte Carlo draws for the shares: by default 40,000, or down to 500 for very long
            histories that are hard to tell apart.
        seed: from 0 to 2⁶⁴ - 1.
    """
    if is_traced((alpha, bound, max_share, floor)):
        raise InputError("recommend works on the host, and cannot be traced.")
    alpha, bound = float(number("alpha", alpha, _FRACTION)), float(number("bound", bound))
    seed = whole_number("seed", seed, 0, 2**64 - 1)
    if floor is not None:
        floor = float(number("floor", floor, Interval(high=bound)))
    if fields is not None:
        fields = whole_number("fields", fields, 1, MOST_FIELDS)
    if draws is not None:
        draws = whole_number("draws", draws, 1, 10**9)
    histories = _histories(rewards, untried, Interval(-np.inf if floor is None else floor, bound))
    cap = None
    if max_share is not None:
        max_share = float(number("max_share", max_share, _FRACTION))
        cap = working_cap(max_share, len(histories), fields)
    warnings: list[Caveat] = []
    if floor is None:
        floor = float(min(history.min(initial=0) for history in histories.values()))
        if floor < 0:
            warnings.append(caveats.about_the_floor(floor))

    # Separate streams, so that asking for a cap or for fields changes no other figure.
    for_shares, for_intervals = np.random.default_rng(seed).spawn(2)
    arms, draws = _divide(histories, alpha, bound, cap, fields, draws, for_shares)
    doubts = {}
    for k, arm in enumerate(arms):
        if arm.n:
            arms[k], doubts[arm.label] = _estimate(arm, alpha, floor, bound, for_intervals)

    tried = [arm for arm in arms if arm.n]
    best = max(tried, key=lambda arm: arm.cautious_cvar or 0.0, default=None)
    rivals = []
    if best is not None:
        others = (arm for arm in tried if arm is not best)
        rivals = [arm for arm in others if not doubts[best.label].clearly_above(doubts[arm.label])]
        warnings += caveats.about_the_best(tried, best, rivals)
    warnings += caveats.about_the_tails(tried, alpha)
    warnings += caveats.about_the_shares(arms, alpha, bound)
    return Recommendation(
        arms=tuple(arms),
        best=None if best is None else best.label,
        rivals=tuple(arm.label for arm in rivals),
        caveats=tuple(warnings),
        draws=draws,
        alpha=alpha,
        bound=bound,
        floor=floor,
        max_share=max_share,
        fields=fields,
        seed=seed,
    )


def _histories(
    rewards: Mapping[Any, ArrayLike], untried: Iterable[object], domain: Interval
) -> dict[str, Floats]:
    """Each arm's sorted rewards."""
    if not isinstance(rewards, Mapping):
        raise InputError(f"rewards must map each label to its rewards, but is {brief(rewards)}.")
    if isinstance(untried, str) or not isinstance(untried, Iterable):
        raise InputError(f"untried must be a list of labels, but is {brief(untried)}.")
    histories: dict[str, Floats] = {}
    for key, values in rewards.items():
        if str(key) in histories:
            raise InputError(f"rewards has two arms with the label {str(key)!r}.")
        history = numbers(f"rewards[{key!r}]", values, domain, max_ndim=1)
        histories[str(key)] = np.sort(history, axis=None)
    spellings = {folded(label): label for label in histories}
    for label in (str(name).strip() for name in untried):
        if not label:
            raise InputError("untried has a blank name. Give each untried arm a label.")
        twin = spellings.setdefault(folded(label), label)
        if twin != label and label not in histories:
            raise InputError(
                f"untried names {label!r}, which differs from the arm {twin!r} only in letter "
                "case, spaces or zeros. Leave it out or, if it is another arm, rename it."
            )
        if count := len(histories.setdefault(label, np.empty(0))):
            raise InputError(
                f"untried names {label!r}, which has {count:,} reward(s). Leave it out of untried."
            )
    if not 1 <= len(histories) <= MOST_ARMS:
        raise InputError(
            f"There must be from 1 to {MOST_ARMS:,} arms, but there are {len(histories):,}. "
            "Check which labels name the arms."
        )
    return histories


def _divide(
    histories: Mapping[str, Floats],
    alpha: float,
    bound: float,
    cap: float | None,
    fields: int | None,
    draws: int | None,
    rng: np.random.Generator,
) -> tuple[list[ArmAdvice], int]:
    """Each arm with its shares and fields, and the fewest draws behind them."""
    atoms = [Atoms.of(history, bound) for history in histories.values()]
    made = []

    def shares_among(chosen: Integers) -> Floats:
        shares, count = play_probabilities([atoms[k] for k in chosen], alpha, rng, draws)
        made.append(count)
        return shares

    shares = shares_among(np.arange(len(atoms)))
    plan = shares if cap is None else capped(shares, cap, shares_among)
    counts = None if fields is None else whole_fields(plan, fields, rng)
    arms = [
        ArmAdvice(
            label,
            history,
            share=float(shares[k]),
            capped_share=None if cap is None else float(plan[k]),
            fields=None if counts is None else int(counts[k]),
        )
        for k, (label, history) in enumerate(histories.items())
    ]
    return arms, min(made)


def _estimate(
    arm: ArmAdvice, alpha: float, floor: float, bound: float, rng: np.random.Generator
) -> tuple[ArmAdvice, Doubt]:
    of_mean = Doubt.of(arm.rewards, 1, floor, bound, rng)
    of_cvar = of_mean if alpha == 1 else Doubt.of(arm.rewards, alpha, floor, bound, rng)
    mean, cvar = empirical_cvar(arm.rewards, [1, alpha]).tolist()
    estimated = replace(
        arm,
        mean=mean,
        mean_interval=of_mean.interval(),
        cvar=cvar,
        cvar_interval=of_cvar.interval(),
        cautious_cvar=cautious_cvar(arm.rewards, floor, alpha).item(),
    )
    return estimated, of_cvar
