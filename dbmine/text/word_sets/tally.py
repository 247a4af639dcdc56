"""Combining values by key, in a hash table that can spill to disk."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.disk import scratch_file
from dbmine.runtime.kernel import kernel, prefetch

BOUNDED_SLOTS = 1 << 17
SUMS = 2
_FILE_BITS = 5
_ROWS_A_READ = 1 << 13


class Tally:
    """Rows of uint64: a key that is a hash and not 0, then `width` values.

    With `least`, a key keeps its least pair of values. Otherwise its first two values are summed, and the rest are
    16-bit lanes that each keep their minimum. The table spills when it is large for memory_limit, or, if `bounded`,
    at BOUNDED_SLOTS.
    """

    def __init__(self, width: int, least: bool, work: Work, bounded: bool, depth: int = 0) -> None:
        self._least = least
        self._work = work
        self._bounded = bounded
        self._depth = depth
        self._table = np.zeros((min(1 << 12, BOUNDED_SLOTS), 1 + width), np.uint64)
        self._used = 0
        self._files: list[IO[bytes]] = []
        self._closing = ExitStack()
        work.on_close(self._closing.close)

    def __del__(self) -> None:
        self._closing.close()

    def add(self, keys: Array, starts: Array, values: Array) -> None:
        """Add `values[i]` to each of `keys[starts[i]:starts[i + 1]]`."""
        done, values = 0, np.ascontiguousarray(values)
        while True:
            tables = self._table, self._table.view(np.uint16), values, values.view(np.uint16)
            done, self._used = _absorb(keys, starts, done, *tables, self._used, self._least)
            if done == len(keys):
                return
            is_large = 3 * self._table.nbytes > self._work.spill_bytes
            if len(self._table) >= BOUNDED_SLOTS and (self._bounded or is_large):
                self._spill()
            else:
                self._work.need(4 * self._table.nbytes, "use method := 'dice'")
                rows = self._rows()
                self._table, self._used = np.zeros((2 * len(self._table), rows.shape[1]), np.uint64), 0
                self._add_rows(rows)

    def pieces(self) -> Iterator[Array]:
        """Each key's final row, once. This empties the tally."""
        if self._files:
            self._spill()
        rows, self._table = self._rows(), self._table[:0].copy()
        yield rows
        for file in self._files:
            part = Tally(rows.shape[1] - 1, self._least, self._work, self._bounded, self._depth + 1)
            file.seek(0)
            while chunk := file.read(_ROWS_A_READ * 8 * rows.shape[1]):
                self._work.check()
                part._add_rows(np.frombuffer(chunk, np.uint64).reshape(-1, rows.shape[1]))
            file.close()
            yield from part.pieces()

    def _rows(self) -> Array:
        return self._table.compress(self._table[:, 0] != 0, axis=0)

    def _add_rows(self, rows: Array) -> None:
        self.add(rows[:, 0].copy(), np.arange(len(rows) + 1), rows[:, 1:].copy())

    def _spill(self) -> None:
        self._files = self._files or [
            self._closing.enter_context(scratch_file(self._work)) for _ in range(1 << _FILE_BITS)
        ]
        slots = np.flatnonzero(self._table[:, 0])
        shift = 64 - _FILE_BITS * (self._depth + 1)
        parts = (self._table[slots, 0] >> np.uint64(shift)).astype(np.uint8) % len(self._files)
        for part, file in enumerate(self._files):
            file.write(self._table[slots[parts == part]].tobytes())
        self._table[:], self._used = 0, 0


@kernel
def _absorb(
    keys: Array,
    starts: Array,
    done: int,
    table: Array,
    table_lanes: Array,
    values: Array,
    value_lanes: Array,
    used: int,
    least: bool,
) -> tuple[int, int]:
    """Stops when the table is five eighths full. Returns the keys done and the slots used."""
    mask, two = np.uint64(len(table) - 1), np.uint64(2)
    for owner in range(len(values)):
        for index in range(max(done, starts[owner]), starts[owner + 1]):
            if index + 16 < len(keys):
                prefetch(table, ((keys[index + 16] >> two) & mask) * np.uint64(table.shape[1]))
            key = keys[index]
            slot = (key >> two) & mask
            while table[slot, 0] != key and table[slot, 0] != 0:
                slot = (slot + np.uint64(1)) & mask
            if table[slot, 0] == 0:
                if 8 * used >= 5 * len(table):
                    return index, used
                used += 1
                table[slot, 0] = key
                for column in range(values.shape[1]):
                    table[slot, 1 + column] = values[owner, column]
            elif not least:
                table[slot, 1] += values[owner, 0]
                table[slot, 2] += values[owner, 1]
                for lane in range(4 * SUMS, value_lanes.shape[1]):
                    table_lanes[slot, 4 + lane] = min(table_lanes[slot, 4 + lane], value_lanes[owner, lane])
            elif (values[owner, 0], values[owner, 1]) < (table[slot, 1], table[slot, 2]):
                table[slot, 1], table[slot, 2] = values[owner, 0], values[owner, 1]
    return len(keys), used
