"""How much memory there is, and the refusal of work that needs more."""

from collections.abc import Iterator
from pathlib import Path

import jax
import psutil

from jaxbandits.errors import InputError

_MEMBERSHIPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# For versions 2 and 1 of control groups: the limit, the usage, and the usage's file cache.
_NAMES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def host_memory() -> int:
    """The bytes that this process can still take, within the limits of its container or job."""
    return min([int(psutil.virtual_memory().available), *_room_in_control_groups()])


def _room_in_control_groups() -> Iterator[int]:
    """What is left under each limit. SLURM sets its own on an ancestor of the process's group."""
    for line in _read(_MEMBERSHIPS).splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _NAMES:
            continue
        limit_name, usage_name, cache_names = _NAMES[controller]
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            folder = _GROUPS / controller / group
            if (limit := _read(folder / limit_name)).isdigit():
                counters = dict(map(str.split, _read(folder / "memory.stat").splitlines()))
                reclaimable = sum(int(counters.get(name, 0)) for name in cache_names)
                yield max(0, int(limit) - int(_read(folder / usage_name) or 0) + reclaimable)


def _read(path: Path) -> str:
    """The text of a file that many systems lack or hide."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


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
