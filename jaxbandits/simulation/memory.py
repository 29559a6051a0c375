"""How much memory there is, and the refusal of work that needs more."""

from pathlib import Path

import jax
import psutil

from jaxbandits.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def host_memory() -> int:
    """The bytes that this process can still take."""
    available = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return min(available, int(limit)) if limit.isdigit() else available


def device_memory(device: jax.Device) -> int:
    """The bytes that arrays on `device` can take."""
    statistics = device.memory_stats()
    return statistics["bytes_limit"] if statistics else host_memory()


def require_memory(needed: int, what: str, available: int | None = None) -> None:
    """Refuse `what` if it needs more bytes than are `available`, by default on the host."""
    available = host_memory() if available is None else available
    if needed > available:
        raise InputError(
            f"{what[:1].upper()}{what[1:]} would need {needed / 1e9:,.1f} GB of memory, but "
            f"{available / 1e9:,.1f} GB are available. Lower the runs, the checkpoints, the "
            "horizon or the chunk size."
        )
