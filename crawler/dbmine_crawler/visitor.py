"""Visiting a page: asking robots.txt, fetching, parsing, storing, and queueing what the page leads to."""

from dbmine_crawler import limits
from dbmine_crawler.frontier import Job, Stored
from dbmine_crawler.limiter import HostClosed
from dbmine_crawler.page import Page, read_page
from dbmine_crawler.reply import Reply
from dbmine_crawler.robots import Verdict
from dbmine_crawler.sitemap_visitor import SitemapVisitor
from dbmine_crawler.store import RANKS_A_DEPTH
from dbmine_crawler.tools import Tools
from dbmine_crawler.urls import origin_of


class Visitor:
    def __init__(self, tools: Tools, sitemaps: SitemapVisitor) -> None:
        self.rows = 0
        self.scope_grew = False  # after links were judged by the narrower scope
        self._options, self._frontier, self._fetcher, self._robots, self._parsers, self._writer, self._notes = tools
        self._sitemaps = sitemaps
        self._unreachable: set[str] = set()
        self._cookies_set_by: set[str] = set()

    async def visit(self, job: Job) -> None:
        try:
            await (self._sitemaps.visit(job) if job.is_sitemap else self._visit_page(job))
        except HostClosed as reason:  # also that of a host which robots.txt redirects to
            limiter = self._fetcher.limiter(job.url)
            limiter.closed = limiter.closed or str(reason)

    async def _visit_page(self, job: Job) -> None:
        verdict = await self._robots.verdict(job.url)
        if verdict.rules is None:
            return await self._visit_unreachable(job, verdict)
        if job.url in self._frontier.scope.seeds:
            self._sitemaps.search(origin_of(job.url), verdict.rules)
        if not verdict.rules.allows(job.url):
            self._notes.forbidden += 1
            self._frontier.pending -= job.adds_row
            return None
        reply = await self._fetcher.get(job.url, "page", _conditions(job.stored) if job.stored else None)
        self._count_failures(job, reply)
        if job.stored and job.stored.is_good and reply.status == 304:
            self._writer.batch.unchanged[job.url] = int(reply.fetched_at * 1e6)
        else:
            page = await read_page(reply, self._parsers, self._options.max_bytes)
            if reply.location and "set-cookie" in reply.headers:
                self._cookies_set_by.add(job.url)
            self._keep(job, page)
        if job.rank == 0 and reply.ok and not reply.may_be_html:
            self._sitemaps.try_seed(job.url)
        return None

    async def _visit_unreachable(self, job: Job, verdict: Verdict) -> None:
        """A host that does not answer gets one row, which says so. Its other URLs stay pending."""
        failure, origin = verdict.failure, origin_of(job.url)
        assert failure is not None
        was_refused = failure.status is None and not failure.transient
        problem = failure.error if was_refused else f"robots.txt cannot be read: {failure.error}"
        self._notes.add(f"nothing is fetched from {origin}: {problem}")
        if failure.status is None and origin not in self._unreachable:
            self._unreachable.add(origin)
            self._keep(job, await read_page(Reply(job.url, error=problem, transient=True), self._parsers, 0))

    def _count_failures(self, job: Job, reply: Reply) -> None:
        host = self._frontier.host(job.url)
        if not reply.transient or reply.status == 500:  # a 500 is more often the page's fault than the host's
            host.failures = 0
        elif job.stored is None or job.stored.is_good:  # old failures, tried again, must not keep the host closed
            host.failures += 1
            if host.failures >= limits.FAILURES_IN_A_ROW:
                host.limiter.closed = f"{limits.FAILURES_IN_A_ROW} pages in a row failed; call again later"

    def _keep(self, job: Job, page: Page) -> None:
        if page.retry and job.stored and job.stored.is_good:
            self._notes.kept += 1
            return
        self._notes.gone += page.status in (404, 410) and job.stored is not None and job.stored.is_good
        page.depth, page.trap_steps = divmod(job.rank, RANKS_A_DEPTH)
        if page.redirect_to and len(job.via) >= limits.REDIRECTS:
            page.error = f"more than {limits.REDIRECTS} redirects in a row"
        elif page.redirect_to:
            self._follow(job, page.redirect_to)
        self._frontier.add_links(page, job.rank)
        self._writer.add_page(page, replaces=job.stored is not None)
        self.rows += job.adds_row
        self._frontier.pending -= job.adds_row

    def _follow(self, job: Job, target: str) -> None:
        via = (*job.via, job.url)
        if self._frontier.scope.follow_seed(job.url, target):
            self.scope_grew |= self.rows > len(job.via)
        if via.count(target) == 1 and not self._cookies_set_by.isdisjoint(via):  # sent back, now with a cookie
            self._frontier.revisit(target, job.rank, Stored(), via)
        else:
            self._frontier.add(target, job.rank, via)


def _conditions(stored: Stored) -> dict[str, str]:
    conditions = {"if-none-match": stored.etag, "if-modified-since": stored.last_modified}
    return {name: value for name, value in conditions.items() if value}
