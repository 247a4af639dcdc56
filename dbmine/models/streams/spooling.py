"""Numbered rows that arrive in any order, wait on disk, and are read back in order."""

import itertools
import threading
import weakref
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa

from dbmine.features.raw import RawTable
from dbmine.features.vectors import VectorLayout
from dbmine.models.streams.stream import Setup
from dbmine.runtime import Array

_tokens = itertools.count(1)
SPOOLS: weakref.WeakValueDictionary[int, "RowSpool"] = weakref.WeakValueDictionary()
"""By token, which is how a later step of the query finds the rows."""


class RowSpool:
    """Memory holds three numbers for each vector of rows."""

    def __init__(self, layout: VectorLayout, file: IO[bytes], setup: Setup) -> None:
        self.setup = setup
        self.token = next(_tokens)
        SPOOLS[self.token] = self
        self._layout, self._file = layout, file
        self._close = weakref.finalize(self, file.close)
        self._lock = threading.Lock()
        self._runs: list[tuple[int, int, int]] = []  # the last position, and the place and size in the file
        self._is_sorted = False
        self._schema: Any = None
        self._unread = 0

    def __call__(self, count: int, vectors: list[Any]) -> tuple[Array, Array, Array]:
        """Takes each row's position, class, time as a number and as text, and then the layout's vectors."""
        positions = vectors[0].to_numpy()
        batch = pa.record_batch(vectors[1:], [str(index) for index in range(len(vectors) - 1)])
        with self._lock:
            self._schema = batch.schema
            self._unread += count
            for start, end in pairwise([0, *(np.flatnonzero(np.diff(positions) != 1) + 1).tolist(), count]):
                place = self._file.tell()
                self._runs.append((int(positions[end - 1]), place, self._file.write(batch[start:end].serialize())))
        return np.zeros(count), np.zeros(count), np.zeros((count, 0))

    def read(self, first: int, last: int) -> Iterator[tuple[list[Any], RawTable]]:
        """The classes and times, and the features, from one position to another. The file goes once all is read."""
        with self._lock:
            if not self._is_sorted:
                self._runs.sort()
                self._is_sorted = True
        while first <= last:
            end, place, size = self._runs[bisect_left(self._runs, (first,))]
            with self._lock:
                self._file.seek(place)
                batch = pa.ipc.read_record_batch(pa.py_buffer(self._file.read(size)), self._schema)
                batch = batch.slice(len(batch) - (end + 1 - first), min(end, last) + 1 - first)
                self._unread -= len(batch)
                if not self._unread:
                    self._close()
            yield batch.columns[:3], self._layout.read(len(batch), batch.columns[3:])
            first += len(batch)
