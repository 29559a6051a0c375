"""What the reports need of a result."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy.special import stdtrit

from jaxbandits.errors import InputError, UndefinedError
from jaxbandits.simulation import Result

CONFIDENCE = 0.95


@runtime_checkable
class RegretCurve(Protocol):
    """Regret over `runs` runs: its `[C]` statistics at the checkpoints `t`, as in a `Result`."""

    @property
    def t(self) -> np.ndarray: ...

    @property
    def runs(self) -> int: ...

    @property
    def mean(self) -> np.ndarray: ...

    @property
    def sd(self) -> np.ndarray: ...

    @property
    def stderr(self) -> np.ndarray: ...


Results = Mapping[str, RegretCurve]


def check_results(results: Any) -> None:
    # `Result` comes first, since testing for the protocol may compute every statistic.
    if not (
        isinstance(results, Mapping)
        and results
        and all(isinstance(label, str) for label in results)
        and all(isinstance(result, (Result, RegretCurve)) for result in results.values())
    ):
        raise InputError('results must map labels to results, as in {"rb-sda": result}.')


def with_each_run(results: Results, purpose: str) -> dict[str, Result]:
    """The same results, unless one is a summary, which does not serve `purpose`."""
    check_results(results)
    whole = {label: result for label, result in results.items() if isinstance(result, Result)}
    if len(whole) < len(results):
        raise UndefinedError(f"{purpose} needs each run, but these results are summaries only.")
    return whole


def half_width(stderr: Any, runs: int, comparisons: int = 1) -> Any:
    """Of Student's interval, widened so that so many hold at once (Bonferroni). NaN for one run."""
    return -stdtrit(runs - 1, (1 - CONFIDENCE) / (2 * comparisons)) * stderr
