"""Running a crawl or an import on a thread of its own, so that it works inside an event loop and stops cleanly."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Protocol

from dbmine_crawler.store import Store
from dbmine_crawler.warc_writer import WarcWriter
from dbmine_crawler.writer import Writer

Progress = Callable[[int, int | None], None]
"""Is told the pages stored and the number expected, several times a second. What it raises ends the call."""

_POLL_SECONDS = 0.05


class Work(Protocol):
    def progress(self) -> tuple[int, int | None]: ...

    async def run(self, store: Store, writer: Writer) -> tuple[int, str | None]: ...


def run(work: Work, store: Store, warc: WarcWriter | None, progress: Progress | None) -> tuple[int, str | None]:
    """However this ends, all that was finished has been committed."""
    outcome: Future[tuple[int, str | None]] = Future()
    stop = threading.Event()

    def run_loop() -> None:
        try:
            outcome.set_result(asyncio.run(_run_until(stop, work, store, Writer(store, warc))))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run_loop, name="dbmine-crawl")
    try:
        thread.start()
        while not wait([outcome], _POLL_SECONDS).done:
            if progress:
                progress(*work.progress())
    finally:
        stop.set()
        while thread.ident and not outcome.done():
            with suppress(KeyboardInterrupt):  # the last commit needs the connection
                store.interrupt()
                wait([outcome], _POLL_SECONDS)
    return outcome.result()


async def _run_until(stop: threading.Event, work: Work, store: Store, writer: Writer) -> tuple[int, str | None]:
    task = asyncio.create_task(work.run(store, writer))
    try:
        while not task.done() and not stop.is_set():
            await asyncio.wait([task], timeout=_POLL_SECONDS)
        task.cancel()
        return await task
    finally:
        await writer.close()
