"""Numbering more distinct keys than memory holds.

Keys go to disk in blocks, each sorted by a hash. Equal keys then lie in one range of hashes, and each range gets a
dictionary of its own. The hash only shares out the work: keys are compared whole.
"""

import threading
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.bridge.interning import MAX_KEYS, interner_for, scrambled
from dbmine.bridge.wire import SEPARATOR
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.disk import DiskArray, blocks
from dbmine.runtime.texts import Piece, Spool

_HASH_BITS = 12
_TABLE_BYTES_A_KEY = 32
_MOST_BLOCK_BYTES = 16 << 20
_MOST_LANES = 4


class KeyLog:
    """A key's place in the log stands for it, as the code `-2 - place`, until `settle` has found which are equal."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._spool = Spool(work)
        self._block_bytes = min(work.spill_bytes / 16, _MOST_BLOCK_BYTES)
        self._waiting: list[tuple[Any, Array]] = []
        self._waiting_bytes = self._written = self._count = 0
        self._blocks: list[tuple[Piece, Array]] = []  # each with the place where each hash starts
        self._orders, self._codes = DiskArray(np.int32, work), DiskArray(np.int32, work)
        self._earlier = np.empty(0, np.int32)

    def encode(self, values: Any) -> Array:
        if pa.types.is_large_binary(values.type):
            values = pc.list_element(pc.split_pattern(values, SEPARATOR, max_splits=1), 1)
        is_new = np.ones(len(values), bool)
        is_new[1:] = np.asarray(pc.not_equal(values[1:], values[:-1]))
        values = values.filter(is_new)
        hashes = scrambled(values)
        if pa.types.is_integer(values.type):  # the keys of a range are scattered, and must not look dense
            values = pa.array(hashes.view(np.int64))
        with self._lock:
            first, self._count = self._count, self._count + len(values)
            if self._count > MAX_KEYS:
                raise InputError(f"more than {MAX_KEYS:,} rows have keys that outgrow memory_limit. Sort by the key")
            self._waiting.append((values, (hashes >> 64 - _HASH_BITS).astype(np.uint16)))
            self._waiting_bytes += values.nbytes
            is_full = self._waiting_bytes > self._block_bytes
        if is_full:
            self._write_block()
        return np.asarray(-1 - first - is_new.cumsum(dtype=np.int32))

    def _write_block(self) -> None:
        with self._lock:
            waiting, start = self._waiting, self._written
            self._waiting, self._waiting_bytes, self._written = [], 0, self._count
        if waiting:
            hashes = np.concatenate([own for _, own in waiting])
            self._orders[start:] = order = hashes.argsort(kind="stable").astype(np.int32)
            piece = self._spool.store(pa.concat_arrays([keys for keys, _ in waiting]).take(order))
            self._blocks.append((piece, start + offsets_of(np.bincount(hashes, minlength=1 << _HASH_BITS))))

    def settle(self, earlier: Any) -> int:
        """The number of distinct keys. `earlier` has those that got codes from 0 up before the log began."""
        places = [self.encode(earlier[block]) for block in blocks(len(earlier), 1 << 16)]
        self._write_block()
        pa.default_memory_pool().release_unused()
        work, lanes = self._work, min(self._work.threads, _MOST_LANES)
        size = self._spool.bytes_seen + _TABLE_BYTES_A_KEY * self._count
        range_count = min(int(size * lanes / work.spill_bytes) + 1, 1 << _HASH_BITS)
        cuts = np.linspace(0, 1 << _HASH_BITS, range_count + 1).astype(int)
        counts: list[int] = []
        for batch in blocks(range_count, lanes):
            work.progress(batch.start, range_count, "ranges of keys")
            counts += work.map(self._number, list(pairwise(cuts))[batch])
        firsts = offsets_of(np.array(counts)).astype(np.int32)

        def restore_order(starts: Array) -> None:
            block = slice(starts[0], starts[-1])
            codes = np.empty(block.stop - block.start, np.int32)
            codes[self._orders[block]] = self._codes[block] + firsts[:-1].repeat(np.diff(starts[cuts]))
            self._codes[block] = codes

        work.map(restore_order, [starts for _, starts in self._blocks])
        self._orders.truncate(0)
        self._blocks, self._spool = [], Spool(work)
        self._earlier = np.concatenate([self._earlier, *map(self.final_codes, places)])
        pa.system_memory_pool().release_unused()  # what the C library keeps of the dictionaries
        return int(firsts[-1])

    def _number(self, hashes: tuple[int, int]) -> int:
        interner = None
        for piece, starts in self._blocks:
            self._work.check()
            start, end = starts[hashes[0]], starts[hashes[1]]
            keys = piece()[start - starts[0] : end - starts[0]]
            if interner is None:
                interner = interner_for(keys.type, self._work)
            self._codes[start:] = interner.intern(keys)
        return 0 if interner is None else interner.close()

    def final_codes(self, codes: Array) -> Array:
        """For neighbouring rows, whose places in the log are close together."""
        is_logged = codes < 0
        if is_logged.all():
            places = -2 - codes
            first = int(places.min())
            return np.asarray(self._codes[first : int(places.max()) + 1].take(places - first))
        final: Array = self._earlier.take(codes, mode="clip")
        if is_logged.any():
            final[is_logged] = self.final_codes(codes[is_logged])
        return final
