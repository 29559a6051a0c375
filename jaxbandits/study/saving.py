"""Computes runs of some cells, and saves them as they finish, several chunks to a file."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from jaxbandits.simulation import Result, Simulation, side_by_side
from jaxbandits.study.chunks import ChunkFile
from jaxbandits.study.folder import OutputFolder
from jaxbandits.study.moments import per_run_arrays

SECONDS_BETWEEN_FILES = 3.0
FILE_BYTES = 16 << 20


def compute_and_save(
    folder: OutputFolder,
    simulations: Mapping[str, Simulation],
    ranges: Mapping[str, list[range]],
    progress: Callable[[int], object] | None,
    stop: threading.Event,
) -> None:
    """Play the `ranges` of cells that run side by side, by label.

    However this ends, the finished chunks are saved. A failed write sets `stop`.
    """
    unsaved = _Unsaved(folder, simulations)
    tasks = [
        simulations[label].task(own, partial(unsaved.add, label)) for label, own in ranges.items()
    ]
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
            side_by_side.play(tasks, progress, stop)
        finally:
            ended.set()
            unsaved.due.set()
            saver.result()


class _Unsaved:
    """Finished chunks that wait for a file. Any thread may add or save."""

    def __init__(self, folder: OutputFolder, simulations: Mapping[str, Simulation]) -> None:
        self._folder, self._simulations = folder, simulations
        self.due = threading.Event()
        self._lock = threading.Lock()
        self._files: dict[tuple[str, int], dict[range, Result]] = {}
        self._bytes = 0

    def add(self, label: str, runs: range, result: Result) -> None:
        with self._lock:
            self._files.setdefault((label, self._simulations[label].chunk_size), {})[runs] = result
            self._bytes += sum(rows.nbytes for rows in per_run_arrays(result).values())
            if self._bytes >= FILE_BYTES:
                self.due.set()
        # If the disk falls behind, the worker waits on it too, so that results cannot pile up.
        self.save(at_least=2 * FILE_BYTES)

    def save(self, at_least: int = 0) -> None:
        with self._lock:
            if self._bytes < at_least:
                return
            files, self._files, self._bytes = self._files, {}, 0
        for (label, width), results in files.items():
            file = ChunkFile.of(
                results,
                cell=self._folder.manifest.cells[label].id,
                summary_only=self._folder.manifest.summary_only,
                device=self._simulations[label].device,
                chunk_size=width,
            )
            self._folder.save(file)
