"""The URLs that wait to be fetched: a queue for each host, shallowest first and then in the order of the URLs."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from dbmine_crawler import limits
from dbmine_crawler.limiter import Limiter
from dbmine_crawler.links import NAVIGATION, NOFOLLOW, TRAP
from dbmine_crawler.options import Options
from dbmine_crawler.page import Page
from dbmine_crawler.scope import Scope
from dbmine_crawler.store import RANKS_A_DEPTH
from dbmine_crawler.traps import MOST_STEPS

SITEMAP_TURN = 1  # after the seeds, and before the pages that they link to
LAST_TURN = 1 << 60
SITEMAP, SITEMAP_SEARCH = -1, -2  # stand in for the rank of a job that is not a page
_UNKNOWN = 1 << 60
_PLAIN_FLAGS = {"0", str(NAVIGATION)}
_SHORT_QUEUE = 100
_TRAP_SHARE = 10  # a host's traps get a tenth of max_pages
_LEAST_TRAP_PAGES = 20
_TOO_DEEP_NOTED = 10_000  # a shorter way may yet turn up to any one of them


class Stored(NamedTuple):
    """The row that a job will replace."""

    etag: str | None = None
    last_modified: str | None = None
    is_good: bool = False  # worth more than a passing failure


class Job(NamedTuple):
    turn: int
    url: str
    rank: int
    via: tuple[str, ...] = ()  # the redirects, or the sitemap indexes, that led here
    stored: Stored | None = None

    @property
    def is_sitemap(self) -> bool:
        return self.rank < 0

    @property
    def adds_row(self) -> bool:
        return self.rank >= 0 and self.stored is None


@dataclass(eq=False)
class Host:
    limiter: Limiter
    queue: list[Job] = field(default_factory=list)
    trap_pages: int = 0
    overflowed: bool = False  # some of its URLs wait only in the tables
    failures: int = 0

    @property
    def is_starved(self) -> bool:
        return self.overflowed and not self.queue and not self.limiter.closed


class Frontier:
    """Knows each URL that it has met by its 64-bit hash, so a fetched one costs few bytes."""

    def __init__(self, scope: Scope, options: Options, limiter_of: Callable[[str], Limiter]) -> None:
        self.scope = scope
        self.hosts: dict[Limiter, Host] = {}
        self.awoken: dict[Host, None] = {}  # hosts that have new jobs
        self.pending = 0  # URLs in scope that have no row yet
        self.left_in_traps = 0
        self.found_shortcut = False
        self._max_rank = (options.max_depth + 1) * RANKS_A_DEPTH - 1
        self._trap_allowance = max(options.max_pages // _TRAP_SHARE, _LEAST_TRAP_PAGES)
        self._limiter_of = limiter_of
        self._ranks: dict[int, int] = {}
        self._waiting: set[int] = set()
        self._too_deep: set[int] = set()
        self._takes_new_pages = True

    @property
    def left_too_deep(self) -> bool:
        return bool(self._too_deep)

    def host(self, url: str) -> Host:
        limiter = self._limiter_of(url)
        return self.hosts.get(limiter) or self.hosts.setdefault(limiter, Host(limiter))

    def add_stored(self, url: str, rank: int, revisit: Stored | None) -> None:
        self._ranks[hash(url)] = rank
        if rank % RANKS_A_DEPTH == MOST_STEPS:
            self.host(url).trap_pages += 1
        if revisit and rank <= self._max_rank and url in self.scope:
            self.revisit(url, rank, revisit)

    def revisit(self, url: str, rank: int, stored: Stored, via: tuple[str, ...] = ()) -> None:
        self.push(Job(rank // RANKS_A_DEPTH * 2, url, rank, via, stored))

    def add_links(self, page: Page, rank: int) -> None:
        """The same rules as the store's query for leads."""
        targets, flags = page.links.targets.splitlines(), page.links.flags
        next_rank = (rank // RANKS_A_DEPTH + 1) * RANKS_A_DEPTH
        if set(flags) <= _PLAIN_FLAGS:
            self.add_all(targets, next_rank)
        else:
            trap_rank = next_rank + min(rank % RANKS_A_DEPTH + 1, MOST_STEPS)
            for target, flag in zip(targets, map(int, flags), strict=True):
                if not flag & NOFOLLOW:
                    self.add(target, trap_rank if flag & TRAP else next_rank)
        if page.canonical and "nofollow" not in (page.robots or ""):
            self.add(page.canonical, next_rank)

    def add_all(self, urls: Iterable[str], rank: int) -> None:
        known = self._ranks.get
        for url in urls:
            if known(hash(url), _UNKNOWN) > rank:
                self.add(url, rank)

    def add(self, url: str, rank: int, via: tuple[str, ...] = ()) -> None:
        key = hash(url)
        known = self._ranks.get(key, _UNKNOWN)
        if rank >= known:
            return
        if rank > self._max_rank:
            if known == _UNKNOWN and len(self._too_deep) < _TOO_DEEP_NOTED and url in self.scope:
                self._too_deep.add(key)
            return
        if known == _UNKNOWN:
            self._too_deep.discard(key)
            if url not in self.scope or not self._has_room(url, via):
                return
            self._waiting.add(key)
            self.pending += 1
        self._ranks[key] = rank
        if key not in self._waiting:
            self.found_shortcut |= rank // RANKS_A_DEPTH < known // RANKS_A_DEPTH
        else:
            self.push(Job(rank // RANKS_A_DEPTH * 2, url, rank, via))

    def _has_room(self, url: str, via: tuple[str, ...]) -> bool:
        """Once a host overflows it takes nothing until the tables are read again, so that the order holds."""
        host = self.host(url)
        if via or not self._takes_new_pages:
            return True
        is_crowded = len(self._waiting) >= limits.QUEUED
        if len(host.queue) >= limits.QUEUED_A_HOST or (len(host.queue) >= _SHORT_QUEUE and is_crowded):
            host.overflowed = True
        return not host.overflowed

    def push(self, job: Job) -> None:
        if self._takes_new_pages or job.stored:
            host = self.host(job.url)
            heapq.heappush(host.queue, job)
            self.awoken[host] = None

    def next_job(self, host: Host) -> Job | None:
        """The job that `take` would give, after dropping those that are out of date or too far into a trap."""
        while host.queue:
            job = host.queue[0]
            if not job.adds_row:
                return job
            key = hash(job.url)
            if key in self._waiting and self._ranks[key] == job.rank:
                if job.rank % RANKS_A_DEPTH < MOST_STEPS or host.trap_pages < self._trap_allowance:
                    return job
                self.left_in_traps += 1  # it stays waiting, in case a better way to it turns up
            heapq.heappop(host.queue)
        return None

    def take(self, host: Host) -> Job:
        job = heapq.heappop(host.queue)
        if job.adds_row:
            self._waiting.remove(hash(job.url))
            host.trap_pages += job.rank % RANKS_A_DEPTH == MOST_STEPS
        return job

    def stop_taking_new_pages(self) -> None:
        """The crawl is full. New URLs are still counted as pending."""
        self._takes_new_pages = False
        for host in self.hosts.values():
            host.queue = sorted(job for job in host.queue if job.stored)

    def reopen(self) -> None:
        for host in self.hosts.values():
            host.overflowed = False
