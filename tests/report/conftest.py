import numpy as np
import pytest

import jaxbandits as jb


@pytest.fixture
def result():
    """Make a result from its regrets, a row per run, at checkpoints 1000, 2000, ..."""

    def make(regret):
        runs, checkpoints = np.shape(regret)
        return jb.Result(
            t=1000 * np.arange(1, checkpoints + 1),
            regret=np.array(regret, dtype=float),
            pulls=np.full((runs, 2), 500 * checkpoints),
            gaps=np.tile([0.0, 1.0], (runs, 1)),
        )

    return make


@pytest.fixture
def awkward_labels():
    return ["a_b & 50%", "$x", r"$\oops$", "_x", "[bold]", "[/x]", ":smile:", "../x", 'a,"b"']
