"""Collecting a relation's rows from the sink, which several DuckDB threads call at once."""

import math
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from dbmine.bridge.call import Input
from dbmine.bridge.collectors import Collector, KeyCollector, KeyListCollector, Recodings, TextCollector, ValueCollector
from dbmine.bridge.dictionary import Dictionary
from dbmine.bridge.feeds import Key, KeyList, Room, Rows, Text
from dbmine.runtime import Work
from dbmine.runtime.texts import Spool

CHUNK_ROWS = 1 << 15
CHUNK_TEXT_BYTES = 8 << 20


class Intake:
    """Gathers vectors into chunks, and shrinks each chunk at once: keys to codes, and text to the spool."""

    def __init__(
        self,
        inputs: list[Input],
        dictionaries: Mapping[str, Dictionary],
        spool: Spool,
        work: Work,
        spills: bool,
        room: Room | None,
    ) -> None:
        self._spill_bytes = work.spill_bytes if spills else math.inf
        self._room = None if spills else room
        self._inputs = inputs
        self._work = work
        self._text_columns = [index for index, each in enumerate(inputs) if isinstance(each.feed, Text)]
        self._lock = threading.Lock()
        self._vectors: list[tuple[Any, ...]] = []
        self._waiting_rows = 0
        self._waiting_bytes = 0
        self._columns = [_collector(each, dictionaries, spool, work) for each in inputs]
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
                own.shrink(column.slice(start, length)) for own, column in zip(self._columns, columns, strict=True)
            ]
            with self._lock:  # keeps the columns in step
                if self._room and self._row_count:
                    self._need_room(self._room, length)
                self._row_count += length
                for own, piece in zip(self._columns, pieces, strict=True):
                    own.append(piece)
                if sum(own.held_bytes for own in self._columns) > self._spill_bytes:
                    for own in self._columns:
                        own.spill()
        self._work.progress(self._row_count, None, "rows read")

    def _need_room(self, room: Room, coming: int) -> None:
        held = sum(own.held_bytes for own in self._columns)
        row_bytes = room.row_bytes + held // self._row_count
        most = float(f"{(self._work.free_bytes + held) / row_bytes:.2g}")
        advice = f"pass fewer than about {most:,.0f} rows, or {room.advice}"
        self._work.need(row_bytes * (self._row_count + coming) - held, advice)

    def rows(self, recodings: Recodings) -> Rows:
        """All rows, with each domain's final codes."""
        columns = zip(self._inputs, self._columns, strict=True)
        return Rows(self._row_count, {each.name: own.finish(recodings) for each, own in columns})


def _collector(each: Input, dictionaries: Mapping[str, Dictionary], spool: Spool, work: Work) -> Collector:
    if isinstance(each.feed, Key):
        keys = KeyCollector(each.feed.domain, dictionaries[each.feed.domain], work)
        return KeyListCollector(keys, work) if isinstance(each.feed, KeyList) else keys
    return TextCollector(spool) if isinstance(each.feed, Text) else ValueCollector(work)


def _cuts(rows: int, text_bytes: int) -> Iterator[tuple[int, int]]:
    """One vector of long pages can be many chunks' worth of text."""
    step = -(-rows // max(1, text_bytes // CHUNK_TEXT_BYTES))
    return ((start, min(step, rows - start)) for start in range(0, rows, step))


def _joined(vectors: tuple[Any, ...]) -> Any:
    chunks = [chunk for vector in vectors for chunk in vector.chunks]
    return pa.concat_arrays(chunks) if len(chunks) > 1 else chunks[0]
