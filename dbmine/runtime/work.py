"""One call's share of the machine."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from dbmine.runtime.errors import Cancelled, InputError
from dbmine.runtime.kept import value_of
from dbmine.runtime.progress import ProgressBar

if TYPE_CHECKING:
    from dbmine.runtime.cluster import Cluster

Item = TypeVar("Item")
Answer = TypeVar("Answer")

MAX_RESULTS = 20_000_000
_INPUT_SHARE = 5  # a method needs several times its input


class Work:
    """Threads, limits, progress and cancelling. A long loop calls `check` or `progress` several times a second."""

    def __init__(
        self,
        name: str,
        threads: int,
        memory_limit: int,
        max_results: int = MAX_RESULTS,
        *,
        spill_directory: str | None = None,
        disk_limit: int = 2**62,
        cluster: "Cluster | None" = None,
    ) -> None:
        self.name = name
        self.spill_directory = spill_directory
        self.cluster = cluster
        self._disk_limit = disk_limit
        self._disk_bytes = 0
        self._cleanups: list[Callable[[], object]] = []
        self._threads = threads
        self._in_task = threading.local()
        self.memory_limit = memory_limit
        self.max_results = max_results
        self.stop = np.zeros(1, np.uint8)  # an array, so that a kernel can poll it
        self.bar = ProgressBar(name)
        self._counting_groups = False
        self._held_bytes = 0
        self._rows_returned = 0
        self._lock = threading.RLock()  # a file may be collected, and give its bytes back, at any time
        self._pool: ThreadPoolExecutor | None = None

    @property
    def threads(self) -> int:
        """How many threads the caller may keep busy: one, inside a task of `map`."""
        return 1 if self._is_nested else self._threads

    @property
    def lanes(self) -> int:
        """How many tasks `spread` runs at once."""
        return sum(self.cluster.workers().values()) if self.cluster and not self._is_nested else self.threads

    @property
    def _is_nested(self) -> bool:
        return getattr(self._in_task, "is_set", False)

    def cancel(self) -> None:
        self.stop[0] = 1

    def check(self) -> None:
        if self.stop[0]:
            raise Cancelled

    def progress(self, done: float, total: float | None, unit: str) -> None:
        self.check()
        if not self._counting_groups:
            self.bar.update(done, total, unit)

    def group_progress(self, done: int, total: int) -> None:
        """From now on the bar counts groups, whatever each group's method reports."""
        self.check()
        self._counting_groups = True
        self.bar.update(done, total, "groups")

    @property
    def free_bytes(self) -> int:
        return self.memory_limit - self._held_bytes

    @property
    def spill_bytes(self) -> float:
        """An input that may wait on disk goes there once it is larger than this."""
        return np.inf if self.spill_directory is None else self.memory_limit / _INPUT_SHARE

    def need(self, size: int, advice: str = "") -> None:
        """Refuse, before allocating them, `size` bytes that do not fit beside the call's input and results."""
        if size > self.free_bytes:
            raise InputError(
                f"needs at least {(self._held_bytes + size) / 1e6:,.0f} MB, and memory_limit is "
                f"{self.memory_limit / 1e6:,.0f} MB. Raise it with SET memory_limit, or {advice or 'pass fewer rows'}"
            )

    def hold(self, size: int) -> None:
        """Count bytes that stay allocated until the call ends."""
        with self._lock:
            self.need(size)
            self._held_bytes += size

    def hold_disk(self, size: int) -> None:
        """Count bytes of spill files, or give them back."""
        with self._lock:
            self._disk_bytes += size
        if size > 0 and self._disk_bytes > self._disk_limit:
            raise InputError(
                f"needs over {self._disk_limit / 1e6:,.0f} MB of disk. Raise max_temp_directory_size or pass fewer rows"
            )

    def release(self, size: int) -> None:
        with self._lock:
            self._held_bytes -= size

    @property
    def free_rows(self) -> int:
        return self.max_results - self._rows_returned

    def need_rows(self, count: int, advice: str = "") -> None:
        """Refuse `count` more result rows if they pass `max_results`."""
        if count > self.free_rows:
            mend = f"Raise max_results, or {advice}" if advice else "Raise max_results"
            raise InputError(f"the result has more than {self.max_results:,} rows. {mend}")

    def hold_rows(self, count: int) -> None:
        self.need_rows(count)
        self._rows_returned += count

    def map(self, task: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """Run `task` on each item, on all threads, and return the answers in order.

        Inside a task, `map` stays on that task's thread.
        """
        if len(items) == 1:
            self.check()
            return [task(items[0])]
        answers: dict[int, Answer] = {}
        waiting = list(range(len(items)))[::-1]

        def drain() -> None:
            was_nested, self._in_task.is_set = self._is_nested, True
            try:
                while (index := _pop(waiting)) is not None:
                    self.check()
                    answers[index] = task(items[index])
            finally:
                self._in_task.is_set = was_nested
                waiting.clear()  # after a failure, the other threads start nothing new

        helpers = [self._executor().submit(drain) for _ in range(min(self.threads, len(items)) - 1)]
        try:
            drain()
        finally:
            if helpers:
                wait(helpers)
        for helper in helpers:
            helper.result()
        return [answers[index] for index in range(len(items))]

    def spread(
        self, task: Callable[..., Answer], items: Iterable[Any], *common: Any, ahead: int = 16
    ) -> Iterator[Answer]:
        """`task(item, *common, work)` for each item, in order, on the cluster if there is one and else on all threads.

        So that it can travel, `task` is a module's own function that changes none of its arguments, and all that goes
        in and out can be pickled. Any argument may be `Kept`. On threads, `ahead` items each are taken at a time.
        """
        waiting = iter(items)
        first = list(islice(waiting, 2))
        if len(first) == 1:  # as in each pass over a small group, where anything more would be felt
            self.check()
            yield task(*map(value_of, (first[0], *common)), self)
            return
        waiting = chain(first, waiting)
        if self.cluster and first and not self._is_nested:
            yield from self.cluster.spread(task, waiting, common, self)
            return
        shared = [value_of(each) for each in common]
        while batch := list(islice(waiting, ahead * self.threads)):
            yield from self.map(lambda item: task(value_of(item), *shared, self), batch)

    def _executor(self) -> ThreadPoolExecutor:
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self._threads - 1, "dbmine")
        return self._pool

    def on_close(self, cleanup: Callable[[], object]) -> None:
        self._cleanups.append(cleanup)

    def close(self) -> None:
        self.bar.close()
        while self._cleanups:
            self._cleanups.pop()()
        if self._pool is not None:
            self._pool.shutdown(wait=False)


def _pop(stack: list[int]) -> int | None:
    try:
        return stack.pop()
    except IndexError:
        return None
