"""What a simulation returns."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SHOWN_CHECKPOINTS = 6


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of each run of one policy.

    Attributes:
        t: `[C]`, the checkpoints. The last is the horizon.
        regret: `[runs, C]`, Σ_k gap_k N_k(t).
        pulls: `[runs, K]`, N_k at the horizon.
        gaps: `[runs, K]`, how far each arm's value is below the best arm's. For arms that
            change, these are the gaps at the horizon.
        measures: what else the objective records, such as stopping times: `[runs, ...]` arrays.
    """

    t: NDArray[np.int64]
    regret: NDArray[np.float64]
    pulls: NDArray[np.int64]
    gaps: NDArray[np.float64]
    measures: dict[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def runs(self) -> int:
        """The number of runs."""
        return len(self.regret)

    @property
    def mean(self) -> NDArray[np.float64]:
        """`[C]`, the mean regret."""
        return self.regret.mean(axis=0)

    @property
    def sd(self) -> NDArray[np.float64]:
        """`[C]`, the standard deviation of the regret between runs; NaN for a single run."""
        if self.runs == 1:
            return np.full(len(self.t), np.nan)
        return np.array([column.std(ddof=1) for column in self.regret.T])

    @property
    def stderr(self) -> NDArray[np.float64]:
        """`[C]`, the standard error of `mean`."""
        return self.sd / np.sqrt(self.runs)

    def __repr__(self) -> str:
        return (
            f"<Result: {self.runs:,} runs on {self.pulls.shape[1]} arms; "
            f"regret {self.mean[-1]:.4g} ± {self.stderr[-1]:.2g} at t = {self.t[-1]:,}>"
        )

    def _repr_html_(self) -> str:
        title = f"Result: {self.runs:,} runs on {self.pulls.shape[1]} arms"
        if (times := self.measures.get("stopping_time")) is not None:
            stopped, median = f"{np.isfinite(times).mean():.1%}", with_error(np.median(times))
            return html_table(
                title, ["runs that stopped", "median stopping time"], [[stopped, median]]
            )
        shown = np.unique(np.linspace(len(self.t) - 1, 0, _SHOWN_CHECKPOINTS).round().astype(int))
        mean, stderr = self.mean, self.stderr
        rows = [[f"{self.t[at]:,}", with_error(mean[at], stderr[at])] for at in shown.tolist()]
        return html_table(title, ["t", "mean regret ± standard error"], rows)


def with_error(value: float, stderr: float = math.nan) -> str:
    """The value, to two digits of its standard error if it has one beyond rounding noise."""
    if not (math.isfinite(stderr) and stderr > 1e-9 * abs(value)):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    decimals = max(0, 1 - math.floor(math.log10(stderr)))
    return f"{value:,.{decimals}f} ± {stderr:,.{decimals}f}"


def html_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table for a notebook. Its classes keep MathJax from reading dollar signs."""

    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(title)}</p>'
        f"<table><thead>{row('th', headings)}</thead><tbody>{body}</tbody></table></div>"
    )
