"""Giving each host to one worker. The queues, robots.txt, cookies and each host's pace stay with the caller."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Protocol

from dbmine_crawler import limits
from dbmine_crawler.addresses import Guard, kind_of
from dbmine_crawler.errors import CrawlError, PageError
from dbmine_crawler.fetcher import Send
from dbmine_crawler.limiter import Limiter
from dbmine_crawler.options import Options
from dbmine_crawler.outpost import Link, Outpost, WorkerLost
from dbmine_crawler.reply import Reply
from dbmine_crawler.sender import Request
from dbmine_crawler.station import Settings
from dbmine_crawler.urls import hostname_of

_ROLL_CALL_SECONDS = 1.0
_START_SECONDS = 5.0  # for all workers to be ready, so that the first does not get every seed
_POLL_SECONDS = 0.01
_PUBLIC = frozenset({"public"})


class Workers(Protocol):
    """A cluster."""

    def names(self) -> Awaitable[Collection[str]]:
        """Raises CrawlError if there are none."""

    def link(self, name: str) -> Link:
        """To a new `Station` on that worker."""


class Spread:
    def __init__(self, workers: Workers, options: Options, guard: Guard, send_from_here: Send) -> None:
        self._workers = workers
        self._settings = Settings(options.timeout, options.max_bytes, options.warc is not None, limits.LEASE_SECONDS)
        self._guard = guard
        self._send_from_here = send_from_here
        self._outposts: dict[str, Outpost] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._failure: CrawlError | None = None
        self._look_ups = asyncio.Semaphore(limits.OPEN_REQUESTS)
        self._kinds: dict[Limiter, frozenset[str] | None] = {}
        self._owners: dict[Limiter, Outpost | None] = {}  # None is the caller

    async def start(self) -> None:
        await self._call_the_roll()
        self._watch(asyncio.create_task(self._keep_the_roll()))
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline and not all(
            each.is_open or each.task.done() for each in self._outposts.values()
        ):
            await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def send(self, url: str, limiter: Limiter, prepare: Callable[[], Request]) -> Reply:
        if limiter not in self._kinds:
            self._kinds.setdefault(limiter, await self._address_kinds(hostname_of(url)))
        if (kinds := self._kinds[limiter]) is None:
            return await self._send_from_here(url, limiter, prepare)  # which refuses it
        for _ in range(limits.LOSSES):
            if (owner := await self._owner(limiter, kinds)) is None:
                return await self._send_from_here(url, limiter, prepare)
            with suppress(WorkerLost):
                async with limiter.turn(owner.open_requests):
                    request = prepare()
                    reply = await owner.send(request, limiter, kinds)
                    request.tell(limiter, reply)
                return reply
        raise CrawlError(
            f"a request was lost with its worker {limits.LOSSES} times. See the workers' logs, and repeat the call"
        )

    async def _address_kinds(self, hostname: str) -> frozenset[str] | None:
        """As the caller sees them. None if the guard refuses them."""
        try:
            async with self._look_ups, asyncio.timeout(self._settings.timeout):
                return frozenset(map(kind_of, await self._guard.addresses(hostname)))
        except OSError:  # a worker may still find the name, or its proxy may
            return _PUBLIC
        except PageError:
            return None

    async def _owner(self, limiter: Limiter, kinds: frozenset[str]) -> Outpost | None:
        """On another machine, an address that is not public would be another server."""
        while True:
            if limiter in self._owners:
                owner = self._owners[limiter]
                if owner is None or owner.is_open:
                    return owner
                limiter.pause(owner.quiet_from + limiter.delay - time.monotonic())
                if (seconds := owner.quiet_from - time.monotonic()) > 0:  # also time for a worker to be restarted
                    await asyncio.sleep(seconds)
                    continue
                del self._owners[limiter]
            if ready := [each for each in self._outposts.values() if each.is_open]:
                able = [each for each in ready if each.is_near or kinds == _PUBLIC]
                self._owners[limiter] = owner = min(able, key=lambda each: each.load, default=None)
                if owner:
                    owner.hosts += 1
                return owner
            failures = [each.failure for each in self._outposts.values()]
            if failure := self._failure or (failures[0] if failures and all(failures) else None):
                raise failure
            await asyncio.sleep(10 * _POLL_SECONDS)

    async def _call_the_roll(self) -> None:
        names = await self._workers.names()
        for name in self._outposts.keys() - set(names):
            self._outposts.pop(name).task.cancel()
        for name in names:
            known = self._outposts.get(name)
            if known is None or (known.task.done() and not known.failure):
                self._outposts[name] = Outpost(self._workers.link(name), self._settings)
                self._watch(self._outposts[name].task)

    async def _keep_the_roll(self) -> None:
        while True:
            await asyncio.sleep(_ROLL_CALL_SECONDS)
            try:
                await self._call_the_roll()
                self._failure = None
            except CrawlError as error:  # it matters only once no worker is left
                self._failure = error

    def _watch(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
