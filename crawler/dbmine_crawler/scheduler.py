"""Deciding when each job starts."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dbmine_crawler.frontier import Frontier, Host, Job

_PATIENCE_SECONDS = 2.0
_JOBS_A_CONNECTION = 3  # while one is fetched, others are parsed or wait for a retry


@dataclass
class _Level:
    """A host finishes one depth before it starts the next, which makes a crawl repeatable."""

    turn: int = 0
    tasks: set[asyncio.Task[None]] = field(default_factory=set)
    running: int = 0  # also those of earlier turns
    timer: asyncio.TimerHandle | None = None


class Scheduler:
    """Each host advances on its own, so a slow one holds up no other."""

    def __init__(
        self,
        frontier: Frontier,
        visit: Callable[[Job], Coroutine[Any, Any, None]],
        room: Callable[[], int],
        is_behind: Callable[[], bool],
    ) -> None:
        self.tasks: set[asyncio.Task[None]] = set()
        self.attention = asyncio.Event()  # nothing runs, or a job has failed
        self.failure: BaseException | None = None
        self._frontier = frontier
        self._visit = visit
        self._room = room
        self._is_behind = is_behind
        self._levels: dict[Host, _Level] = {}
        self._held: OrderedDict[Host, None] = OrderedDict()  # by max_pages, or until parsing and writing catch up
        self._reserved = 0
        self._is_full = False
        self._stopped = False

    def advance(self) -> None:
        frontier = self._frontier
        if self._stopped:
            return
        if self._room() <= 0 and not self._is_full:
            self._is_full = True
            frontier.stop_taking_new_pages()
        while self._held and (self._is_full or self._reserved < self._room()) and not self._is_behind():
            self._start_jobs(self._held.popitem(last=False)[0])
        hosts, frontier.awoken = frontier.awoken, {}
        for host in hosts:
            self._start_jobs(host)
        if self.is_idle:
            self.attention.set()

    @property
    def is_idle(self) -> bool:
        return not (self.tasks or self._held or self._frontier.awoken)

    def _start_jobs(self, host: Host) -> None:
        level = self._levels.get(host) or self._levels.setdefault(host, _Level())
        while level.running < _JOBS_A_CONNECTION * host.limiter.connections and not host.limiter.closed:
            job = self._frontier.next_job(host)
            if job is None:
                return
            if job.turn > level.turn and level.tasks:
                if level.timer is None:
                    patience = _PATIENCE_SECONDS + level.running * host.limiter.delay
                    level.timer = asyncio.get_running_loop().call_later(patience, self._stop_waiting, host)
                return
            if (job.adds_row and self._reserved >= self._room()) or self._is_behind():
                self._held[host] = None
                return
            self._start(host, level, self._frontier.take(host))

    def _start(self, host: Host, level: _Level, job: Job) -> None:
        if level.timer:
            level.timer.cancel()
        level.turn, level.timer = job.turn, None
        level.running += 1
        self._reserved += job.adds_row
        task = asyncio.create_task(self._visit(job))
        self.tasks.add(task)
        level.tasks.add(task)
        task.add_done_callback(partial(self._finish, host, job))

    def _finish(self, host: Host, job: Job, task: asyncio.Task[None]) -> None:
        level = self._levels[host]
        level.running -= 1
        self._reserved -= job.adds_row
        self.tasks.discard(task)
        level.tasks.discard(task)
        if not task.cancelled() and task.exception():
            self.failure = task.exception()
            self.attention.set()
        self._frontier.awoken[host] = None
        self.advance()

    def _stop_waiting(self, host: Host) -> None:
        level = self._levels[host]
        level.timer, level.tasks = None, set()
        self._frontier.awoken[host] = None
        self.advance()

    async def stop(self) -> None:
        self._stopped = True
        for task in self.tasks:
            task.cancel()
        if self.tasks:
            await asyncio.wait(self.tasks)
