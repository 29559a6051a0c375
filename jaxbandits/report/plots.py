"""Regret curves. Nothing here imports pyplot, so the user's backend stays as it is."""

from collections.abc import Mapping
from itertools import cycle
from typing import BinaryIO

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.special import stdtrit

from jaxbandits.checks import NON_NEGATIVE, number
from jaxbandits.errors import InputError
from jaxbandits.report.curve import RegretCurve
from jaxbandits.theory import LowerBound

CONFIDENCE = 0.95

# Okabe and Ito's colour-blind-safe palette, without its faint yellow. With five line styles,
# 35 curves are distinct, and neighbours differ in greyscale too.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000", "#56B4E9")
_LINE_STYLES = ("solid", "dashed", "dashdot", "dotted", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
MAX_CURVES = len(_COLOURS) * len(_LINE_STYLES)
_BAND_OPACITY = 0.2
_MAX_MARKED_CHECKPOINTS = 12
_LEGEND_ROWS = 20
_ROOM_FOR_BOUND = 1.5


def plot_regret(
    results: Mapping[str, RegretCurve],
    ax: Axes | None = None,
    *,
    log_time: bool = True,
    bound: LowerBound | float | None = None,
) -> Axes:
    """Draw each policy's mean regret with a pointwise 95% confidence band, and return the axes.

    Without `ax`, the axes belong to a new figure, which is `ax.figure`. A `bound` from
    `theory.lower_bound`, or its constant, is drawn as constant × log t. It is cut off at 1.5 times
    the height that the curves need.
    """
    if not isinstance(results, Mapping) or not all(
        isinstance(r, RegretCurve) for r in results.values()
    ):
        raise InputError('results must map labels to results, as in {"rb-sda": result}.')
    if not isinstance(bound, LowerBound | None):
        bound = LowerBound(number("bound", bound, NON_NEGATIVE), "The")
    if ax is None:
        ax = Figure(figsize=(8, 4.5), layout="constrained").add_subplot()

    entries: list[tuple[Artist, str]] = []
    for (label, result), colour, style in zip(
        results.items(), cycle(_COLOURS), cycle(_LINE_STYLES), strict=False
    ):
        marker = "o" if len(result.t) <= _MAX_MARKED_CHECKPOINTS else ""
        (line,) = ax.plot(
            result.t, result.mean, color=colour, linestyle=style, marker=marker, ms=4, label=label
        )
        entries.append((line, label))
        if result.runs > 1:
            _draw_band(ax, result, colour)
    if any(result.runs > 1 for result in results.values()):
        band = Patch(facecolor="black", alpha=_BAND_OPACITY)
        entries.append((band, f"{CONFIDENCE:.0%} confidence\ninterval of the mean"))

    ax.set(xlabel="Pulls", ylabel="Mean regret", xscale="log" if log_time else "linear")
    ax.set_ylim(bottom=0)
    if bound is not None:
        entries.append(_draw_bound(ax, bound, results))
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    _draw_legend(ax, entries)
    return ax


def save_regret_plot(
    results: Mapping[str, RegretCurve], file: BinaryIO, *, bound: LowerBound | None = None
) -> None:
    """Write the regret curves as a PNG that grows to hold its legend.

    More than `MAX_CURVES` could not be told apart, so each gets a row with its final regret.
    """
    if len(results) > MAX_CURVES:
        figure = Figure(figsize=(7, 0.22 * len(results)))
        _draw_final_regrets(figure.add_subplot(), results)
    else:
        figure = Figure(figsize=(7, 4.5))
        plot_regret(results, figure.add_subplot(), bound=bound)
    figure.savefig(file, format="png", dpi=150, bbox_inches="tight")


def _draw_final_regrets(ax: Axes, results: Mapping[str, RegretCurve]) -> None:
    curves, rows = list(results.values()), range(len(results))
    means = [curve.mean[-1] for curve in curves]
    errors = [_half_width(curve)[-1] if curve.runs > 1 else 0 for curve in curves]
    ax.errorbar(means, rows, xerr=errors, fmt="o", ms=4, color=_COLOURS[0])
    ax.set_yticks(rows, list(results), parse_math=False, usetex=False)
    interval = f", with its {CONFIDENCE:.0%} confidence interval" if curves[0].runs > 1 else ""
    ax.set(xlabel=f"Mean regret at t = {curves[0].t[-1]:,}{interval}", ylim=(len(rows), -1))
    ax.tick_params(top=True, labeltop=True)
    ax.grid(alpha=0.25)


def _half_width(result: RegretCurve) -> np.ndarray:
    return stdtrit(result.runs - 1, (1 + CONFIDENCE) / 2) * result.stderr


def _draw_band(ax: Axes, result: RegretCurve, colour: str) -> None:
    half_width = _half_width(result)
    low, high = result.mean - half_width, result.mean + half_width
    if len(result.t) == 1:  # A band over one point would have no area.
        ax.vlines(result.t, low, high, color=colour, alpha=_BAND_OPACITY, linewidth=10)
    else:
        ax.fill_between(result.t, low, high, color=colour, alpha=_BAND_OPACITY, linewidth=0)


def _draw_bound(
    ax: Axes, bound: LowerBound, results: Mapping[str, RegretCurve]
) -> tuple[Artist, str]:
    constant = number("bound.constant", bound.constant, NON_NEGATIVE)
    times = np.concatenate([result.t for result in results.values()])
    t = np.unique(np.geomspace(times.min(), times.max(), 200))
    heights, top = constant * np.log(t), ax.get_ylim()[1]
    (line,) = ax.plot(t, heights, color="0.45", linewidth=1, marker="_" if len(t) == 1 else "")
    label = f"{bound.name} lower bound\n(asymptotic): {constant:.4g} log t"
    if heights[0] >= _ROOM_FOR_BOUND * top:
        return line, f"{label},\nabove the plotted range"
    ax.set_ylim(top=np.clip(1.05 * heights[-1], top, _ROOM_FOR_BOUND * top))
    return line, label


def _draw_legend(ax: Axes, entries: list[tuple[Artist, str]]) -> None:
    handles, labels = zip(*entries, strict=True)
    legend = ax.legend(
        handles,
        labels,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=int(np.ceil(len(entries) / _LEGEND_ROWS)),
        handlelength=3,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set(parse_math=False, usetex=False)  # Labels are plain text, dollar signs included.
