"""Giving each distinct key of a domain a code, as chunks of rows arrive."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.bridge.wire import SEPARATOR
from dbmine.runtime import Array, Work

# Up to here Arrow's hashing is quick enough, and spares a small call the loading of Numba.
COMPILE_AFTER_VALUES = 30_000
SORTED_KEYS_A_THREAD = 20_000

Recoding = Array | Callable[[Array], Array] | None
"""The final code for each code so far: a table, a function of a block of rows, or None if they stay."""


class Dictionary:
    """Holds one copy of each key. Codes follow arrival until `settle` gives the final ones.

    Once `anonymous` keys are large for `memory_limit`, further ones go to a log on disk, and only their number is kept.
    """

    def __init__(self, work: Work, anonymous: bool = False) -> None:
        self._work = work
        self._most_bytes = work.spill_bytes / 4 if anonymous else math.inf
        self._log: Any = None
        self._lock = threading.Lock()
        self._values_seen = 0
        self._few_values: Any = None
        self._interner: Any = None

    def encode(self, values: Any) -> Array:
        """Codes for an Arrow array of int64, large_string or large_binary; -1 for NULL."""
        if values.null_count:
            codes = np.full(len(values), -1, np.int32)
            codes[values.is_valid().to_numpy(zero_copy_only=False)] = self.encode(values.drop_null())
            return codes
        with self._lock:
            self._values_seen += len(values)
            if self._values_seen <= COMPILE_AFTER_VALUES:
                return self._encode_few(values)
            if self._interner is None:
                from dbmine.bridge.interning import interner_for

                self._interner = interner_for(values.type, self._work)
                if self._few_values is not None:
                    self._interner.intern(self._few_values)
            if self._log is None and self._interner.held_bytes > self._most_bytes:
                from dbmine.bridge.key_log import KeyLog

                self._log = KeyLog(self._work)
        return np.asarray(self._log.encode(values) if self._log else self._interner.intern(values))

    def _encode_few(self, values: Any) -> Array:
        known = values[:0] if self._few_values is None else self._few_values
        encoded = pa.concat_arrays([known, values]).dictionary_encode()
        self._few_values = encoded.dictionary
        return np.array(encoded.indices[len(known) :])

    def settle(self, ordered: bool) -> tuple[Any, Recoding]:
        """The keys by final code, all NULL if they went to disk, and how to get those codes."""
        values = self._interner.values() if self._interner else self._few_values
        if self._log:
            self._interner.close()
        log, self._log, self._interner, self._few_values = self._log, None, None, None
        if log:
            return pa.nulls(log.settle(values)), log.final_codes
        if values is None:
            return pa.array([], pa.int64()), None
        if pa.types.is_large_binary(values.type):
            return _merge_equal(values)
        if not ordered:
            return values, None
        order = np.argsort(values.to_numpy()) if pa.types.is_integer(values.type) else self._text_order(values)
        return values.take(order), _recoding(order, np.arange(len(order)))

    def _text_order(self, texts: Any) -> Array:
        """Sort a range of the alphabet on each thread. A sample says where the ranges meet."""
        import pyarrow.compute as pc

        parts = min(self._work.threads, len(texts) // SORTED_KEYS_A_THREAD)
        if parts <= 1:
            return np.asarray(pc.sort_indices(texts))
        sample = texts.take(np.arange(0, len(texts), len(texts) // 1024)).sort()
        pivots = [sample[len(sample) * part // parts] for part in range(1, parts)]
        part_of = sum(self._work.map(lambda pivot: np.asarray(pc.greater_equal(texts, pivot), np.int16), pivots))

        def sort_part(part: int) -> Array:
            members = np.flatnonzero(part_of == part)
            return np.take(members, np.asarray(pc.sort_indices(texts.take(members))))

        return np.concatenate(self._work.map(sort_part, range(parts)))


def _recoding(order: Array, codes_in_order: Array) -> Array:
    recoding = np.full(len(order) + 1, -1, np.int32)  # the spare last entry keeps -1 as it is
    recoding[order] = codes_in_order
    return recoding


def _merge_equal(blobs: Any) -> tuple[Any, Array]:
    """Spellings with one sort key, such as 0.0 and -0.0, are one key, shown in the spelling that sorts first."""
    import pyarrow.compute as pc

    parts = pc.split_pattern(blobs, SEPARATOR, max_splits=1)
    keys = pa.table({"sort_key": pc.list_element(parts, 1), "text": pc.list_element(parts, 0)})
    order = np.asarray(pc.sort_indices(keys, [("sort_key", "ascending"), ("text", "ascending")]))
    sort_keys = keys["sort_key"].take(order)
    is_first = np.ones(len(order), bool)
    is_first[1:] = np.asarray(pc.not_equal(sort_keys[1:], sort_keys[:-1]))
    texts = keys["text"].take(order[is_first]).combine_chunks().cast(pa.large_string())
    return texts, _recoding(order, np.cumsum(is_first) - 1)
