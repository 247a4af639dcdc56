"""The caller's end of one worker's station: errands go out in batches, and their replies come back."""

import asyncio
import itertools
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, Protocol

from dbmine_crawler import limits
from dbmine_crawler.errors import CrawlError
from dbmine_crawler.limiter import Limiter
from dbmine_crawler.reply import Reply
from dbmine_crawler.sender import Request
from dbmine_crawler.station import Errand, Settings, machine

_CALLS_A_LEASE = 10
_GOODBYE_SECONDS = 1.0


class Link(Protocol):
    """To a `Station` on one worker."""

    def call(self, method: str, *arguments: Any) -> Awaitable[Any]:
        """Raises OSError if the worker cannot be reached."""

    def release(self) -> None: ...


class WorkerLost(Exception):
    pass


class Outpost:
    def __init__(self, link: Link, settings: Settings) -> None:
        self.open_requests = asyncio.Semaphore(limits.OPEN_REQUESTS)
        self.hosts = 0
        self.is_open = False
        self.is_near = False  # on the caller's machine
        self.failure: CrawlError | None = None
        self.quiet_from = 0.0  # once it is lost: when it will have dropped its requests, if it is still running
        self._link = link
        self._settings = settings
        self._numbers = itertools.count()
        self._unsent: list[Errand] = []
        self._has_errands = asyncio.Event()
        self._waiting: dict[int, asyncio.Future[Reply]] = {}
        self.task = asyncio.create_task(self._run())
        self.task.add_done_callback(lambda _: link.release())

    @property
    def load(self) -> tuple[int, int]:
        return len(self._waiting), self.hosts

    async def send(self, request: Request, limiter: Limiter, address_kinds: frozenset[str]) -> Reply:
        if not self.is_open:
            raise WorkerLost
        number = next(self._numbers)
        self._unsent.append(Errand(number, request, limiter.name, limiter.delay, limiter.connections, address_kinds))
        self._has_errands.set()
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[number]
        finally:
            del self._waiting[number]

    async def _run(self) -> None:
        try:
            self.is_near = await self._link.call("open", self._settings) == machine()
            self.is_open = True
            async with asyncio.TaskGroup() as group:
                group.create_task(self._give())
                group.create_task(self._take())
        except Exception as error:
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            if not (self.is_open and isinstance(cause, OSError)):  # else it is lost, and worth another try
                self.failure = CrawlError(f"a worker cannot crawl: {cause!r}. See its log")
        finally:
            was_open, self.is_open = self.is_open, False
            self.quiet_from = time.monotonic() + self._settings.lease_seconds
            for future in self._waiting.values():
                if not future.done():
                    future.set_exception(WorkerLost())
            if was_open:
                with suppress(OSError):  # then its lease ends it
                    await asyncio.wait_for(self._link.call("close"), _GOODBYE_SECONDS)

    async def _give(self) -> None:
        lease = self._settings.lease_seconds
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(lease / _CALLS_A_LEASE):
                    await self._has_errands.wait()
            errands, self._unsent = self._unsent, []
            self._has_errands.clear()
            async with asyncio.timeout(lease):
                await self._link.call("give", errands)

    async def _take(self) -> None:
        while True:
            for number, outcome in await self._link.call("take"):
                future = self._waiting.get(number)
                if future is None or future.done():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    outcome.fetched_at = time.time()  # a refresh compares it with this machine's clock
                    future.set_result(outcome)
