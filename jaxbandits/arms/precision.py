"""The limit that the working precision sets on continuous rewards."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxbandits.errors import InputError
from jaxbandits.protocols.parameters import greatest, least

STEPS_PER_SPREAD = 32


def require_resolved(**parameters: Any) -> None:
    """Refuse a location and a spread, given by name, if floats are too coarse to show the noise."""
    (location_name, location), (spread_name, spread) = parameters.items()
    size, spread = np.broadcast_arrays(
        np.maximum(np.abs(least(location)), np.abs(greatest(location))), least(spread)
    )
    floats = jnp.finfo(jnp.result_type(float))
    coarse = spread < size * float(floats.eps) * STEPS_PER_SPREAD
    if coarse.any():
        raise InputError(
            f"{floats.dtype} is too coarse for {spread_name} {spread[coarse][0]:g} with "
            f"{location_name} of size {size[coarse][0]:.12g}. Subtract a constant from all "
            "rewards, or set JAX_ENABLE_X64=1."
        )
