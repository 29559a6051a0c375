"""Pictures of a recommendation: each arm's rewards, and how the best arm changes with α."""

from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from jaxbandits.advice import ArmAdvice, Recommendation
from jaxbandits.report.style import GUIDE, PLAIN, Entries, axes_or_new, finished, styles

_MOST_STEPS = 1_000
_ALPHAS = np.arange(1, 101) / 100
_STRIP = 0.07  # of the height of the axes


def plot_distributions(advice: Recommendation, ax: Axes | None = None) -> Axes:
    """Draw the fraction of each arm's rewards at or below each value, and return the axes.

    The CVaR averages the part of a curve in the shaded band. A history of over 1,000 rewards is
    drawn at 1,000 of its ranks.
    """
    ax = axes_or_new(ax)
    entries: Entries = []
    for arm, style in _styled(advice):
        ranks = np.linspace(1, arm.n, min(arm.n, _MOST_STEPS)).round().astype(int)
        values = arm.rewards[np.append(0, ranks - 1)]
        (line,) = ax.step(values, np.append(0, ranks) / arm.n, where="post", **style)
        entries.append((line, f"{arm.label} (n = {arm.n:,})"))
    band = ax.axhspan(0, advice.alpha, color="0.92", zorder=0)
    entries.append((band, f"worst {100 * advice.alpha:g}%"))
    ax.set(title="Rewards so far", xlabel="Reward", ylabel="Results at or below", ylim=(0, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return finished(ax, entries)


def plot_best_by_alpha(advice: Recommendation, ax: Axes | None = None) -> Axes:
    """Draw each arm's CVaR against α, under a strip that names the best-supported arm."""
    ax = axes_or_new(ax)
    alphas = np.union1d(_ALPHAS, advice.alpha)
    cvars, best = advice.by_alpha(alphas)
    entries: Entries = []
    colours = {}
    for arm, style in _styled(advice):
        (line,) = ax.plot(alphas, cvars[arm.label], **style)
        entries.append((line, arm.label))
        colours[arm.label] = style["color"]
    chosen = ax.axvline(advice.alpha, ymax=1 - _STRIP, color=GUIDE, linewidth=1, clip_on=False)
    entries.append((chosen, f"α = {100 * advice.alpha:g}%"))

    low, high = ax.get_ylim()
    ax.set_ylim(low, low + (high - low) / (1 - _STRIP))
    edges, start = np.concatenate([[0], (alphas[1:] + alphas[:-1]) / 2, [1]]), 0
    for label, stretch in groupby(best):
        stop = start + len(list(stretch))
        _draw_stretch(ax, edges[start], edges[stop], label, colours[label])
        start = stop
    ax.set(
        title="CVaR by α; along the top, the best-supported arm",
        xlabel="α: the worst fraction of results that is averaged",
        ylabel="CVaR",
        xlim=(0, 1),
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return finished(ax, entries)


def recommendation_figure(advice: Recommendation) -> Figure:
    """Both plots, one above the other. Save it with `bbox_inches="tight"` to keep the legends."""
    figure = Figure(figsize=(7, 9))
    upper, lower = figure.subplots(2, gridspec_kw={"hspace": 0.3})
    plot_distributions(advice, upper)
    plot_best_by_alpha(advice, lower)
    return figure


def _draw_stretch(ax: Axes, left: float, right: float, label: str, colour: str) -> None:
    ax.axvspan(left, right, ymin=1 - _STRIP, color=colour, alpha=0.35, linewidth=0)
    # About 60 characters span the axes. Where a name does not fit, the colour tells the arm.
    if len(label) <= 60 * (right - left):
        place = (left + right) / 2, 1 - _STRIP / 2
        ax.text(*place, label, ha="center", va="center", transform=ax.transAxes, **PLAIN)


def _styled(advice: Recommendation) -> list[tuple[ArmAdvice, dict[str, Any]]]:
    tried = (arm for arm in advice.arms if arm.n)
    return [(arm, style.line) for arm, style in zip(tried, styles(), strict=False)]
