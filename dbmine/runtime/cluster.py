"""Running tasks on an existing Dask cluster. Dask schedules them; this sends their data, again if a worker is lost."""

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dbmine.runtime.errors import InputError
from dbmine.runtime.kept import Kept
from dbmine.runtime.version import code_version

if TYPE_CHECKING:
    from dbmine.runtime.work import Work

WAIT_SECONDS = 5.0
"""How long a scheduler may take to answer, and a cluster to get a worker."""

_ATTEMPTS = 4
_POLL_SECONDS = 0.1

Parcel = tuple[Any, ...]
"""A pickle and its large buffers as arrays, which Dask can size and send without copying."""


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise InputError("a scheduler needs Dask. Install dbmine with its extra: pip install '.[dask]'") from error
        self.address = address
        self.sent_bytes = 0
        self.received_bytes = 0
        self._distributed = distributed
        self._checked: set[str] = set()
        self._lock = threading.Lock()
        self._loading = threading.Semaphore(2)  # parts in memory at once, however many workers wait for one
        try:
            self.client: Any = distributed.Client(address, timeout=WAIT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise self._unreachable() from error

    def close(self) -> None:
        self.client.close()

    def workers(self) -> dict[str, int]:
        """Each worker's address and threads. All have been found to run this version of dbmine."""
        deadline = time.monotonic() + WAIT_SECONDS
        while not (found := self._ask(self.client.nthreads)):
            if time.monotonic() > deadline:
                raise InputError(
                    f"the scheduler at {self.address} has no workers. Start one: dask worker {self.address}"
                )
            time.sleep(_POLL_SECONDS)
        if unchecked := sorted(found.keys() - self._checked):
            # A lambda travels by value, so that a worker without dbmine can still answer.
            ask = lambda: __import__("dbmine.runtime.version").runtime.version.code_version()  # noqa: E731
            for worker, version in self._ask(
                partial(self.client.run, ask, workers=unchecked, on_error="return")
            ).items():
                if version == code_version():
                    self._checked.add(worker)
                elif not isinstance(version, OSError):  # which means that it has just left
                    raise InputError(f"the worker at {worker} lacks this version of dbmine. Install the same on all")
        return dict(found)

    def spread(
        self, task: Callable[..., Any], items: Iterable[Any], common: Sequence[Any], work: "Work"
    ) -> Iterator[Any]:
        shared = [each if isinstance(each, Kept) else Kept.of(each) for each in common]
        room, is_over = 2 * sum(self.workers().values()), threading.Event()
        running: deque[Future[Any]] = deque()
        with ThreadPoolExecutor(room, "dbmine-cluster") as pool:
            try:
                for item in items:
                    own = item if isinstance(item, Kept) else Kept.of(item)
                    running.append(pool.submit(self._run, task, own, shared, work, is_over))
                    if len(running) >= 2 * room:
                        yield running.popleft().result()
                while running:
                    yield running.popleft().result()
            finally:
                is_over.set()

    def _run(
        self, task: Callable[..., Any], item: Kept[Any], shared: list[Kept[Any]], work: "Work", is_over: threading.Event
    ) -> Any:
        limits = work.name, work.memory_limit, work.free_rows
        for attempt in range(_ATTEMPTS):
            work.check()
            if is_over.is_set():
                return None
            try:
                with self._lock:
                    sent = [self._send(each, work, is_over, to_all=True) for each in shared]
                with self._loading:
                    sent.insert(0, self._send(item, work, is_over))
                future = self.client.submit(_on_worker, task, limits, *sent, pure=False)
                if not self._wait(future, work, is_over):
                    return None
                is_answer, parcel = future.result()
            except (CancelledError, OSError, self._distributed.KilledWorker):
                time.sleep(attempt * 5 * _POLL_SECONDS)
                self.workers()
                continue
            self.received_bytes += _size(parcel)
            if not is_answer:
                raise _unpacked(parcel)
            return _unpacked(parcel)
        raise InputError(f"a task was lost {_ATTEMPTS} times on the cluster. See the workers' logs, and their memory")

    def _send(self, kept: Kept[Any], work: "Work", is_over: threading.Event, *, to_all: bool = False) -> Any:
        if kept.on_cluster is None or kept.on_cluster.status not in ("finished", "pending"):
            parcel, workers = _packed(kept.load()), self.workers() if to_all else {}
            self.sent_bytes += _size(parcel) * max(len(workers), 1)
            [kept.on_cluster] = self.client.scatter([parcel], hash=False, timeout=WAIT_SECONDS)
            # A task on each worker fetches it there. Dask's own broadcast never ends if a worker dies meanwhile.
            fetch = partial(self.client.submit, len, kept.on_cluster, allow_other_workers=True, pure=False)
            for fetched in [fetch(workers=[worker]) for worker in workers]:
                self._wait(fetched, work, is_over)
        return kept.on_cluster

    def _wait(self, future: Any, work: "Work", is_over: threading.Event) -> bool:
        """False if the answer is no longer wanted."""
        is_done = threading.Event()
        future.add_done_callback(lambda _: is_done.set())
        while not is_done.wait(_POLL_SECONDS):
            if self.client.status != "running":
                raise self._unreachable()
            if work.stop[0] or is_over.is_set():
                future.cancel()
                work.check()
                return False
        return True

    def _ask(self, question: Callable[[], Any]) -> Any:
        if self.client.status != "running":
            raise self._unreachable()
        try:
            return question()
        except (OSError, CancelledError) as error:
            raise self._unreachable() from error

    def _unreachable(self) -> InputError:
        return InputError(
            f"no Dask scheduler answers at {self.address}. Check the address, or start one: dask scheduler"
        )


def _on_worker(task: Callable[..., Any], limits: tuple[str, int, int], *parcels: Parcel) -> tuple[bool, Parcel]:
    """An error of the task comes back as a value, so that it is never taken for a lost worker."""
    from distributed import get_worker

    from dbmine.runtime.work import Work

    name, memory_limit, max_results = limits
    work = Work(name, 1, memory_limit, max_results, spill_directory=get_worker().local_directory)
    try:
        return True, _packed(task(*map(_unpacked, parcels), work))
    except (InputError, OSError, MemoryError) as error:
        return False, _packed(error)
    finally:
        work.close()


def _packed(value: Any) -> Parcel:
    buffers: list[pickle.PickleBuffer] = []

    def keeps_in_band(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= 1 << 16:
            buffers.append(buffer)
        return not is_large

    head = pickle.dumps(value, 5, buffer_callback=keeps_in_band)
    return head, *(np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)


def _unpacked(parcel: Parcel) -> Any:
    return pickle.loads(parcel[0], buffers=parcel[1:])


def _size(parcel: Parcel) -> int:
    return sum(map(len, parcel))
