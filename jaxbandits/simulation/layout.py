"""How runs are spread over devices: the width of a chunk, and how many run side by side."""

import math
from dataclasses import dataclass
from typing import Any

import jax

from jaxbandits.errors import InputError
from jaxbandits.simulation.cores import usable_cores
from jaxbandits.simulation.memory import device_memory, require_memory

# On a CPU, wide chunks share the fixed cost of each kernel, and narrow ones stay in the cache.
CPU_WIDTHS = range(64, 256 + 1)
CPU_CACHE_BYTES = 8 << 20
CPU_CHUNK_BYTES = 512 << 20
TRACED_CPU_WIDTH = 2048
ACCELERATOR_WIDTH = 1 << 16
MAX_ARRAY_SIZE = 2**31 - 1  # Flat arrays are indexed with int32.


@dataclass(frozen=True)
class Layout:
    """Each of `workers` threads has a chunk of `width` runs in progress on each of `devices`."""

    devices: tuple[jax.Device, ...]
    width: int
    workers: int

    def __str__(self) -> str:
        first, count = self.devices[0], len(self.devices)
        if first.platform != "cpu":
            return f"{first.platform} ({count} × {first.device_kind})"
        if count > 1:
            return f"cpu ({count} devices)"
        return f"cpu ({self.workers} core{'s' * (self.workers > 1)})"


def plan_layout(
    one_run: Any, runs: int, chunk_size: int | None, devices: list[jax.Device]
) -> Layout:
    """Fit `runs` runs on as many of `devices` as they can fill, given one run's array shapes."""
    run_bytes, indexable = _footprint(one_run)
    memory = min(device_memory(device) for device in devices)
    on_cpu = devices[0].platform == "cpu"
    cores = usable_cores() if on_cpu and len(devices) == 1 else 1
    share = math.ceil(runs / (cores * len(devices)))

    if chunk_size is not None:
        width = chunk_size
    elif on_cpu:
        cached = min(max(CPU_CACHE_BYTES // run_bytes, CPU_WIDTHS[0]), CPU_WIDTHS[-1])
        fitting = min(cached, min(CPU_CHUNK_BYTES, memory // len(devices)) // run_bytes)
        wanted = max(share, min(runs, CPU_WIDTHS[0]))
        width = min(_power_of_two_below(fitting), _power_of_two_above(wanted))
    else:
        # A third, because a step's temporary arrays need room too.
        fitting = min(ACCELERATOR_WIDTH, memory // 3 // run_bytes, indexable)
        width = min(_power_of_two_below(fitting), _power_of_two_above(share))

    what = f"chunk_size={width:,} at this horizon" if chunk_size else "one run at this horizon"
    require_memory(width * run_bytes, what, memory)
    if width > indexable:
        raise InputError(f"An array for {what} would exceed {MAX_ARRAY_SIZE:,} entries.")
    at_once = math.ceil(runs / width)
    if on_cpu:  # Threads and CPU devices all draw on the host's memory.
        at_once = min(at_once, max(1, memory // 2 // (width * run_bytes)))
    return Layout(tuple(devices[:at_once]), width, min(cores, at_once))


def width_within_a_trace(one_run: Any) -> int:
    """The widest chunk for a loop that is part of the caller's compiled code.

    Chunks then run in turn, and XLA shares each kernel among the cores, which only wide ones repay.
    """
    device = jax.local_devices()[0]
    run_bytes, indexable = _footprint(one_run)
    require_memory(run_bytes, "one run at this horizon", device_memory(device))
    if device.platform == "cpu":
        fitting = min(TRACED_CPU_WIDTH, CPU_CHUNK_BYTES // run_bytes)
    else:
        fitting = min(ACCELERATOR_WIDTH, device_memory(device) // 3 // run_bytes)
    return _power_of_two_below(min(fitting, indexable))


def _footprint(one_run: Any) -> tuple[int, int]:
    """The bytes of one run, and the most runs whose arrays can still be indexed."""
    arrays = jax.tree.leaves(one_run)
    run_bytes = sum(array.size * array.dtype.itemsize for array in arrays)
    return run_bytes, MAX_ARRAY_SIZE // max(array.size for array in arrays)


def _power_of_two_below(n: int) -> int:
    return 1 << (max(n, 1).bit_length() - 1)


def _power_of_two_above(n: int) -> int:
    return 1 << (n - 1).bit_length()
