"""From a server's reply to a row of `pages`, or to a sitemap's URLs."""

from dataclasses import dataclass

from dbmine_crawler.document import Document, read_document
from dbmine_crawler.errors import PageError
from dbmine_crawler.links import Links
from dbmine_crawler.parsers import Parsers
from dbmine_crawler.reply import HTML_TYPES, Reply
from dbmine_crawler.sitemaps import Sitemap, read_sitemap
from dbmine_crawler.urls import join

NO_LINKS = Links()


@dataclass(slots=True)
class Page:
    """Has a field for each column of `pages`."""

    url: str
    status: int | None
    content_type: str | None
    fetched_at: int  # microseconds
    error: str | None
    retry: bool
    depth: int | None = None
    title: str | None = None
    text: bytes | None = None
    html: bytes | None = None
    redirect_to: str | None = None
    canonical: str | None = None
    robots: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    trap_steps: int = 0
    links: Links = NO_LINKS

    @property
    def size(self) -> int:
        return (
            500 + len(self.html or b"") + len(self.text or b"") + len(self.links.targets) + 100 * len(self.links.flags)
        )


async def parse_page(reply: Reply, parsers: Parsers, max_bytes: int) -> Document:
    if isinstance(reply.parsed, Document):
        return reply.parsed
    return await parsers.run(read_document, reply.url, reply.body, reply.headers, max_bytes)


async def parse_sitemap(reply: Reply, parsers: Parsers) -> Sitemap:
    if isinstance(reply.parsed, Sitemap):
        return reply.parsed
    return await parsers.run(read_sitemap, reply.url, reply.body, reply.content_encoding)


async def read_page(reply: Reply, parsers: Parsers, max_bytes: int) -> Page:
    page = Page(reply.url, reply.status, reply.media_type, int(reply.fetched_at * 1e6), reply.error, reply.transient)
    if reply.error:
        return page
    if location := reply.location:
        page.redirect_to = join(reply.url, location)
        if page.redirect_to is None:
            page.error = "the redirect's Location is not a valid http or https URL"
        return page
    if not reply.ok:
        page.error = f"HTTP {reply.status} to a request that was not conditional"
        return page
    if reply.media_type in HTML_TYPES:
        try:
            document = await parse_page(reply, parsers, max_bytes)
        except PageError as error:
            page.error = str(error)
            return page
        page.title, page.text, page.html, page.robots, page.canonical, page.redirect_to, page.links = document
        if page.html is None and page.text is not None:
            page.html = reply.body
    page.etag, page.last_modified = reply.header("etag") or None, reply.header("last-modified") or None
    return page
