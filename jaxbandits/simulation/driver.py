"""Drives compiled chunks from the host, in blocks of steps and side by side."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxbandits.engine import Chunk
from jaxbandits.protocols import Arms, Setting
from jaxbandits.simulation import sharding
from jaxbandits.simulation.backlog import Backlog
from jaxbandits.simulation.layout import Layout

BLOCK_SECONDS = 0.2

_first_call = threading.Lock()


class Driver:
    """Works through a backlog at one layout.

    Args:
        build: gives the problems and the `Chunk` of an array of run indices.
        keep: takes a finished chunk's runs, problems and `[C, ..., runs]` records.
        progress: is told of pulls made, and by a negative number of those that were discarded.

    Attributes:
        out_of_memory: the device's message, if that is why `drain` returned.
    """

    def __init__(
        self,
        layout: Layout,
        setting: Setting,
        build: Callable[[Any], tuple[Arms, Chunk]],
        keep: Callable[[range, Arms, Any], object],
        progress: Callable[[int], object],
        stop: threading.Event,
    ) -> None:
        self._layout, self._setting = layout, setting
        self._build, self._keep, self._progress = build, keep, progress
        self._stop, self._failed = stop, threading.Event()
        self._mesh = sharding.mesh_of(layout.devices)
        self._shared: Arms | None = None
        self._opening_steps = 64
        self.out_of_memory: str | None = None

    def drain(self, backlog: Backlog) -> None:
        """Compute chunks on the layout's threads until none is left.

        After a stop, an error or Ctrl-C, each thread returns at the end of its block.
        """
        layout, x64 = self._layout, jax.enable_x64.value

        def work() -> None:
            try:
                # The caller's `with` settings belong to its own thread.
                with (
                    jax.enable_x64(x64),
                    jax.default_device(layout.devices[0]),
                    sharding.partitioner(self._mesh),
                ):
                    while not self._is_stopping():
                        if not (chunks := backlog.take(len(layout.devices), layout.width)):
                            return
                        if not self._play(chunks):
                            backlog.give_back(chunks)
            except BaseException:
                self._failed.set()
                raise

        with ThreadPoolExecutor(layout.workers) as pool:
            try:
                for worker in [pool.submit(work) for _ in range(layout.workers)]:
                    worker.result()
            finally:
                self._failed.set()

    def _is_stopping(self) -> bool:
        return self._stop.is_set() or self._failed.is_set()

    def _play(self, chunks: list[range]) -> bool:
        """Compute and keep a chunk on each device, and say whether they reached the horizon."""
        width = self._layout.width
        # Short chunks repeat a run, and spare devices a chunk, so that the shapes never change.
        filled = chunks + chunks[-1:] * (len(self._layout.devices) - len(chunks))
        indices = [np.minimum(runs.start + np.arange(width), runs[-1]) for runs in filled]
        problems, chunk = self._build(np.concatenate(indices))
        records = self._to_horizon(chunk, sum(map(len, chunks)))
        if records is None:
            return False
        for device, runs in enumerate(chunks):
            self._keep(runs, *_share(problems, records, device, width, len(runs)))
        return True

    def _to_horizon(self, chunk: Chunk, runs: int) -> Any:
        """The `[devices, C, ..., width]` records, or None if the chunk was abandoned.

        The host waits only between blocks. They grow until they take `BLOCK_SECONDS`: long enough
        to hide the host's work, and short enough for progress bars and Ctrl-C.
        """
        horizon, t, steps = self._setting.horizon, 0, self._opening_steps
        try:
            chunk = self._on_devices(chunk)
            reached = sharding.start(chunk, self._setting, self._mesh)
            while t < horizon and not self._is_stopping():
                steps = min(steps, horizon - t)
                began = time.perf_counter()
                reached = sharding.advance(chunk, reached, np.int32(t + steps), self._mesh)
                reached.t.block_until_ready()
                seconds = time.perf_counter() - began
                t += steps
                self._progress(steps * runs)
                steps = max(1, min(16 * steps, int(steps * BLOCK_SECONDS / max(seconds, 1e-6))))
            if t == horizon:
                self._opening_steps = steps  # A short horizon then takes a single block.
                return sharding.collect(reached.snapshots, self._mesh)
        except (jax.errors.JaxRuntimeError, ValueError) as error:  # JAX raises either.
            if "RESOURCE_EXHAUSTED" not in str(error) and "Out of memory" not in str(error):
                raise
            self.out_of_memory = str(error)
            self._failed.set()
        if t and self.out_of_memory:
            self._progress(-t * runs)
        return None

    def _on_devices(self, chunk: Chunk) -> Chunk:
        """Data that all runs share, such as samples of yields, is sent only for the first chunk."""
        with _first_call:  # Otherwise every thread would compile the same code.
            if self._shared is None:
                shared = sharding.replicate(chunk.arms.map_parameters(lambda *_: None), self._mesh)
                first = self._joined(shared, chunk)
                unstarted = sharding.start(first, self._setting, self._mesh)
                sharding.advance(first, unstarted, np.int32(0), self._mesh).t.block_until_ready()
                self._shared = shared
        return self._joined(self._shared, chunk)

    def _joined(self, shared: Arms, chunk: Chunk) -> Chunk:
        arms = shared.with_parameters(chunk.arms.parameters())
        return sharding.distribute(chunk.replace(arms=arms), self._mesh)


def _share(problems: Arms, records: Any, device: int, width: int, runs: int) -> tuple[Arms, Any]:
    """One device's problems and records, without the runs that only fill its chunk."""
    return (
        problems.map_parameters(lambda value, _: value[device * width :][:runs]),
        jax.tree.map(lambda leaf: leaf[device, ..., :runs], records),
    )
