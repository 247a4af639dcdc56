"""Filling a crawl's tables from WARC files."""

import asyncio
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from warcio.archiveiterator import WARCIterator  # type: ignore[import-untyped]
from warcio.bufferedreaders import ChunkedDataReader  # type: ignore[import-untyped]

from dbmine_crawler import bodies
from dbmine_crawler.errors import CrawlError
from dbmine_crawler.page import Page, read_page
from dbmine_crawler.parsers import Parsers
from dbmine_crawler.reply import HTML_TYPES, Reply
from dbmine_crawler.store import Store
from dbmine_crawler.urls import absolute, origin_of
from dbmine_crawler.writer import Writer

_PAGES_AT_ONCE = 32


class Import:
    def __init__(self, paths: list[str], max_bytes: int) -> None:
        self._paths = paths
        self._max_bytes = max_bytes
        self._times: dict[int, int] = {}  # of each stored page, by the hash of its URL
        self._first_pages: dict[str, str] = {}  # by origin
        self._parsing: deque[asyncio.Task[Page]] = deque()

    def progress(self) -> tuple[int, int | None]:
        return len(self._times), None

    async def run(self, store: Store, writer: Writer) -> tuple[int, str | None]:
        await writer.call(store.prepare, [])
        chunks = store.chunks("SELECT url, epoch_us(fetched_at) FROM {schema}.pages")
        while rows := await writer.call(next, chunks, None):
            self._times.update((hash(url), fetched_at) for url, fetched_at in rows)
        parsers, damage = Parsers(), None
        try:
            try:
                for path in self._paths:
                    await self._read(path, parsers, writer)
            except CrawlError as error:  # the records before the damage are kept
                damage = error
            while self._parsing:
                await self._keep_oldest(writer)
        finally:
            for task in self._parsing:
                task.cancel()
            await parsers.close()
        await writer.commit()
        await writer.call(store.derive_depths, list(self._first_pages.values()))
        await writer.call(store.finish)
        if damage:
            raise damage
        return 0, None

    async def _read(self, path: str, parsers: Parsers, writer: Writer) -> None:
        for reply in _replies(path, self._max_bytes):
            await asyncio.sleep(0)  # lets Ctrl-C and the parsers' answers in
            if reply is not None:
                self._parsing.append(asyncio.create_task(read_page(reply, parsers, self._max_bytes)))
            if len(self._parsing) >= _PAGES_AT_ONCE:
                await self._keep_oldest(writer)

    async def _keep_oldest(self, writer: Writer) -> None:
        page = await self._parsing[0]
        self._parsing.popleft()
        self._first_pages.setdefault(origin_of(page.url), page.url)
        stored_at = self._times.get(hash(page.url))
        if stored_at is None or page.fetched_at >= stored_at:
            self._times[hash(page.url)] = page.fetched_at
            writer.add_page(page, replaces=stored_at is not None)
        if writer.is_full:
            await writer.commit()


def _replies(path: str, max_bytes: int) -> Iterator[Reply | None]:
    """A reply for each record that is a page's, and None for each other record."""
    records = end = 0
    try:
        with open(path, "rb") as file:
            iterator = WARCIterator(file)
            for record in iterator:
                reply = _reply(record, max_bytes)
                while record.raw_stream.read(1 << 20):
                    yield None
                if not record.rec_headers.get_header("Content-Length") or record.raw_stream.limit:
                    raise EOFError
                records, end = records + 1, iterator.get_record_offset() + iterator.get_record_length()
                yield reply
            file.seek(end)
            if records == 0 or file.read(1 << 10).strip():  # warcio ends quietly at a torn header
                raise EOFError
    except OSError as error:
        raise CrawlError(f"cannot read '{path}': {error.strerror or error}") from error
    except Exception as error:  # warcio has no one kind of error for a damaged file
        if records == 0:
            raise CrawlError(f"'{path}' is not a WARC file") from error
        raise CrawlError(f"'{path}' is damaged or cut short after {records:,} records, which were imported") from error


def _reply(record: Any, max_bytes: int) -> Reply | None:
    fields, http = record.rec_headers, record.http_headers
    url = absolute(fields.get_header("WARC-Target-URI") or "")
    if record.rec_type != "response" or not url or not http or not http.get_statuscode().isdigit():
        return None
    headers = [(name.encode(errors="replace"), value.encode(errors="replace")) for name, value in http.headers]
    fetched_at = datetime.fromisoformat(fields.get_header("WARC-Date")).timestamp()
    reply = Reply(url, int(http.get_statuscode()[:3]), headers, fetched_at=fetched_at)
    if reply.status == 304 or url.removeprefix(origin_of(url)) in ("/robots.txt", "/sitemap.xml"):
        return None
    if reply.ok and reply.may_be_html:
        chunked = "chunked" in reply.header("transfer-encoding").lower()
        reply.body = (ChunkedDataReader(record.raw_stream) if chunked else record.raw_stream).read(max_bytes + 1)
        reply.sniff(reply.body[:4096])
        is_cut = fields.get_header("WARC-Truncated") or (not chunked and len(reply.body) < (reply.declared_length or 0))
        if reply.media_type in HTML_TYPES and len(reply.body) > max_bytes:
            reply.error = str(bodies.too_large(max_bytes))
        elif reply.media_type in HTML_TYPES and is_cut:
            reply.error = "the body was cut short"
    return reply
