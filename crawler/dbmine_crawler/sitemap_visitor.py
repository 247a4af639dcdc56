"""Finding and reading a site's sitemaps."""

import re
from collections.abc import Mapping

from dbmine_crawler import limits
from dbmine_crawler.errors import PageError
from dbmine_crawler.frontier import LAST_TURN, SITEMAP, SITEMAP_SEARCH, SITEMAP_TURN, Job
from dbmine_crawler.page import parse_sitemap
from dbmine_crawler.reply import Reply
from dbmine_crawler.robots import Rules
from dbmine_crawler.sitemaps import Sitemap
from dbmine_crawler.store import RANKS_A_DEPTH, SitemapRow
from dbmine_crawler.tools import Tools
from dbmine_crawler.urls import join, origin_of

_SITEMAP_NAME = re.compile(r"(?:\.xml|\.txt|\.gz)(?:$|\?)|/[^/]*sitemap[^/]*$", re.IGNORECASE)
_SITEMAPS_BEFORE_PAGES = 100
_USUAL_PATH = "/sitemap.xml"


class SitemapVisitor:
    """The crawl's state names the sitemaps that each site or seed led to, so that a later call need not ask again."""

    def __init__(self, tools: Tools) -> None:
        self._options, self._frontier, self._fetcher, self._robots, self._parsers, self._writer, self._notes = tools
        self._met: set[str] = set()
        self._read_before: Mapping[str, list[str]] = {}
        self._searched: set[str] = set()
        self._fetched = 0
        self._listed = 0

    def resume(self, given: list[str], state: Mapping[str, str], read: Mapping[str, list[str]], seen: set[str]) -> None:
        """Queue what is unread. `read` has the children of each sitemap that is not, and `seen` the stored seeds."""
        self._read_before = read
        for url in given:
            self._add(url)
        for seed in filter(seen.__contains__, self._frontier.scope.seeds):
            origin = origin_of(seed)
            names = state.get(f"sitemaps of {seed}", "").split()
            if self._options.sitemaps is True and f"sitemaps of {origin}" in state:
                names += state[f"sitemaps of {origin}"].split()
            elif self._wants_search(origin):
                self._frontier.push(Job(SITEMAP_TURN, seed, SITEMAP_SEARCH))
            for url in names:
                self._add(url)

    def _wants_search(self, origin: str) -> bool:
        return self._options.sitemaps is True and self._options.max_depth > 0 and origin not in self._searched

    def search(self, origin: str, rules: Rules) -> None:
        if self._wants_search(origin):
            self._searched.add(origin)
            named = list(filter(None, (join(origin, name) for name in rules.sitemaps)))
            self._add_roots(origin, named or [origin + _USUAL_PATH])

    def try_seed(self, seed: str) -> None:
        """A seed that is no HTML page may be a sitemap."""
        if _SITEMAP_NAME.search(seed):
            self._add_roots(seed, [seed])

    def _add_roots(self, owner: str, urls: list[str]) -> None:
        self._writer.batch.state[f"sitemaps of {owner}"] = " ".join(urls)
        for url in urls:
            self._add(url)

    def _add(self, url: str, via: tuple[str, ...] = ()) -> None:
        if url in self._met or self._options.max_depth == 0:
            return
        if len(via) > limits.SITEMAP_NESTING or len(self._met) >= limits.SITEMAPS:
            self._notes.add(
                f"sitemaps past {limits.SITEMAPS:,}, or nested over {limits.SITEMAP_NESTING} deep, are unread"
            )
            return
        self._met.add(url)
        if url not in self._read_before:
            self._frontier.push(Job(SITEMAP_TURN, url, SITEMAP, via))
        for child in self._read_before.get(url, []):
            self._add(child, (*via, url))

    async def visit(self, job: Job) -> None:
        if job.rank == SITEMAP_SEARCH:
            if rules := (await self._robots.verdict(job.url)).rules:
                self.search(origin_of(job.url), rules)
        elif job.turn != LAST_TURN and self._is_enough_for_now():
            self._frontier.push(job._replace(turn=LAST_TURN))
        else:
            self._fetched += 1
            await self._read(job)

    def _is_enough_for_now(self) -> bool:
        """A large site has thousands of sitemaps, and the pages should not wait for all of them."""
        return self._listed >= self._options.max_pages or self._fetched >= _SITEMAPS_BEFORE_PAGES

    async def _read(self, job: Job) -> None:
        reply, sitemap = await self._fetch(job.url), Sitemap([], [])
        if not reply.error:
            try:
                sitemap = await parse_sitemap(reply, self._parsers)
            except PageError as error:
                reply.error = str(error)
        row = SitemapRow(job.url, int(reply.fetched_at * 1e6), reply.error, reply.transient, *sitemap)
        self._writer.batch.sitemaps.append(row)
        was_a_guess = self._options.sitemaps is True and job.url == origin_of(job.url) + _USUAL_PATH
        if reply.error and not (was_a_guess and (not reply.ok or reply.may_be_html)):
            self._notes.add(f"the sitemap {job.url} cannot be read: {reply.error}")
        before = self._frontier.pending
        self._frontier.add_all(sitemap.pages, RANKS_A_DEPTH)
        self._listed += self._frontier.pending - before
        for child in sitemap.sitemaps:
            self._add(child, (*job.via, job.url))

    async def _fetch(self, url: str) -> Reply:
        for _ in range(limits.FILE_REDIRECTS + 1):
            verdict = await self._robots.verdict(url)
            if verdict.failure:
                return Reply(url, error=f"robots.txt cannot be read: {verdict.failure.error}", transient=True)
            if verdict.rules and not verdict.rules.allows(url):
                return Reply(url, error="robots.txt forbids it")
            reply = await self._fetcher.get(url, "sitemap")
            if not reply.location:
                return reply
            if (target := join(url, reply.location)) is None:
                break
            url = target
        return Reply(url, error="its redirects lead nowhere")
