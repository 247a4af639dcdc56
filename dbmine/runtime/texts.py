"""A text column that may be larger than memory."""

import mmap
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow as pa

from dbmine.runtime.arrays import Array, offsets_of
from dbmine.runtime.disk import scratch_file
from dbmine.runtime.work import Work

BYTES_IN_MEMORY = 16 << 20

Piece = Callable[[], Any]
"""Gives some rows as an Arrow large_string array."""


class Spool:
    """Keeps a call's first text in memory and the rest in a nameless file, which goes when the process does."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self.bytes_seen = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def store(self, texts: Any) -> Piece:
        with self._lock:
            self.bytes_seen += texts.nbytes
            if self._work.spill_directory is None or self.bytes_seen <= BYTES_IN_MEMORY:
                self._work.hold(texts.nbytes)
                return lambda: texts
            if self._file is None:
                self._file = scratch_file(self._work)
                self._work.on_close(weakref.finalize(self, self._file.close))
            batch = pa.record_batch([texts], ["text"])
            start = -(-self._file.tell() // mmap.ALLOCATIONGRANULARITY) * mmap.ALLOCATIONGRANULARITY
            self._file.seek(start)
            size = self._file.write(batch.serialize())
            self._file.flush()
            return partial(self._load, self._file, batch.schema, start, size)

    def _load(self, file: IO[bytes], schema: Any, start: int, size: int) -> Any:
        mapped = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
        return pa.ipc.read_record_batch(pa.py_buffer(mapped), schema).column(0)


class Texts:
    """Rows of text, NULLs included, that can be read any number of times and from several threads."""

    def __init__(self, pieces: list[Piece], lengths: Array, rows: Array | None = None) -> None:
        self._pieces = pieces
        self._lengths = lengths
        self._starts = offsets_of(lengths)
        self._rows = rows

    @classmethod
    def of(cls, batches: list[Any], spool: Spool) -> "Texts":
        return cls([spool.store(batch) for batch in batches], np.array([len(each) for each in batches], np.int64))

    def __len__(self) -> int:
        return int(self._starts[-1]) if self._rows is None else len(self._rows)

    def take(self, rows: Array) -> "Texts":
        """The rows at these positions, which must rise."""
        return Texts(self._pieces, self._lengths, rows if self._rows is None else self._rows[rows])

    def pieces(self) -> list[Piece]:
        """What loads each of `batches`."""
        if (rows := self._rows) is None:
            return self._pieces
        bounds = np.searchsorted(rows, self._starts)

        def load(index: int) -> Any:
            return self._pieces[index]().take(rows[bounds[index] : bounds[index + 1]] - self._starts[index])

        return [partial(load, index) for index in np.flatnonzero(np.diff(bounds)).tolist()]

    def batches(self) -> Iterator[Any]:
        """All rows in order, as Arrow large_string arrays of about 8 MB. One takes memory only while it is held."""
        return (piece() for piece in self.pieces())

    def to_list(self) -> list[Any]:
        return [text for batch in self.batches() for text in batch.to_pylist()]


def buffers_of(texts: Any) -> tuple[Array, Array]:
    """Where each row of an Arrow large_string or large_binary array starts, from 0, and the bytes. NULL is empty."""
    _, offset_buffer, byte_buffer = (texts := texts.fill_null("") if texts.null_count else texts).buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    data = np.frombuffer(byte_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    data.flags.writeable = False  # one signature, so one compile
    return offsets - offsets[0], data
