"""Collecting a relation's rows from the sink, which several DuckDB threads call at once."""

import threading
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.bridge.call import Input
from dbmine.bridge.dictionary import Dictionary
from dbmine.bridge.feeds import Key, KeyList, Rows, Text
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.texts import Spool, Texts

CHUNK_ROWS = 1 << 15
CHUNK_TEXT_BYTES = 8 << 20


class Intake:
    """Gathers vectors into chunks, and shrinks each chunk at once: keys to codes, and text to the spool."""

    def __init__(self, inputs: list[Input], dictionaries: Mapping[str, Dictionary], spool: Spool, work: Work) -> None:
        self._inputs = inputs
        self._dictionaries = dictionaries
        self._spool = spool
        self._work = work
        self._text_columns = [index for index, each in enumerate(inputs) if isinstance(each.feed, Text)]
        self._lock = threading.Lock()
        self._vectors: list[tuple[Any, ...]] = []
        self._waiting_rows = 0
        self._waiting_bytes = 0
        self._lengths: list[int] = []
        self._pieces: list[list[Any]] = [[] for _ in inputs]
        self._row_count = 0

    def add(self, count: int, columns: tuple[Any, ...]) -> None:
        with self._lock:
            self._vectors.append(columns)
            self._waiting_rows += count
            for index in self._text_columns:
                self._waiting_bytes += columns[index].nbytes
            if self._waiting_rows < CHUNK_ROWS and self._waiting_bytes < CHUNK_TEXT_BYTES:
                return
        self.flush()

    def flush(self) -> None:
        with self._lock:
            vectors, count, size = self._vectors, self._waiting_rows, self._waiting_bytes
            self._vectors, self._waiting_rows, self._waiting_bytes = [], 0, 0
        if count == 0:
            return
        columns = [_joined(column) for column in zip(*vectors, strict=True)]
        del vectors
        for start, length in _cuts(count, size):
            pieces = [
                self._shrink(each, column.slice(start, length))
                for each, column in zip(self._inputs, columns, strict=True)
            ]
            with self._lock:
                self._lengths.append(length)
                self._row_count += length
                for kept, piece in zip(self._pieces, pieces, strict=True):
                    kept.append(piece)
        self._work.progress(self._row_count, None, "rows read")

    def _shrink(self, each: Input, values: Any) -> Any:
        if isinstance(each.feed, Text):
            return self._spool.store(values)
        if isinstance(each.feed, KeyList):
            codes = self._dictionaries[each.feed.domain].encode(_widened(values.flatten()))
            self._work.hold(codes.nbytes + 8 * len(values))
            return values.value_lengths().fill_null(0).to_numpy(), codes
        if isinstance(each.feed, Key):
            piece = self._dictionaries[each.feed.domain].encode(values)
        else:
            piece = values.to_numpy(zero_copy_only=False)
        self._work.hold(piece.nbytes)
        return piece

    def rows(self, recodings: Mapping[str, Array | None]) -> Rows:
        """All rows, with each domain's final codes. Empties the intake."""
        columns = {}
        for each, pieces in zip(self._inputs, self._pieces, strict=True):
            columns[each.name] = self._assemble(each, pieces, recodings)
            pieces.clear()
        return Rows(self._row_count, columns)

    def _assemble(self, each: Input, pieces: list[Any], recodings: Mapping[str, Array | None]) -> Any:
        if isinstance(each.feed, Text):
            return Texts(list(pieces), np.array(self._lengths, np.int64))
        if isinstance(each.feed, KeyList):
            lengths = np.concatenate([np.empty(0, np.int64), *(piece[0] for piece in pieces)])
            return Lists(offsets_of(lengths), self._recode([piece[1] for piece in pieces], recodings[each.feed.domain]))
        if isinstance(each.feed, Key):
            return self._recode(pieces, recodings[each.feed.domain])
        return np.concatenate(pieces) if pieces else np.empty(0)

    def _recode(self, pieces: list[Array], recoding: Array | None) -> Array:
        starts = offsets_of(np.array([len(piece) for piece in pieces], np.int64))
        codes = np.empty(starts[-1], np.int32)

        def place(index: int) -> None:
            target = codes[starts[index] : starts[index + 1]]
            if recoding is None:
                target[:] = pieces[index]
            else:
                np.take(recoding, pieces[index], out=target, mode="wrap")

        self._work.map(place, range(len(pieces)))
        return codes


def _cuts(rows: int, text_bytes: int) -> Iterator[tuple[int, int]]:
    """One vector of long pages can be many chunks' worth of text."""
    step = -(-rows // max(1, text_bytes // CHUNK_TEXT_BYTES))
    return ((start, min(step, rows - start)) for start in range(0, rows, step))


def _joined(vectors: tuple[Any, ...]) -> Any:
    chunks = [chunk for vector in vectors for chunk in vector.chunks]
    return _widened(pa.concat_arrays(chunks) if len(chunks) > 1 else chunks[0])


def _widened(values: Any) -> Any:
    """One layout for text and one for blobs, whatever the connection's Arrow settings."""
    if pa.types.is_string(values.type) or pa.types.is_string_view(values.type):
        return values.cast(pa.large_string())
    if pa.types.is_binary(values.type) or pa.types.is_binary_view(values.type):
        return values.cast(pa.large_binary())
    return values
