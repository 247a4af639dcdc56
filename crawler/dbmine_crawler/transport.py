"""An httpx transport on aiohttp, which needs far less CPU time than httpx's own pool."""

import socket
import ssl
import sys
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cache

import aiohttp
import httpx
import yarl
from aiohttp.abc import AbstractResolver, ResolveResult

from dbmine_crawler import limits
from dbmine_crawler.addresses import Guard
from dbmine_crawler.errors import CrawlError
from dbmine_crawler.urls import host_of

_KEEP_ALIVE_SECONDS = 4.0
_OPEN_FILES = 8192  # a broad crawl has far more idle sockets than busy ones


class Proxies:
    """HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY."""

    def __init__(self) -> None:
        self._settings = urllib.request.getproxies()

    def for_origin(self, origin: str) -> yarl.URL | None:
        scheme = origin.partition(":")[0]
        setting = self._settings.get(scheme) or self._settings.get("all")
        if not setting or urllib.request.proxy_bypass(host_of(origin)):
            return None
        try:
            proxy = yarl.URL(setting if "://" in setting else f"http://{setting}")
        except ValueError:
            proxy = None
        if proxy is None or proxy.scheme not in ("http", "https") or not proxy.host:
            raise CrawlError(f"the environment's proxy for {scheme} is not an http or https URL. Set it to one")
        return proxy


class Transport(httpx.AsyncBaseTransport):
    """Neither follows redirects nor inflates bodies. A request's `proxy` extension names its proxy."""

    def __init__(self, guard: Guard) -> None:
        _allow_many_sockets()
        self._guard = guard
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._tls = cache(httpx.create_ssl_context)  # takes 20 ms, so only once it is needed

    def _session(self, proxied: bool) -> aiohttp.ClientSession:
        if proxied not in self._sessions:
            resolver = _Resolver(self._guard.resolver if proxied else self._guard.addresses)  # a proxy may be local
            self._sessions[proxied] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0, resolver=resolver, use_dns_cache=False, keepalive_timeout=_KEEP_ALIVE_SECONDS
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                max_line_size=limits.HEADER_BYTES,
                max_field_size=limits.HEADER_BYTES,
            )
            self._sessions[proxied]._retry_connection = False  # its own second try would pass the limiter by
        return self._sessions[proxied]

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        proxy = request.extensions.get("proxy")
        tls: ssl.SSLContext | bool = self._tls() if request.url.scheme == "https" else True
        response = await self._session(proxy is not None).request(
            request.method,
            yarl.URL(str(request.url), encoded=True),
            headers=request.headers.multi_items(),
            allow_redirects=False,
            proxy=proxy,
            ssl=tls,
        )
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()


def _allow_many_sockets() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard) if hard >= 0 else _OPEN_FILES, hard))


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._response.content.iter_any()

    async def aclose(self) -> None:
        self._response.release()  # closes the connection if some of the body is unread


class _Resolver(AbstractResolver):
    def __init__(self, addresses: Callable[[str], Awaitable[list[str]]]) -> None:
        self._addresses = addresses

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self._addresses(host)
        ]

    async def close(self) -> None:
        pass
