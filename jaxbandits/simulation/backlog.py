"""The runs that are still to be computed."""

import threading
from collections import deque
from collections.abc import Iterable


class Backlog:
    """Hands out ranges of runs to threads, a chunk at a time, each range cut from its start."""

    def __init__(self, ranges: Iterable[range]) -> None:
        self._waiting = deque(runs for runs in ranges if runs)
        self._lock = threading.Lock()

    def take(self, count: int, width: int) -> list[range]:
        """Up to `count` chunks of up to `width` runs; none when all are handed out."""
        chunks: list[range] = []
        with self._lock:
            while self._waiting and len(chunks) < count:
                runs = self._waiting.popleft()
                chunks.append(runs[:width])
                if len(runs) > width:
                    self._waiting.appendleft(runs[width:])
        return chunks

    def give_back(self, chunks: list[range]) -> None:
        """Put unfinished chunks first in line."""
        with self._lock:
            self._waiting.extendleft(reversed(chunks))
