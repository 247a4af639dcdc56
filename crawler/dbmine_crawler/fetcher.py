"""Requests: paced, guarded, bounded in time and size, and retried. Every request of a crawl goes through here."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import aiohttp
import httpx
import yarl
from aiohttp.http import HttpProcessingError

from dbmine_crawler import bodies, limits
from dbmine_crawler.addresses import Guard
from dbmine_crawler.credentials import Credentials
from dbmine_crawler.errors import PageError
from dbmine_crawler.limiter import Limiter
from dbmine_crawler.options import Options
from dbmine_crawler.reply import HTML_TYPES, Reply
from dbmine_crawler.transport import Proxies
from dbmine_crawler.urls import host_of, hostname_of, is_loopback, origin_of

Kind = Literal["page", "robots", "sitemap"]

BACK_OFF_SECONDS = 0.25
_SMALL_BODY = 64 << 10  # cheaper to read than to open another connection
_NO_BODY = httpx.ByteStream(b"")


class _Origin(NamedTuple):
    hostname: str
    limiter: Limiter
    headers: httpx.Headers
    proxy: yarl.URL | None


class Fetcher:
    def __init__(
        self,
        options: Options,
        transport: httpx.AsyncBaseTransport,
        guard: Guard,
        credentials: Credentials,
        on_reply: Callable[[Reply], None],
    ) -> None:
        self._options = options
        self._transport = transport
        self._guard = guard
        self._credentials = credentials
        self._on_reply = on_reply
        self._proxies = Proxies()
        self._origins: dict[str, _Origin] = {}
        self._limiters: dict[str, Limiter] = {}
        self._open_requests = asyncio.Semaphore(limits.OPEN_REQUESTS)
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
            headers = httpx.Headers({**self._headers, **self._credentials.headers_for(name)}, "utf-8")
            proxy = self._proxies.for_origin(name)
            self._origins[name] = _Origin(hostname_of(url), self._find_limiter(url), headers, proxy)
        return self._origins[name]

    def _find_limiter(self, url: str) -> Limiter:
        local = is_loopback(hostname_of(url))
        name = host_of(url) if local else hostname_of(url).rstrip(".")  # on loopback each port is a server of its own
        if name not in self._limiters:
            delay, connections = self._options.delay, self._options.connections
            delay = (0.0 if local else 1.0) if delay is None else delay
            self._limiters[name] = Limiter(name, delay, connections or (16 if local else 1), self._open_requests)
        return self._limiters[name]

    async def get(self, url: str, kind: Kind, headers: Mapping[str, str] | None = None) -> Reply:
        """One URL, without following a redirect. A failure is a reply too."""
        if len(url) > limits.URL_LENGTH:
            return Reply(url, error=f"the URL is longer than {limits.URL_LENGTH:,} characters")
        origin = self._origin(url)
        limiter = origin.limiter
        for attempt in range(1, limits.ATTEMPTS + 1):
            async with limiter:
                reply = await self._request(url, origin, kind, headers)
                back_off = max(limiter.delay, BACK_OFF_SECONDS) * 2**attempt / 2
                if kind == "robots":  # it opened the connection, so the server saw it later than it began
                    limiter.restart_delay()
                if reply.transient and "retry-after" in reply.headers:
                    limiter.obey_retry_after(reply.header("retry-after"))
                elif reply.status in (429, 503):
                    limiter.pause(back_off)
            if not reply.transient or attempt == limits.ATTEMPTS or limiter.closed:
                break
            await asyncio.sleep(back_off)
        self._on_reply(reply)
        return reply

    async def _request(self, url: str, origin: _Origin, kind: Kind, headers: Mapping[str, str] | None) -> Reply:
        reply = None
        try:
            async with asyncio.timeout(self._options.timeout):
                await self._check_address(origin)
                request = httpx.Request(
                    "GET",
                    url,
                    headers=httpx.Headers({**origin.headers, **headers}, "utf-8") if headers else origin.headers,
                    stream=_NO_BODY,
                    extensions={"proxy": origin.proxy},
                )
                self._credentials.add_cookies(url, request)
                response = await self._transport.handle_async_request(request)
                assert isinstance(response.stream, httpx.AsyncByteStream)
                try:
                    reply = Reply(url, response.status_code, response.headers.raw)
                    if "set-cookie" in reply.headers:
                        response.request = request
                        self._credentials.keep_cookies(url, response)
                    await self._read(reply, response.stream, kind)
                finally:
                    await response.stream.aclose()
            return reply
        except Exception as error:  # whatever a server does to the HTTP stack, it costs only this URL
            if reply is None or self._wants_body(reply, kind):
                reply = reply or Reply(url)
                reply.error = self._describe(error)
                reply.transient = not isinstance(error, PageError | httpx.InvalidURL)
            return reply

    async def _check_address(self, origin: _Origin) -> None:
        try:
            await self._guard.addresses(origin.hostname)
        except OSError:
            if origin.proxy is None:  # behind a proxy, only the proxy may be able to look up names
                raise

    def _wants_body(self, reply: Reply, kind: Kind) -> bool:
        return reply.ok and (kind != "page" or reply.may_be_html)

    async def _read(self, reply: Reply, stream: httpx.AsyncByteStream, kind: Kind) -> None:
        declared, wanted = reply.declared_length, self._wants_body(reply, kind)
        if not wanted and (declared is None or declared > _SMALL_BODY):
            return
        limit = {"page": self._options.max_bytes, "robots": 2 * limits.ROBOTS_BYTES}.get(kind, limits.SITEMAP_BYTES)
        chunks, size, sniffed = [], 0, kind != "page" or not wanted
        async for chunk in stream:
            chunks.append(chunk)
            size += len(chunk)
            if not sniffed and size >= 1024:
                sniffed = True
                reply.sniff(b"".join(chunks)[:4096])
                if reply.media_type not in HTML_TYPES:
                    return
            if kind == "robots" and size > limit:
                reply.body = b"".join(chunks)
                return
            if size > limit or (sniffed and kind != "robots" and (declared or 0) > limit):
                raise bodies.too_large(limit)
        reply.body, reply.whole = b"".join(chunks), True
        if not sniffed:
            reply.sniff(reply.body)

    def _describe(self, error: Exception) -> str:
        """Never the text of an error that quotes the request, which may hold a proxy's password."""
        if isinstance(error, TimeoutError):
            return f"timed out after {self._options.timeout:g} seconds"
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return f"the proxy answered HTTP {error.status}"
        if isinstance(error, aiohttp.ClientResponseError | HttpProcessingError):
            return "the answer is not valid HTTP"
        if isinstance(error, aiohttp.ClientPayloadError):
            return "the body was cut short"
        if isinstance(error, aiohttp.ServerDisconnectedError):
            return "the server closed the connection"
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return f"the certificate is not trusted: {error.certificate_error}"
        if isinstance(error, aiohttp.ClientConnectorError):
            return f"cannot connect to {error.host}:{error.port}: {_reason(error.os_error)}"
        return str(error).encode(errors="replace").decode()[:300] or type(error).__name__


def _reason(error: OSError) -> str:
    return "connection refused" if isinstance(error, ConnectionRefusedError) else error.strerror or str(error)
