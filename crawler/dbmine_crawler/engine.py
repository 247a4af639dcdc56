"""One call of `crawl`, from the stored state to the last commit."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack
from typing import Any

import httpx

from dbmine_crawler.addresses import Guard, Resolver
from dbmine_crawler.credentials import Credentials
from dbmine_crawler.fetcher import Fetcher, Send
from dbmine_crawler.frontier import Frontier, Stored
from dbmine_crawler.notes import Notes, count
from dbmine_crawler.options import Options
from dbmine_crawler.parsers import Parsers
from dbmine_crawler.robots import Robots
from dbmine_crawler.scheduler import Scheduler
from dbmine_crawler.scope import Scope
from dbmine_crawler.sender import Sender
from dbmine_crawler.sitemap_visitor import SitemapVisitor
from dbmine_crawler.spread import Spread, Workers
from dbmine_crawler.store import RANKS_A_DEPTH, Store
from dbmine_crawler.tools import Tools
from dbmine_crawler.transport import Transport
from dbmine_crawler.urls import hostname_of
from dbmine_crawler.visitor import Visitor
from dbmine_crawler.writer import Writer

_REFRESH = "refresh began"
_UNPARSED_BYTES = 64 << 20

_STORED = """
    SELECT url, coalesce(depth, 1), trap_steps, retry, epoch_us(greatest(fetched_at, checked_at)), error IS NULL,
           if({refresh}, etag, NULL), if({refresh}, last_modified, NULL)
    FROM {{schema}}.pages
    LEFT JOIN (SELECT url, max(fetched_at) AS checked_at FROM {{schema}}.crawl_unchanged GROUP BY url) USING (url)"""


class Crawl:
    def __init__(
        self,
        credentials_by_seed: Mapping[str, str | None],
        sitemaps: list[str],
        options: Options,
        transport: httpx.AsyncBaseTransport | None,
        resolver: Resolver,
        workers: Workers | None,
    ) -> None:
        self._seeds = list(credentials_by_seed)
        self._given_sitemaps = sitemaps
        self._options = options
        self._scope = Scope(self._seeds, options)
        self._guard = Guard(map(hostname_of, self._seeds), resolver)
        self._credentials = Credentials(credentials_by_seed, options.headers or {})
        self._transport = transport
        self._workers = workers
        self._notes = Notes()
        self._timed_out = False
        self._is_set_up = False

    def progress(self) -> tuple[int, int | None]:
        if not self._is_set_up:
            return 0, None
        return self._visitor.rows, min(self._visitor.rows + self._frontier.pending, self._options.max_pages)

    async def run(self, store: Store, writer: Writer) -> tuple[int, str | None]:
        """Returns the number of pending URLs, and a note."""
        self._store, self._writer = store, writer
        async with AsyncExitStack() as stack:
            transport = self._transport or await stack.enter_async_context(Transport(self._guard))
            self._parsers = Parsers(starts_now=self._workers is None)
            stack.push_async_callback(self._parsers.close)
            send: Send = Sender(self._options, transport, self._guard).send
            if self._workers:
                spread = Spread(self._workers, self._options, self._guard, send)
                stack.push_async_callback(spread.close)
                await spread.start()
                send = spread.send
            self._set_up(send)
            stack.push_async_callback(self._scheduler.stop)
            await self._load()
            try:
                async with asyncio.timeout(self._options.max_seconds):
                    await self._crawl()
            except TimeoutError:
                self._timed_out = True
        if self._options.refresh and not self._timed_out and not self._closed_hosts():
            writer.batch.state[_REFRESH] = None
        await writer.commit()
        await writer.call(store.finish)
        return self._frontier.pending, self._note()

    def _set_up(self, send: Send) -> None:
        options, writer = self._options, self._writer
        fetcher = Fetcher(options, send, self._credentials, writer.add_reply)
        self._frontier = Frontier(self._scope, options, fetcher.limiter)
        tools = Tools(options, self._frontier, fetcher, Robots(fetcher), self._parsers, writer, self._notes)
        self._sitemaps = SitemapVisitor(tools)
        self._visitor = Visitor(tools, self._sitemaps)
        self._scheduler = Scheduler(self._frontier, self._visitor.visit, self._room, self._is_behind)
        self._is_set_up = True

    def _room(self) -> int:
        return self._options.max_pages - self._visitor.rows

    def _is_behind(self) -> bool:
        return self._writer.is_behind or self._parsers.backlog > _UNPARSED_BYTES

    async def _rows(self, sql: str) -> AsyncIterator[Any]:
        chunks = self._store.chunks(sql)
        while rows := await self._writer.call(next, chunks, None):
            for row in rows:
                yield row

    async def _load(self) -> None:
        """Pick up where earlier calls ended."""
        store, options = self._store, self._options
        await self._writer.call(store.prepare, self._seeds)
        await self._follow_stored_seeds()
        stale_before = 0
        if options.refresh:  # an interrupted refresh goes on with the pages that it had not reached
            stale_before = int(store.state.get(_REFRESH) or time.time() * 1e6)
            self._writer.batch.state[_REFRESH] = str(stale_before)
        stored_seeds = set()
        async for url, depth, steps, retry, fetched, is_good, *validators in self._rows(
            _STORED.format(refresh=options.refresh)
        ):
            stored = Stored(validators[0], validators[1], is_good) if retry or fetched < stale_before else None
            self._frontier.add_stored(url, depth * RANKS_A_DEPTH + steps, stored)
            self._visitor.rows += 1
            if is_good and url in self._scope.seeds:
                stored_seeds.add(url)
        is_read = f"NOT retry AND epoch_us(fetched_at) >= {stale_before}"
        read = await self._writer.call(
            store.query, f"SELECT url, sitemaps FROM {{schema}}.crawl_sitemaps WHERE {is_read}"
        )
        self._sitemaps.resume(self._given_sitemaps, store.state, dict(read), stored_seeds)
        await self._read_leads()

    async def _follow_stored_seeds(self) -> None:
        sql = "SELECT url, redirect_to FROM {schema}.pages WHERE redirect_to IS NOT NULL AND error IS NULL"
        targets = dict(await self._writer.call(self._store.query, sql))
        for url in self._seeds:
            while url in targets and self._scope.follow_seed(url, targets[url]):
                url = targets[url]

    async def _read_leads(self) -> None:
        self._frontier.reopen()
        self._visitor.scope_grew = False
        async for url, rank in self._rows("FROM ({leads}) ORDER BY rank, url"):
            self._frontier.add(url, rank)

    async def _crawl(self) -> None:
        scheduler, frontier, writer = self._scheduler, self._frontier, self._writer
        next_reading = 0.0
        while True:
            scheduler.advance()
            await self._commit_until_called()
            if scheduler.failure:
                raise scheduler.failure
            idle = scheduler.is_idle
            starved = self._room() > 0 and any(host.is_starved for host in frontier.hosts.values())
            settle = idle and frontier.found_shortcut
            if settle or (idle and self._visitor.scope_grew) or (starved and (idle or time.monotonic() > next_reading)):
                began = time.monotonic()
                await writer.commit()
                if settle:
                    await writer.call(self._store.settle_depths)
                await self._read_leads()
                frontier.found_shortcut &= not settle
                next_reading = began + 10 * (time.monotonic() - began)
            elif idle:
                return

    async def _commit_until_called(self) -> None:
        """Returns when the scheduler wants attention, and otherwise after each commit."""
        attention = self._scheduler.attention
        waits = [asyncio.create_task(attention.wait()), asyncio.create_task(self._writer.wait_until_due())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        if not attention.is_set():
            await self._writer.commit()
        attention.clear()

    def _closed_hosts(self) -> list[str]:
        limiters = self._frontier.hosts
        return [f"{limiter.name} was left because {limiter.closed}" for limiter in limiters if limiter.closed]

    def _note(self) -> str | None:
        frontier, first = self._frontier, []
        if self._timed_out:
            first.append("stopped at max_seconds; call again to go on")
        elif frontier.pending and self._room() <= 0:
            first.append("stopped at max_pages; raise it to go on")
        if frontier.left_too_deep:
            first.append("left links beyond max_depth; raise it to go on")
        if frontier.left_in_traps:
            left = count(frontier.left_in_traps, "URL")
            first.append(f"left {left} of calendars or ever longer addresses, which get a tenth of max_pages")
        for sentence in self._closed_hosts():
            self._notes.add(sentence)
        return self._notes.text(*first)
