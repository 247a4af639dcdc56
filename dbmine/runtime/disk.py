"""Columns that wait on disk. Their files have no name, so they go with the array or the process, whatever happens."""

import io
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from dbmine.runtime.arrays import Array, Lists, offsets_of
from dbmine.runtime.errors import InputError
from dbmine.runtime.work import Work

BLOCK_ROWS = 1 << 20
_DISK_STEP_BYTES = 16 << 20
_SPARE_DISK_BYTES = 256 << 20  # left for the database itself


class _HeldFile(io.BytesIO):
    def __init__(self, work: Work) -> None:
        self._work = work

    def write(self, data: Any) -> int:
        self._work.hold(memoryview(data).nbytes)
        return super().write(data)


class _CountedFile(io.BufferedRandom):
    """Fails before the call's files pass their limit, or nearly fill the disk."""

    def __init__(self, folder: str, work: Work) -> None:
        self._folder, self._work, self._size = folder, work, 0
        with tempfile.TemporaryFile(dir=folder) as nameless:
            super().__init__(io.FileIO(os.dup(nameless.fileno()), "r+"))

    def write(self, data: Any) -> int:
        if (growth := self.tell() + memoryview(data).nbytes - self._size) > 0:
            growth = max(growth, min(self._size // 8, _DISK_STEP_BYTES))  # so that most writes skip this
            self._size += growth
            self._work.hold_disk(growth)
            if shutil.disk_usage(self._folder).free < growth + _SPARE_DISK_BYTES:
                raise InputError(f"the disk of {self._folder} is full. SET temp_directory to one with more room")
        return super().write(data)

    def close(self) -> None:
        self._work.hold_disk(-self._size)
        self._size = 0
        super().close()


def scratch_file(work: Work) -> IO[bytes]:
    """A new nameless file, or memory that stands in for one where the connection may not write files."""
    if (directory := work.spill_directory) is None:
        return _HeldFile(work)
    # DuckDB makes its temp directory only when it spills, and removes it only if it made it.
    folder = directory if os.path.isdir(directory) else os.path.dirname(os.path.abspath(directory))
    return _CountedFile(folder if os.access(folder, os.W_OK) else tempfile.gettempdir(), work)


class DiskArray:
    """An array that is read and written by slices, from any thread.

    Code that only slices a column works alike on this and on a NumPy array, except that a slice of this is a copy.
    A matrix has a `dtype` such as `(np.float64, (16,))`.
    """

    def __init__(self, dtype: Any, work: Work) -> None:
        self.dtype = np.dtype(dtype)
        self._length = 0
        self._lock = threading.RLock()
        self._file = scratch_file(work)
        work.on_close(weakref.finalize(self, self._file.close))

    def __len__(self) -> int:
        return self._length

    @property
    def shape(self) -> tuple[int, ...]:
        return self._length, *self.dtype.shape

    @property
    def nbytes(self) -> int:
        return self._length * int(self.dtype.itemsize)

    def __getitem__(self, rows: slice | Array) -> Array:
        """Row numbers, as for a sample, cost one pass."""
        if not isinstance(rows, slice):
            order, found = np.argsort(rows), np.empty(len(rows), self.dtype)
            rising = rows[order]
            for block in blocks(self._length, BLOCK_ROWS * 8 // max(self.dtype.itemsize, 8)):
                own = slice(*np.searchsorted(rising, [block.start, block.stop]))
                if own.start < own.stop:
                    found[order[own]] = self[block][rising[own] - block.start]
            return found
        start, end, _ = rows.indices(self._length)
        values = np.empty(max(end - start, 0), self.dtype)
        with self._lock:
            self._file.seek(start * self.dtype.itemsize)
            self._file.readinto(values.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
        return values

    def __setitem__(self, rows: slice, values: Array) -> None:
        """Writes from the slice's start on, and may lengthen the array."""
        start, values = (
            rows.start or 0,
            np.ascontiguousarray(values).astype(self.dtype.base, casting="same_kind", copy=False),
        )
        with self._lock:
            self._file.seek(start * self.dtype.itemsize)
            self._file.write(values.reshape(-1).view(np.uint8).data)
            self._length = max(self._length, start + len(values))

    def __array__(self, *_: object, **__: object) -> Array:
        raise TypeError("a DiskArray is read by slices")

    def truncate(self, length: int) -> None:
        """Also lengthens, with zeros."""
        self._length = length
        self._file.truncate(self.nbytes)

    def append(self, values: Array) -> slice:
        """Returns where the values now are."""
        with self._lock:
            rows = slice(self._length, self._length + len(values))
            self[rows] = values
        return rows


def blocks(count: int, size: int | None = None) -> Iterator[slice]:
    size = size or BLOCK_ROWS
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def is_on_disk(column: Any) -> bool:
    return isinstance(column.values if isinstance(column, Lists) else column, DiskArray)


def empty_beside(column: Any, dtype: Any, work: Work) -> Any:
    """An array to fill, as long as `column` and on disk if that is."""
    if not is_on_disk(column):
        return np.empty(len(column), dtype)
    array = DiskArray(dtype, work)
    array.truncate(len(column))
    return array


@contextmanager
def edited(rows: slice, *columns: Any) -> Iterator[list[Array]]:
    """These rows of each column, to be changed in place."""
    yield (pieces := [column[rows] for column in columns])
    for column, piece in zip(columns, pieces, strict=True):
        if is_on_disk(column):
            column[rows] = piece


def pieces_of(column: Any) -> Iterator[Array]:
    return (column[block] for block in blocks(len(column)))


def transformed(change: Callable[..., Any], work: Work, *columns: Any) -> Any:
    """`change` of the columns, which treats each row by itself. It waits on disk if one of them does."""
    if not any(map(is_on_disk, columns)):
        return change(*columns)
    pieces = (change(*(column[block] for column in columns)) for block in blocks(len(columns[0])))
    return joined(pieces, change(*(column[:0] for column in columns)), work, on_disk=True)


def joined(pieces: Iterable[Any], empty: Any, work: Work, *, on_disk: bool) -> Any:
    """Arrays or `Lists` end to end. `empty` is such a piece without rows."""
    if isinstance(empty, Lists):
        offsets: Any = DiskArray(np.int64, work) if on_disk else []
        total = 0
        offsets.append(offsets_of(np.empty(0, np.int64)))

        def values() -> Iterator[Any]:
            nonlocal total
            for piece in pieces:
                offsets.append(piece.offsets[1:] + total)
                total += len(piece.values)
                yield piece.values

        elements = joined(values(), empty.values, work, on_disk=on_disk)
        return Lists(offsets if on_disk else np.concatenate(offsets), elements)
    if not on_disk:
        return np.concatenate([empty, *pieces])
    whole = DiskArray(empty.dtype, work)
    for piece in pieces:
        work.check()
        whole.append(piece)
    return whole
