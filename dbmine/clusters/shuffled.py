"""Sorting rows by a hash in fixed memory. DuckDB's own sort fails on many rows under a low limit."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.runtime import Array, Work
from dbmine.runtime.disk import DiskArray

HELD_BYTES = 4 << 20
_BUCKETS = 32


class Pile:
    """Arrow batches whose first column is the hash. They wait on disk, unless they are few."""

    def __init__(self, work: Work, batches: Iterable[Any] = (), *, on_disk: bool = False) -> None:
        self._work, self._file = work, DiskArray(np.uint8, work) if on_disk else None
        self._pieces: list[Any] = []
        self._starts, self._bytes, self._low, self._high = [0], 0, 2**64, 0
        for batch in batches:
            self._add(batch)

    def _add(self, batch: Any) -> None:
        self._work.check()
        hashes, self._schema = batch.column(0).to_numpy(), batch.schema
        self._low, self._high = min(self._low, int(hashes.min())), max(self._high, int(hashes.max()))
        self._starts.append(self._starts[-1] + len(batch))
        self._bytes += batch.nbytes
        if self._file is None and self._bytes > HELD_BYTES and self._pieces:
            self._file = DiskArray(np.uint8, self._work)
            self._pieces = [self._stored(each) for each in self._pieces]
        self._pieces.append(self._stored(batch))

    def _stored(self, batch: Any) -> Any:
        return batch if self._file is None else self._file.append(np.frombuffer(batch.serialize(), np.uint8))

    def _batch(self, index: int) -> Any:
        piece = self._pieces[index]
        return piece if self._file is None else pa.ipc.read_record_batch(pa.py_buffer(self._file[piece]), self._schema)

    def at(self, rows: Array) -> Any:
        """`rows` rise."""
        bounds = np.searchsorted(rows, self._starts)
        return pa.concat_batches(
            self._batch(index).take(rows[bounds[index] : bounds[index + 1]] - self._starts[index])
            for index in np.flatnonzero(np.diff(bounds)).tolist()
        )

    def _loads(self) -> Iterator[Any]:
        """All rows, as many at a time as memory may hold."""
        waiting, size = [], 0
        for index in range(len(self._pieces)):
            waiting.append(self._batch(index))
            size += waiting[-1].nbytes
            if size > HELD_BYTES or index == len(self._pieces) - 1:
                yield pa.concat_batches(waiting)
                waiting, size = [], 0

    def in_order(self) -> Iterator[Any]:
        """Deals the rows into buckets by their hash, and those again, until each is small or has one hash."""
        if self._bytes <= HELD_BYTES or self._low >= self._high:
            for load in self._loads():
                load = load.take(np.argsort(load.column(0).to_numpy()))
                yield from (load.slice(start, 1 << 14) for start in range(0, len(load), 1 << 14))
            return
        count = min(2 * self._bytes // HELD_BYTES + 1, _BUCKETS)
        low, width = np.uint64(self._low), np.uint64((self._high - self._low) // count + 1)
        buckets = [Pile(self._work, on_disk=True) for _ in range(count)]
        for load in self._loads():
            numbers = ((load.column(0).to_numpy() - low) // width).astype(np.uint8)
            order = np.argsort(numbers, kind="stable")
            for bucket, rows in zip(buckets, np.split(order, np.bincount(numbers).cumsum()[:-1]), strict=False):
                if len(rows):
                    bucket._add(load.take(rows))
        self._file = None
        while buckets:
            yield from buckets.pop(0).in_order()
