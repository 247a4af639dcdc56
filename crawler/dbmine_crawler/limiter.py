"""The pace of all requests to one host."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC
from email.utils import parsedate_to_datetime

from dbmine_crawler import limits


class HostClosed(Exception):
    """Nothing more is asked of this host in this call. The message says why."""


class Limiter:
    def __init__(self, name: str, delay: float, connections: int) -> None:
        self.name = name
        self.delay = delay
        self.connections = connections
        self.closed: str | None = None
        self._free = asyncio.Semaphore(connections)
        self._line = asyncio.Lock()
        self._last_start = -float("inf")
        self._paused_until = 0.0

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def restart_delay(self) -> None:
        self._last_start = time.monotonic()

    def obey_crawl_delay(self, seconds: float) -> None:
        if seconds > max(limits.LONGEST_WAIT_SECONDS, self.delay):
            self.closed = f"robots.txt asks for {seconds:,.0f} seconds between requests; pass that as delay to go on"
        else:
            self.delay = max(self.delay, seconds)

    def obey_retry_after(self, header: str) -> None:
        seconds = _seconds_in(header)
        if seconds > limits.LONGEST_WAIT_SECONDS:
            self.closed = f"it asked to be left alone for {seconds:,.0f} seconds; call again after that"
        else:
            self.pause(seconds)

    def _wait(self) -> float:
        if self.closed:
            raise HostClosed(self.closed)
        return max(self._last_start + self.delay, self._paused_until) - time.monotonic()

    @asynccontextmanager
    async def turn(self, open_requests: asyncio.Semaphore) -> AsyncIterator[None]:
        """Waits for a free connection, for the delay since the last request began, and for room among all hosts."""
        async with self._free:
            async with self._line:
                while (seconds := self._wait()) > 0:
                    await asyncio.sleep(seconds)
                await open_requests.acquire()
                self.restart_delay()
            try:
                yield
            finally:
                open_requests.release()


def _seconds_in(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", retry_after):
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0.0
