"""Parsing in other processes: it uses the other cores, and a page that hangs or crashes a parser costs only itself."""

import asyncio
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from dbmine_crawler import limits
from dbmine_crawler.errors import CrawlError, PageError
from dbmine_crawler.parse_worker import LENGTH

Answer = TypeVar("Answer")
Call = tuple[bytes, asyncio.Future[Any]]

_MOST_PROCESSES = 4  # one event loop cannot feed more
_BACKLOG_BYTES = 1_500_000  # with less, another process would only take a core from the loop and the writer
# Not `multiprocessing`, which would run the user's main script again.
_PROGRAM = """import sys
sys.path[:] = sys.argv[1:]
import dbmine_crawler.document, dbmine_crawler.parse_worker
sys.stdout.buffer.write(bytes(8))
sys.stdout.flush()
dbmine_crawler.parse_worker.serve()"""


def _pipe_size() -> int:
    """Pipes that hold many pages keep a parser busy while the loop is not running. -1 is the system's own size."""
    if sys.platform != "linux":
        return -1
    import fcntl

    ends = os.pipe()
    try:
        return fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, 1 << 20)
    except OSError:
        return -1
    finally:
        for end in ends:
            os.close(end)


class Parsers:
    def __init__(self, starts_now: bool = True) -> None:
        self._most = min(os.cpu_count() or 1, _MOST_PROCESSES)
        self._processes = [_Process()] if starts_now else []

    @property
    def backlog(self) -> int:
        return sum(process.backlog for process in self._processes)

    async def run(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        process = min(self._processes, key=lambda each: each.backlog, default=None)
        if process is None or (process.backlog > _BACKLOG_BYTES and len(self._processes) < self._most):
            self._processes.append(process := _Process())
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        process.submit((pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL), future))
        return await future

    async def close(self) -> None:
        for process in self._processes:
            process.task.cancel()
        await asyncio.gather(*(process.task for process in self._processes), return_exceptions=True)


class _Process(asyncio.SubprocessProtocol):
    """Answers come in the order of the calls, so the oldest call is to blame when the process hangs or dies."""

    def __init__(self) -> None:
        self.backlog = 0
        self._calls: deque[Call] = deque()
        self._unsent: list[bytes] = []
        self._input: Any = None
        self._received = bytearray()
        self._answers = 0
        self._ready = False
        self._ended = asyncio.Event()
        self._failure: CrawlError | None = None
        self.task = asyncio.create_task(self._supervise())

    def submit(self, call: Call) -> None:
        if self._failure:
            raise self._failure
        self._calls.append(call)
        self.backlog += len(call[0])
        self._unsent.append(call[0])
        if len(self._unsent) == 1:  # one write for all the pages that arrive together
            asyncio.get_running_loop().call_soon(self._send)

    def _send(self) -> None:
        if self._input is not None and not self._input.is_closing():
            self._input.writelines(part for message in self._unsent for part in (LENGTH.pack(len(message)), message))
        self._unsent = []

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= LENGTH.size and len(received) >= (end := LENGTH.size + LENGTH.unpack_from(received)[0]):
            if self._ready:
                self._answer(pickle.loads(received[LENGTH.size : end]))
            self._ready = True  # the first message is empty
            del received[:end]

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended.set()

    def _answer(self, outcome: Any) -> None:
        message, future = self._calls.popleft()
        self.backlog -= len(message)
        self._answers += 1
        if not future.done():
            (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)

    async def _supervise(self) -> None:
        try:
            while True:
                problem = await self._run_once()
                if not self._ready:
                    raise OSError(f"{sys.executable} could not import dbmine_crawler")
                if self._calls:
                    self._answer(PageError(problem))
        except OSError as error:
            self._failure = CrawlError(f"cannot start a parser process: {error}")
            while self._calls:
                self._answer(self._failure)

    async def _run_once(self) -> str:
        self._ready, self._received = False, bytearray()
        self._ended.clear()
        paths = [os.path.abspath(path) for path in sys.path]
        process, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            *[sys.executable, "-c", _PROGRAM, *paths],
            stderr=subprocess.DEVNULL,
            pipesize=_pipe_size(),
            start_new_session=True,  # out of Ctrl-C's reach
        )
        try:
            self._input = process.get_pipe_transport(0)
            self._unsent = [message for message, _ in self._calls]
            self._send()
            return await self._watch()
        finally:
            self._input = None
            process.close()  # kills it
            await self._ended.wait()

    async def _watch(self) -> str:
        """Counts ticks rather than time, so that a laptop's sleep blames no page."""
        ticks = 0
        while ticks < 10:
            answers, busy = self._answers, self._ready and bool(self._calls)
            with suppress(TimeoutError):
                async with asyncio.timeout(limits.PARSE_SECONDS / 10):
                    await self._ended.wait()
                return "the page crashed the parser"
            ticks = ticks + 1 if busy and answers == self._answers else 0
        return f"parsing took more than {limits.PARSE_SECONDS:g} seconds"
