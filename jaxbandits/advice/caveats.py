"""What the figures do not say by themselves, in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jaxbandits.advice.arm import ArmAdvice

THIN_TAIL = 10
"""A tail of fewer observations than this is called thin."""

SHORT_RECORD = 30
NOTABLE_SHARE = 0.05


@dataclass(frozen=True)
class Caveat:
    """A warning: its `kind` for programs, the `arms` that it concerns, and its `text`."""

    kind: str
    arms: tuple[str, ...]
    text: str


def about_the_best(
    tried: Sequence[ArmAdvice], best: ArmAdvice, rivals: Sequence[ArmAdvice]
) -> Iterator[Caveat]:
    """Why the best-supported arm may not be the best."""
    if len(tried) == 1:
        text = f"Only {_names(tried)} has data, so there is nothing to compare it with."
        yield _caveat("one_arm", tried, text)
    if rivals:
        text = (
            f"The data cannot separate {best.label} from {_names(rivals)}: "
            f"{'either' if len(rivals) == 1 else 'any of them'} may be the best."
        )
        yield _caveat("not_separated", [best, *rivals], text)
    highest = max([best, *tried], key=lambda arm: arm.cvar or 0.0)
    if highest is not best:
        text = (
            f"{highest.label} has the highest CVaR so far, but less support than {best.label}: "
            "it would fall behind if each had one more very bad result."
        )
        yield _caveat("highest_is_not_best", [highest], text)


def about_the_tails(tried: Sequence[ArmAdvice], alpha: float) -> Iterator[Caveat]:
    """Which CVaRs rest on very few observations."""
    if thin := [arm for arm in tried if _is_thin(arm, alpha)]:
        counts = ", ".join(f"{arm.label}: {max(1, arm.n * alpha):.2g} of {arm.n:,}" for arm in thin)
        text = (
            f"The worst {100 * alpha:g}% rests on very few observations ({counts}). A short record "
            "tends to miss the worst seasons, so such a CVaR is often too high. Go by its interval."
        )
        yield _caveat("thin_tail", thin, text)


def about_the_shares(arms: Sequence[ArmAdvice], alpha: float, bound: float) -> Iterator[Caveat]:
    """Which shares come from a lack of data."""
    if untried := [arm for arm in arms if not arm.n]:
        remedy = " A maximum share limits this." if untried[0].capped_share is None else ""
        text = (
            f"There is no data for {_names(untried)}. B-CVTS assumes that an untried arm gives "
            f"the bound, {bound:,.12g}, and so tries it before any other. That share is "
            f"exploration, not evidence that the arm is good.{remedy}"
        )
        yield _caveat("untried", untried, text)
    notable = (arm for arm in arms if max(arm.share, arm.capped_share or 0) >= NOTABLE_SHARE)
    hopeful = [arm for arm in notable if arm.n and (arm.n < SHORT_RECORD or _is_thin(arm, alpha))]
    if hopeful and len(arms) > 1:
        text = (
            f"The share of {_names(hopeful)} rests on little data. B-CVTS adds to each record one "
            f"imagined result at the bound, {bound:,.12g}, which lifts a short record the most. "
            "A large share may mean only that the arm is worth testing further."
        )
        yield _caveat("little_data", hopeful, text)


def about_the_floor(floor: float) -> Caveat:
    """That the floor had to be taken from the data."""
    text = (
        f"Some rewards are negative, so the lowest, {floor:,.12g}, stands in for the worst "
        "possible. If worse can happen, the intervals do not reach low enough: give the floor."
    )
    return Caveat("assumed_floor", (), text)


def _is_thin(arm: ArmAdvice, alpha: float) -> bool:
    return arm.n * alpha < THIN_TAIL


def _caveat(kind: str, arms: Sequence[ArmAdvice], text: str) -> Caveat:
    return Caveat(kind, tuple(arm.label for arm in arms), text)


def _names(arms: Sequence[ArmAdvice]) -> str:
    *others, last = (arm.label for arm in arms)
    return f"{', '.join(others)} and {last}" if others else last
