"""Requests: paced, given their headers, and retried. Every request of a crawl goes through here."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import NamedTuple

from dbmine_crawler import limits
from dbmine_crawler.credentials import Credentials
from dbmine_crawler.limiter import Limiter
from dbmine_crawler.options import Options
from dbmine_crawler.reply import Reply
from dbmine_crawler.sender import Kind, Request
from dbmine_crawler.urls import host_of, hostname_of, is_loopback, origin_of

Send = Callable[[str, Limiter, Callable[[], Request]], Awaitable[Reply]]

BACK_OFF_SECONDS = 0.25


class _Origin(NamedTuple):
    limiter: Limiter
    headers: Mapping[str, str]


class Fetcher:
    def __init__(
        self, options: Options, send: Send, credentials: Credentials, on_reply: Callable[[Reply], None]
    ) -> None:
        self._options = options
        self._send = send
        self._credentials = credentials
        self._on_reply = on_reply
        self._origins: dict[str, _Origin] = {}
        self._limiters: dict[str, Limiter] = {}
        self._headers = {
            "user-agent": options.user_agent,
            "accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "accept-encoding": "gzip",
        }

    def limiter(self, url: str) -> Limiter:
        return self._origin(url).limiter

    def _origin(self, url: str) -> _Origin:
        name = origin_of(url)
        if name not in self._origins:
            headers = {**self._headers, **self._credentials.headers_for(name)}
            self._origins[name] = _Origin(self._find_limiter(url), headers)
        return self._origins[name]

    def _find_limiter(self, url: str) -> Limiter:
        local = is_loopback(hostname_of(url))
        name = host_of(url) if local else hostname_of(url).rstrip(".")  # on loopback each port is a server of its own
        if name not in self._limiters:
            delay, connections = self._options.delay, self._options.connections
            delay = (0.0 if local else 1.0) if delay is None else delay
            self._limiters[name] = Limiter(name, delay, connections or (16 if local else 1))
        return self._limiters[name]

    async def get(self, url: str, kind: Kind, headers: Mapping[str, str] | None = None) -> Reply:
        """One URL, without following a redirect. A failure is a reply too."""
        if len(url) > limits.URL_LENGTH:
            return Reply(url, error=f"the URL is longer than {limits.URL_LENGTH:,} characters")
        origin = self._origin(url)
        limiter = origin.limiter
        headers = {**origin.headers, **headers} if headers else origin.headers
        for attempt in range(1, limits.ATTEMPTS + 1):
            reply = await self._send(url, limiter, partial(self._prepare, url, kind, headers, limiter, attempt))
            self._credentials.keep_cookies(reply)
            if not reply.transient or attempt == limits.ATTEMPTS or limiter.closed:
                break
            await asyncio.sleep(_back_off(limiter, attempt))
        self._on_reply(reply)
        return reply

    def _prepare(self, url: str, kind: Kind, headers: Mapping[str, str], limiter: Limiter, attempt: int) -> Request:
        return Request(url, kind, self._credentials.with_cookies(url, headers), _back_off(limiter, attempt))


def _back_off(limiter: Limiter, attempt: int) -> float:
    return max(limiter.delay, BACK_OFF_SECONDS) * (1 << attempt) / 2
