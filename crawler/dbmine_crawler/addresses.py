"""Keeping a public page from leading the crawler into the network that it runs on."""

import asyncio
import ipaddress
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress

from dbmine_crawler.errors import PageError
from dbmine_crawler.urls import address_in

Resolver = Callable[[str], Awaitable[list[str]]]
"""Gives the IP addresses of a host's name, or raises OSError."""

_CACHE_SECONDS = 300.0
_SEEDS_AT_ONCE = 64
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


async def system_resolver(hostname: str) -> list[str]:
    """On a thread of its own, since a look-up cannot be cancelled and must delay neither other hosts nor the exit."""
    answer: Future[list[str]] = Future()
    answer.set_running_or_notify_cancel()

    def look_up() -> None:
        try:
            found = socket.getaddrinfo(hostname, None, type=socket.SOCK_STREAM)
            answer.set_result(list(dict.fromkeys(str(entry[4][0]) for entry in found)))
        except (OSError, UnicodeError) as error:
            answer.set_exception(OSError(f"cannot find the host {hostname}: {error}"))

    threading.Thread(target=look_up, daemon=True).start()
    return await asyncio.wrap_future(answer)


def kind_of(text: str) -> str:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or inner or address
    if address.is_loopback or address.is_unspecified:
        return "loopback"
    if address.is_link_local:
        return "link-local"
    return "public" if address.is_global and not address.is_multicast else "private"


class Guard:
    """Allows public addresses, and the kinds of address that the seeds had when they were first looked up."""

    def __init__(self, seed_hostnames: Iterable[str], resolver: Resolver) -> None:
        self.resolver = resolver
        self._unresolved_seeds = set(seed_hostnames)
        self._kinds = {"public"}
        self._allowed: dict[str, tuple[float, list[str]]] = {}

    def allow(self, kinds: Iterable[str]) -> None:
        self._kinds.update(kinds)

    async def addresses(self, hostname: str) -> list[str]:
        """The only addresses to connect to, so that a name cannot pass the check and then point elsewhere."""
        expires, addresses = self._allowed.get(hostname, (0.0, []))
        if time.monotonic() < expires:
            return addresses
        addresses = await self._look_up(hostname)
        kinds = set(map(kind_of, addresses))
        seeds = list(self._unresolved_seeds) if kinds - self._kinds else []
        for start in range(0, len(seeds), _SEEDS_AT_ONCE):  # a resumed crawl may not have needed its seeds yet
            await asyncio.gather(*map(self._learn_seed, seeds[start : start + _SEEDS_AT_ONCE]))
        if refused := kinds - self._kinds:
            raise PageError(f"refused: {hostname} is a {min(refused)} address, and no seed is one")
        self._allowed[hostname] = time.monotonic() + _CACHE_SECONDS, addresses
        return addresses

    async def _learn_seed(self, hostname: str) -> None:
        with suppress(OSError):
            await self._look_up(hostname)
        self._unresolved_seeds.discard(hostname)

    async def _look_up(self, hostname: str) -> list[str]:
        addresses = [hostname] if address_in(hostname) else await self.resolver(hostname)
        if hostname in self._unresolved_seeds:
            self._unresolved_seeds.discard(hostname)
            self._kinds.update(map(kind_of, addresses))
        return addresses
