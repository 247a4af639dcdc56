"""Committing results in batches, on a thread beside the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from dbmine_crawler.page import Page
from dbmine_crawler.reply import Reply
from dbmine_crawler.store import Batch, Store
from dbmine_crawler.warc_writer import WarcWriter

Answer = TypeVar("Answer")

COMMIT_SECONDS = 0.5
_BATCH_BYTES = 22 << 20


class Writer:
    def __init__(self, store: Store, warc: WarcWriter | None = None) -> None:
        self.batch = Batch()
        self._store = store
        self._warc = warc
        self._thread = ThreadPoolExecutor(1, "dbmine-store")
        self._full = asyncio.Event()
        self._last_commit = time.monotonic()
        self._failure: BaseException | None = None

    @property
    def is_full(self) -> bool:
        return self._full.is_set()

    @property
    def is_behind(self) -> bool:
        return self.batch.size > 2 * _BATCH_BYTES

    def add_page(self, page: Page, replaces: bool) -> None:
        self.batch.pages[page.url] = page
        if replaces:
            self.batch.replaced.append(page.url)
        self._grow(page.size)

    def add_reply(self, reply: Reply) -> None:
        if self._warc and reply.status:
            self.batch.replies.append(reply)
            self._grow(len(reply.body))

    def _grow(self, size: int) -> None:
        self.batch.size += size
        if self.batch.size > _BATCH_BYTES:
            self._full.set()

    async def call(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        """Run something on the store's thread, after all that was asked of it before."""
        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments))

    async def wait_until_due(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._last_commit + COMMIT_SECONDS - time.monotonic()):
                await self._full.wait()

    async def commit(self) -> None:
        batch, self.batch = self.batch, Batch()
        self._full.clear()
        self._last_commit = time.monotonic()
        await self.call(self._write, batch)

    def _write(self, batch: Batch) -> None:
        if self._failure:  # a later batch may build on the lost one
            raise self._failure
        try:
            if self._warc and batch.replies:  # first, so that no stored page is missing from the archive
                batch.state |= self._warc.append(batch.replies)
            if batch.pages or batch.unchanged or batch.sitemaps or batch.state:
                self._store.write(batch)
        except BaseException as error:
            self._failure = error
            raise

    async def close(self) -> None:
        try:
            await self.commit()
            await self.call(self._store.empty_log)
        finally:
            self._thread.shutdown()
