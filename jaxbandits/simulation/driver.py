"""Drives compiled chunks from the host, in blocks of steps and side by side."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from jaxbandits.engine import Chunk, Progress
from jaxbandits.protocols import Setting
from jaxbandits.simulation.layout import Layout

BLOCK_SECONDS = 0.2

CPU_COMPILER_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # Each core has its own chunk. Sharing a microsecond's kernel among cores costs five times more.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}

_start = jax.jit(Chunk.start)
_advance = jax.jit(Chunk.advance, donate_argnums=1, compiler_options=CPU_COMPILER_OPTIONS)
_first_call = threading.Lock()


def blocks(chunk: Chunk, setting: Setting) -> Iterator[tuple[int, Progress]]:
    """Run `chunk` to the horizon, yielding the steps made and the progress after each block.

    Blocks grow until they take `BLOCK_SECONDS`: long enough to hide the host's work, and short
    enough for progress bars and Ctrl-C. The next block reuses the arrays of the last.
    """
    chunk = jax.device_put(chunk)
    with _first_call:  # Otherwise every thread would compile the same code.
        progress = _advance(chunk, _start(chunk, setting), np.int32(0))
    t, steps = 0, 64
    while t < setting.horizon:
        steps = min(steps, setting.horizon - t)
        t += steps
        began = time.perf_counter()
        progress = _advance(chunk, progress, np.int32(t))
        progress.t.block_until_ready()
        seconds = time.perf_counter() - began
        yield steps, progress
        steps = max(1, min(16 * steps, int(steps * BLOCK_SECONDS / max(seconds, 1e-6))))


def side_by_side(task: Callable[[int], Iterator[None]], items: range, layout: Layout) -> None:
    """Exhaust `task(item)` for every item, on the layout's threads.

    After an error or Ctrl-C, each thread stops at its task's next `yield`.
    """
    stopping = threading.Event()
    waiting = iter(items)
    x64 = jax.enable_x64.value

    def work() -> None:
        try:
            # The caller's `with` settings belong to its own thread.
            with jax.enable_x64(x64), jax.default_device(layout.device):
                for item in waiting:
                    for _ in task(item):
                        if stopping.is_set():
                            return
        except BaseException:
            stopping.set()
            raise

    with ThreadPoolExecutor(layout.workers) as pool:
        try:
            for worker in [pool.submit(work) for _ in range(layout.workers)]:
                worker.result()
        finally:
            stopping.set()
