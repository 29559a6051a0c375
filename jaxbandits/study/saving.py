"""Computes runs of one cell, and saves them as they finish, several chunks to a file."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from jaxbandits.simulation import Result, Simulation
from jaxbandits.study.chunks import ChunkFile
from jaxbandits.study.folder import OutputFolder
from jaxbandits.study.moments import per_run_arrays

SECONDS_BETWEEN_FILES = 3.0
FILE_BYTES = 16 << 20


def compute_and_save(
    folder: OutputFolder,
    label: str,
    simulation: Simulation,
    ranges: list[range],
    progress: Callable[[int], object] | None,
    stop: threading.Event,
) -> None:
    """However this ends, the finished chunks are saved. A failed write sets `stop`."""
    unsaved = _Unsaved(folder, label, simulation)
    ended = threading.Event()

    def save_regularly() -> None:
        try:
            while not ended.is_set():
                unsaved.due.wait(SECONDS_BETWEEN_FILES)
                unsaved.due.clear()
                unsaved.save()
            unsaved.save()
        except BaseException:
            stop.set()
            raise

    # Only the main thread is interrupted by signals, so it does none of the writing.
    with ThreadPoolExecutor(1) as pool:
        try:
            saver = pool.submit(save_regularly)
            simulation.run_ranges(ranges, unsaved.add, progress, stop)
        finally:
            ended.set()
            unsaved.due.set()
            saver.result()


class _Unsaved:
    """Finished chunks that wait for a file. Any thread may add or save."""

    def __init__(self, folder: OutputFolder, label: str, simulation: Simulation) -> None:
        self._folder, self._simulation = folder, simulation
        self._cell = folder.manifest.cells[label].id
        self.due = threading.Event()
        self._lock = threading.Lock()
        self._by_width: dict[int, dict[range, Result]] = {}
        self._bytes = 0

    def add(self, runs: range, result: Result) -> None:
        with self._lock:
            self._by_width.setdefault(self._simulation.chunk_size, {})[runs] = result
            self._bytes += sum(rows.nbytes for rows in per_run_arrays(result).values())
            if self._bytes >= FILE_BYTES:
                self.due.set()
        # If the disk falls behind, the worker waits on it too, so that results cannot pile up.
        self.save(at_least=2 * FILE_BYTES)

    def save(self, at_least: int = 0) -> None:
        with self._lock:
            if self._bytes < at_least:
                return
            by_width, self._by_width, self._bytes = self._by_width, {}, 0
        for width, results in by_width.items():
            file = ChunkFile.of(
                results,
                cell=self._cell,
                summary_only=self._folder.manifest.summary_only,
                device=self._simulation.device,
                chunk_size=width,
            )
            self._folder.save(file)
