"""One request, on whichever machine makes it: guarded, and bounded in time and size."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import aiohttp
import httpx
import yarl
from aiohttp.http import HttpProcessingError

from dbmine_crawler import bodies, limits
from dbmine_crawler.addresses import Guard
from dbmine_crawler.errors import PageError
from dbmine_crawler.limiter import Limiter
from dbmine_crawler.options import Options
from dbmine_crawler.reply import HTML_TYPES, Reply
from dbmine_crawler.transport import Proxies
from dbmine_crawler.urls import hostname_of, origin_of

Kind = Literal["page", "robots", "sitemap"]

_SMALL_BODY = 64 << 10  # cheaper to read than to open another connection
_NO_BODY = httpx.ByteStream(b"")


class Request(NamedTuple):
    url: str
    kind: Kind
    headers: Mapping[str, str]
    back_off: float  # seconds to wait if it fails

    def tell(self, limiter: Limiter, reply: Reply) -> None:
        """Pass on what the reply means for the host's pace."""
        if self.kind == "robots":  # it opened the connection, so the server saw it later than it began
            limiter.restart_delay()
        if reply.transient and "retry-after" in reply.headers:
            limiter.obey_retry_after(reply.header("retry-after"))
        elif reply.status in (429, 503):
            limiter.pause(self.back_off)


class _Route(NamedTuple):
    hostname: str
    proxy: yarl.URL | None


class Sender:
    def __init__(self, options: Options, transport: httpx.AsyncBaseTransport, guard: Guard) -> None:
        self._options = options
        self._transport = transport
        self._guard = guard
        self._proxies = Proxies()
        self._routes: dict[str, _Route] = {}
        self._open_requests = asyncio.Semaphore(limits.OPEN_REQUESTS)

    async def send(self, url: str, limiter: Limiter, prepare: Callable[[], Request]) -> Reply:
        """A failure is a reply too. `prepare` runs when the host's turn has come, so that it has the latest cookies."""
        origin = origin_of(url)
        if origin not in self._routes:
            self._routes[origin] = _Route(hostname_of(url), self._proxies.for_origin(origin))
        async with limiter.turn(self._open_requests):
            request = prepare()
            reply = await self._request(request, self._routes[origin])
            request.tell(limiter, reply)
        return reply

    async def _request(self, request: Request, route: _Route) -> Reply:
        url, kind, headers, _ = request
        reply = None
        try:
            async with asyncio.timeout(self._options.timeout):
                await self._check_address(route)
                response = await self._transport.handle_async_request(
                    httpx.Request(
                        "GET",
                        url,
                        headers=httpx.Headers(headers, "utf-8"),
                        stream=_NO_BODY,
                        extensions={"proxy": route.proxy},
                    )
                )
                assert isinstance(response.stream, httpx.AsyncByteStream)
                try:
                    reply = Reply(url, response.status_code, response.headers.raw)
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

    async def _check_address(self, route: _Route) -> None:
        try:
            await self._guard.addresses(route.hostname)
        except OSError:
            if route.proxy is None:  # behind a proxy, only the proxy may be able to look up names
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
