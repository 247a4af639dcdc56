"""The crawler's stations as Dask actors, one on each worker."""

import asyncio
import pickle
from collections.abc import Collection, Coroutine
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from dbmine.runtime import InputError
from dbmine.runtime.cluster import Cluster
from dbmine_crawler import CrawlError


class DaskWorkers:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._thread = ThreadPoolExecutor(1, "dbmine-cluster")  # not the loop's own, which Ctrl-C would wait for

    async def names(self) -> Collection[str]:
        try:
            return await asyncio.wrap_future(self._thread.submit(self._cluster.workers))
        except InputError as error:
            raise CrawlError(str(error)) from error

    def link(self, name: str) -> "_Link":
        return _Link(self._cluster, name)


class _Link:
    """Dask's side of it runs on the event loop of Dask's client."""

    def __init__(self, cluster: Cluster, worker: str) -> None:
        self._cluster = cluster
        self._worker = worker
        self._future: Any = None
        self._actor: Any = None
        self._calls: set[Any] = set()

    async def call(self, method: str, *arguments: Any) -> Any:
        parcel = pickle.dumps((method, arguments), pickle.HIGHEST_PROTOCOL)
        self._cluster.sent_bytes += len(parcel)
        if self._cluster.client.status != "running":
            raise ConnectionError
        answer = await asyncio.wrap_future(self._on_client_loop(self._call(parcel)))
        self._cluster.received_bytes += len(answer)
        return pickle.loads(answer)

    def release(self) -> None:
        if self._cluster.client.status == "running":
            self._on_client_loop(self._release())

    def _on_client_loop(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, self._cluster.client.loop.asyncio_loop)

    async def _call(self, parcel: bytes) -> Any:
        if self._actor is None:
            await self._start()
        self._calls = {call for call in self._calls if not call.done()}
        self._calls.add(call := self._actor.call(parcel))
        return await call

    async def _start(self) -> None:
        from distributed import KilledWorker

        client = self._cluster.client
        self._future = client.submit(_Actor, actor=True, workers=[self._worker], pure=False)
        try:
            self._actor = await self._future
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError from error
        # Left alone, an actor talks through the process's default client, and waits for a lost worker to return.
        self._actor._client, self._actor._future = client, None

    async def _release(self) -> None:
        """After the last call, since Dask logs an error for one that finds no actor."""
        await asyncio.gather(*self._calls, return_exceptions=True)
        if self._future:
            self._future.release()


class _Actor:
    def __init__(self) -> None:
        from dbmine_crawler.station import Station

        self._station = Station()

    async def call(self, parcel: bytes) -> bytes:
        method, arguments = pickle.loads(parcel)
        return pickle.dumps(await getattr(self._station, method)(*arguments), pickle.HIGHEST_PROTOCOL)
