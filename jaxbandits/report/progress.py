"""Progress with time left: a bar on a terminal, and a line now and then in a log."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    Task,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

SECONDS_BETWEEN_LINES = 10.0

Advance = Callable[[int], None]


@contextmanager
def showing_progress(title: str, total: int, console: Console) -> Iterator[Advance]:
    """Yield a function that any thread can call with the number of pulls newly done."""
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        refresh_per_second=4,
    )
    task = progress.add_task(title, total=total)
    if console.is_interactive:
        with progress:
            yield lambda pulls: progress.advance(task, pulls)
        return

    lock = threading.Lock()
    last_line = console.get_time()

    def advance_and_log(pulls: int) -> None:
        nonlocal last_line
        with lock:
            progress.advance(task, pulls)
            if console.get_time() - last_line >= SECONDS_BETWEEN_LINES:
                last_line = console.get_time()
                console.print(Text(_log_line(progress.tasks[0])), soft_wrap=True)

    yield advance_and_log


def _log_line(task: Task) -> str:
    line = f"{task.description}: {task.percentage:.0f}%"
    if task.time_remaining is None:
        return line
    return f"{line}, {timedelta(seconds=task.time_remaining)} left"
