"""A worker's part of a crawl: it makes the requests that it is given, and parses what comes back."""

import asyncio
import os
import socket
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

from dbmine_crawler.addresses import Guard, Resolver, system_resolver
from dbmine_crawler.errors import PageError
from dbmine_crawler.limiter import Limiter
from dbmine_crawler.options import Options
from dbmine_crawler.page import parse_page, parse_sitemap
from dbmine_crawler.parsers import Parsers
from dbmine_crawler.reply import HTML_TYPES, Reply
from dbmine_crawler.sender import Request, Sender
from dbmine_crawler.transport import Transport

_HANDFUL_BYTES = 16 << 20

Outcome = tuple[int, Reply | Exception]


class Settings(NamedTuple):
    timeout: float
    max_bytes: int
    keeps_bodies: bool
    lease_seconds: float


class Errand(NamedTuple):
    number: int
    request: Request
    host: str
    delay: float
    connections: int
    address_kinds: frozenset[str]  # that the caller allows for this host


def machine() -> tuple[object, ...]:
    """Equal in two processes only if loopback and private addresses mean the same to both."""
    name = socket.gethostname()
    with suppress(OSError):  # a container has a network of its own
        return name, Path("/proc/sys/kernel/random/boot_id").read_text(), os.stat("/proc/self/ns/net").st_ino
    return (name,)


class Station:
    """Works only while the caller keeps calling `give`, so that a host which has been moved never has two owners."""

    def __init__(self, transport: httpx.AsyncBaseTransport | None = None, resolver: Resolver = system_resolver) -> None:
        self._transport = transport
        self._guard = Guard([], resolver)
        self._limiters: dict[str, Limiter] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._finished: list[Outcome] = []
        self._has_news = asyncio.Event()
        self._closing = AsyncExitStack()
        self._expires = 0.0

    async def open(self, settings: Settings) -> tuple[object, ...]:
        self._settings = settings
        transport = self._transport or await self._closing.enter_async_context(Transport(self._guard))
        self._sender = Sender(Options(timeout=settings.timeout, max_bytes=settings.max_bytes), transport, self._guard)
        self._parsers = Parsers()
        self._closing.push_async_callback(self._parsers.close)
        self._expires = time.monotonic() + settings.lease_seconds
        self._lease = asyncio.create_task(self._close_when_expired())
        return machine()

    async def give(self, errands: list[Errand]) -> None:
        self._check_lease()
        self._expires = time.monotonic() + self._settings.lease_seconds
        for errand in errands:
            self._tasks.add(task := asyncio.create_task(self._run(errand)))
            task.add_done_callback(self._tasks.discard)

    async def take(self) -> list[Outcome]:
        """Waits until some errands are done."""
        await self._has_news.wait()
        self._check_lease()
        count = size = 0
        while count < len(self._finished) and size < _HANDFUL_BYTES:
            size += _size(self._finished[count][1])
            count += 1
        taken, self._finished = self._finished[:count], self._finished[count:]
        if not self._finished:
            self._has_news.clear()
        return taken

    async def close(self) -> None:
        self._expires = 0.0
        self._has_news.set()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._finished.clear()
        await self._closing.aclose()

    def _check_lease(self) -> None:
        if time.monotonic() >= self._expires:
            raise ConnectionError("the caller was silent for too long")

    async def _close_when_expired(self) -> None:
        while (seconds := self._expires - time.monotonic()) > 0:
            await asyncio.sleep(seconds)
        await self.close()

    async def _run(self, errand: Errand) -> None:
        outcome: Reply | Exception
        try:
            outcome = await self._fetch(errand)
            await self._parse(errand.request, outcome)
        except Exception as error:  # the caller raises it, as if it had made the request itself
            outcome = error
        self._finished.append((errand.number, outcome))
        self._has_news.set()

    async def _fetch(self, errand: Errand) -> Reply:
        """The caller has paced the errands, but they may have bunched up on the way."""

        def prepare() -> Request:
            self._check_lease()  # this process may have been frozen
            return errand.request

        if errand.host not in self._limiters:
            self._limiters[errand.host] = Limiter(errand.host, errand.delay, errand.connections)
        limiter = self._limiters[errand.host]
        limiter.delay = errand.delay
        self._guard.allow(errand.address_kinds)
        return await self._sender.send(errand.request.url, limiter, prepare)

    async def _parse(self, request: Request, reply: Reply) -> None:
        if request.kind == "robots":
            return
        body_is_html = False
        try:
            if reply.ok and not reply.error and request.kind == "sitemap":
                reply.parsed = await parse_sitemap(reply, self._parsers)
            elif reply.ok and not reply.error and reply.media_type in HTML_TYPES:
                reply.parsed = document = await parse_page(reply, self._parsers, self._settings.max_bytes)
                body_is_html = document.html is None and document.text is not None
        except PageError as error:
            reply.error = str(error)
        if not (body_is_html or self._settings.keeps_bodies):
            reply.body = b""


def _size(outcome: Reply | Exception) -> int:
    if isinstance(outcome, Exception):
        return 0
    return len(outcome.body) + sum(len(part) for part in outcome.parsed if part)
