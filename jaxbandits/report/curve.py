"""What the reports need of a result."""

from typing import Protocol, runtime_checkable

import numpy as np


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
