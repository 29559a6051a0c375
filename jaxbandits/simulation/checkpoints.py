"""The times at which regret is recorded."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from jaxbandits.checks import whole_number
from jaxbandits.errors import InputError

DEFAULT_COUNT = 50
MAX_CHECKPOINTS = 1_000_000


def resolve_checkpoints(checkpoints: Iterable[int] | None, horizon: int) -> NDArray[np.int64]:
    """Distinct rising times that end at the horizon; log-spaced if none are given."""
    if checkpoints is None:
        return np.unique(np.geomspace(1, horizon, DEFAULT_COUNT).round().astype(np.int64))
    if not isinstance(checkpoints, Iterable) or getattr(checkpoints, "ndim", 1) != 1:
        raise InputError(f"checkpoints must be a list of times, but is {checkpoints!r}.")
    times = [horizon]
    for time in checkpoints:
        if len(times) > MAX_CHECKPOINTS:
            raise InputError(f"checkpoints can list at most {MAX_CHECKPOINTS:,} times.")
        times.append(whole_number("Each of checkpoints", time, 1, horizon))
    return np.unique(times)


def padded(checkpoints: NDArray[np.int64]) -> NDArray[np.int32]:
    """The times, repeating the last up to a power of two, so that few lengths are compiled."""
    length = 1 << (max(len(checkpoints), DEFAULT_COUNT) - 1).bit_length()
    return np.pad(checkpoints, (0, length - len(checkpoints)), mode="edge").astype(np.int32)
