"""Room for kernels whose output has no known size."""

import threading
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.work import MAX_RESULTS

FULL = -1
_FIRST_BYTES = 2 << 20
_LARGE_BYTES = 64 << 20


class TooMany(Exception):
    """A search found more than its quota."""


def working_limit(work: Work) -> int:
    """How many patterns a call may keep on the way to its result. A low `max_results` does not bound those."""
    return max(work.max_results, MAX_RESULTS)


class Quota:
    """Counts what all threads have found, and the memory that it takes."""

    def __init__(self, limit: int, work: Work, advice: str) -> None:
        self.left = min(limit, 1 << 60)
        self._work, self._advice = work, advice
        self._bytes = 0
        self._lock, self._large = threading.Lock(), threading.Lock()

    def need(self, size: int) -> None:
        self._work.need(self._bytes + size, self._advice)

    def spend(self, found: int, size: int) -> None:
        with self._lock:
            self.left -= found
            self._bytes += size
        if self.left < 0:
            raise TooMany
        self.need(0)

    def fill(self, write: Callable[[Array], tuple[int, int]], width: int) -> Array:
        """The int32 rows that `write` makes. It returns how many it wrote, or FULL, and how many count as found."""
        size, tried = _FIRST_BYTES, 0
        while True:
            # One large attempt at a time, so that a runaway search does not take its memory once for each thread.
            with self._large if size > _LARGE_BYTES else nullcontext():
                self.spend(0, 0)
                self.need(2 * tried + 4 * width)
                size = min(size, self._work.free_bytes - self._bytes)
                rows = np.empty((size // (4 * width), width), np.int32)
                used, found = write(rows)
                self._work.check()
                if found > self.left or used != FULL:
                    self.spend(found, 4 * width * max(used, 0))
                    return rows[:used].copy()
            size, tried = 16 * size, size
