"""robots.txt, as RFC 9309 has it."""

import asyncio
import re
import time
from dataclasses import dataclass

from protego import Protego

from dbmine_crawler import bodies, limits
from dbmine_crawler.errors import PageError
from dbmine_crawler.fetcher import Fetcher
from dbmine_crawler.head import ROBOTS_TOKEN
from dbmine_crawler.reply import Reply
from dbmine_crawler.urls import join, origin_of

_FAILURE_SECONDS = 600.0
_BYTE_ORDER_MARK = re.compile(rb"\A\xef(?:\xbb\xbf?)?")  # or what is left of one
_AGENT = re.compile(r"\s*user[- ]?agent\s*[:\s]\s*([a-z_-]+|\*(?![^\s#])|)", re.IGNORECASE)
_KNOWN_LINE = re.compile(r"\s*(?:allow|dis?s?a|diasllow|crawl[- ]delay|site-?map)", re.IGNORECASE)
_ALLOWS_INDEX = re.compile(r"^(\s*allow\s*:.*/index\.html)\s*$", re.IGNORECASE)


class Rules:
    """What one robots.txt tells one robot."""

    def __init__(self, content: bytes = b"", token: str = ROBOTS_TOKEN) -> None:
        self._token = token
        self._parsed = Protego.parse(_strict(content, token)) if content else None
        self.crawl_delay = (self._parsed.crawl_delay(token) if self._parsed else None) or 0.0
        self.sitemaps = list(self._parsed.sitemaps) if self._parsed else []

    def allows(self, url: str) -> bool:
        return self._parsed is None or self._parsed.can_fetch(url, self._token)


def _strict(content: bytes, token: str) -> str:
    """The file in a form that Protego reads as the RFC does.

    Left alone it takes `db` for `dbmine` but not `dbmine/1.0`, ends a group at any unknown line, breaks lines at
    characters such as U+2028, and allows a folder whose index.html is allowed.
    """
    lines = []
    for raw in _BYTE_ORDER_MARK.sub(b"", content).splitlines():
        line = "%20".join(raw.partition(b"#")[0].decode(errors="replace").splitlines())
        if agent := _AGENT.match(line):
            lines.append(f"user-agent: {agent[1] if agent[1].lower() in ('*', token.lower()) else '(another)'}")
        elif _KNOWN_LINE.match(line):
            lines.append(_ALLOWS_INDEX.sub(r"\1*", line))
    return "\n".join(lines)


@dataclass
class Verdict:
    rules: Rules | None  # None forbids everything
    expires: float
    failure: Reply | None = None


class Robots:
    """Each origin's rules, fetched when they are first needed and again when they are a day old."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._verdicts: dict[str, Verdict] = {}
        self._locks: dict[str, asyncio.Lock] = {}

    async def verdict(self, url: str) -> Verdict:
        origin = origin_of(url)
        if not self._is_fresh(origin):
            async with self._locks.setdefault(origin, asyncio.Lock()):
                if not self._is_fresh(origin):
                    self._verdicts[origin] = await self._fetch(origin)
        return self._verdicts[origin]

    def _is_fresh(self, origin: str) -> bool:
        return origin in self._verdicts and time.time() < self._verdicts[origin].expires

    async def _fetch(self, origin: str) -> Verdict:
        url: str | None = f"{origin}/robots.txt"
        rules = Rules()  # stands if there is no such file, or if redirects lead to none
        for _ in range(limits.FILE_REDIRECTS + 1):
            if url is None:
                break
            reply = await self._fetcher.get(url, "robots")
            if reply.ok and not reply.error:
                try:
                    rules = await asyncio.to_thread(Rules, _content(reply))
                except PageError as error:
                    reply.error = str(error)
            if reply.error and not (reply.status and 300 <= reply.status < 500):
                return Verdict(None, time.time() + _FAILURE_SECONDS, reply)
            url = join(url, reply.location) if reply.location else None
        self._fetcher.limiter(origin + "/").obey_crawl_delay(rules.crawl_delay)
        return Verdict(rules, time.time() + limits.ROBOTS_SECONDS)


def _content(reply: Reply) -> bytes:
    content = bodies.decode(reply.body, reply.content_encoding, limits.ROBOTS_BYTES, cut=True)
    if len(content) < limits.ROBOTS_BYTES:
        return content
    return content[: max(content.rfind(b"\n"), content.rfind(b"\r"), 0)]  # half a rule would be a wider rule
