"""A recommendation as text for people, and as JSON for programs."""

import json
import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from rich.cells import cell_len

from jaxbandits.advice import ArmAdvice, Recommendation
from jaxbandits.advice.estimates import CONFIDENCE

_WIDTH = 88
_NOTHING = "-"


def recommendation_json(advice: Recommendation) -> str:
    """Every figure at full precision. One that is unknown, or was not asked for, is null."""
    document = {
        "arms": [
            {
                "arm": arm.label,
                "n": arm.n,
                "mean": arm.mean,
                "mean_interval": arm.mean_interval,
                "cvar": arm.cvar,
                "cvar_interval": arm.cvar_interval,
                "cautious_cvar": arm.cautious_cvar,
                "share": arm.share,
                "capped_share": arm.capped_share,
                "fields": arm.fields,
            }
            for arm in advice.arms
        ],
        "best": advice.best,
        "rivals": advice.rivals,
        "caveats": [asdict(caveat) for caveat in advice.caveats],
        "alpha": advice.alpha,
        "bound": advice.bound,
        "floor": advice.floor,
        "confidence": CONFIDENCE,
        "max_share": advice.max_share,
        "fields": advice.fields,
        "seed": advice.seed,
        "draws": advice.draws,
        "share_stderr": advice.share_stderr,
    }
    return json.dumps(document, indent=2, allow_nan=False)


def recommendation_text(advice: Recommendation) -> str:
    """The best-supported arm, the table of all arms, what its columns mean, and the caveats."""
    blocks = [_wrapped(_verdict(advice)), _table(advice), _wrapped(" ".join(_key(advice)))]
    blocks += [_wrapped(f"Note: {caveat.text}") for caveat in advice.caveats]
    return "\n\n".join(blocks)


def _verdict(advice: Recommendation) -> str:
    if advice.best is None:
        return "No arm has data yet, so none is better supported than another."
    verdict = f"Best-supported arm: {advice.best}."
    if advice.rivals:
        return f"{verdict} Its lead may be chance: see the notes."
    if sum(arm.n > 0 for arm in advice.arms) > 1:
        return f"{verdict} Its CVaR is clearly above that of every other arm tried."
    return verdict


def _key(advice: Recommendation) -> Iterator[str]:
    if advice.alpha < 1:
        yield f"CVaR is the average of the worst {100 * advice.alpha:g}% of results."
    else:
        yield "At alpha = 1 the CVaR is the mean."
    yield f"The intervals allow for results from {advice.floor:,.12g} to {advice.bound:,.12g}."
    yield "Share is the chance that B-CVTS picks the arm for a field next season."
    yield "It includes exploration, so it is not the chance that the arm is the best."
    yield (
        f"It comes from {advice.draws:,} random draws, with a standard error of at most "
        f"{100 * advice.share_stderr:.2g} percentage points."
    )
    if advice.max_share is not None:
        whole = "" if advice.fields is None else ", rounded down to whole fields"
        yield (
            f"Capped holds each arm to {100 * advice.max_share:g}%{whole}, and divides the excess "
            "as B-CVTS would among the other arms."
        )


def _table(advice: Recommendation) -> str:
    arms, decimals = advice.arms, _decimals(advice.arms)

    def amount(value: float | None) -> str:
        return _NOTHING if value is None else f"{value:z,.{decimals}f}"

    def span(limits: tuple[float, float] | None) -> str:
        return _NOTHING if limits is None else " to ".join(map(amount, limits))

    interval = f"{CONFIDENCE:.0%} interval"
    columns = [
        ["Arm", *(" ".join(arm.label.split()) for arm in arms)],
        ["Count", *(f"{arm.n:,}" for arm in arms)],
        ["Mean", *(amount(arm.mean) for arm in arms)],
        [interval, *(span(arm.mean_interval) for arm in arms)],
        ["CVaR", *(amount(arm.cvar) for arm in arms)],
        [interval, *(span(arm.cvar_interval) for arm in arms)],
        ["Share", *(f"{arm.share:.1%}" for arm in arms)],
    ]
    if advice.max_share is not None:
        columns.append(["Capped", *(f"{arm.capped_share:.1%}" for arm in arms)])
    if advice.fields is not None:
        columns.append(["Fields", *(f"{arm.fields:,}" for arm in arms)])
    aligned = [_aligned(column, left=column is columns[0]) for column in columns]
    return "\n".join("  ".join(row) for row in zip(*aligned, strict=True))


def _aligned(cells: Sequence[str], left: bool) -> list[str]:
    width = max(map(cell_len, cells))
    gaps = (" " * (width - cell_len(cell)) for cell in cells)
    return [cell + gap if left else gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def _decimals(arms: Sequence[ArmAdvice]) -> int:
    """Enough decimals for two digits of the narrowest interval of a mean."""
    widths = [arm.mean_interval[1] - arm.mean_interval[0] for arm in arms if arm.mean_interval]
    narrowest = min((width for width in widths if width > 0), default=1)
    return max(0, 1 - math.floor(math.log10(narrowest)))


def _wrapped(paragraph: str) -> str:
    return textwrap.fill(paragraph, _WIDTH, break_long_words=False, break_on_hyphens=False)
