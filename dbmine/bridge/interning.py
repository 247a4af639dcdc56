"""Hash tables that number millions of keys as they stream past.

A slot is 0 when free. Otherwise its high half is the key's hash and its low half the key's code plus one, so a table
grows without hashing again, and a probe rarely has to look at a key that does not match.
"""

import threading
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.bridge.growing import with_room
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.kernel import folded_product, kernel, load_word, prefetch, same_bytes
from dbmine.runtime.texts import buffers_of

MAX_KEYS = 2**31 - 2
_WINDOW = 1 << 24
_LOOK_AHEAD = 32
_LOW_HALF = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SALT = np.uint64(0xD6E8FEB86659FD93)
_AS_BEFORE = np.uint64(1 << 32)  # in place of a hash: the row repeats the one before, as in a sorted column


class _Interner:
    def __init__(self, kind: Any, work: Work) -> None:
        self._kind = kind
        self._work = work
        self._lock = threading.Lock()
        self._count = 0
        self._slots = np.zeros(0, np.uint64)
        self.held_bytes = 0

    def _hold(self, size: int) -> None:
        self._work.hold(size)
        self.held_bytes += size

    def close(self) -> int:
        """For an interner that is about to be dropped with its keys. Returns their number."""
        self._work.release(self.held_bytes)
        return self._count

    def _make_room(self, held: int, incoming: int) -> None:
        """Keep the table at most half full, and never full even if every incoming key is new."""
        if self._count + incoming > MAX_KEYS:
            raise InputError(f"a key column has more than {MAX_KEYS:,} distinct values")
        size = 1 << max(2 * held, (held + incoming) * 5 // 4).bit_length()
        if size > len(self._slots):
            self._hold(8 * (size - len(self._slots)))
            grown = np.zeros(size, np.uint64)
            _move_slots(self._slots, grown)
            self._slots = grown


class IntegerInterner(_Interner):
    """Ids mostly lie close together. If the first ones do, keys near them index a window and need no hashing."""

    def __init__(self, kind: Any, work: Work) -> None:
        super().__init__(kind, work)
        self._keys = np.empty(0, np.int64)
        self._window = np.zeros(0, np.int32)  # codes plus one; only the pages that are written take memory
        self._window_start = 0
        self._hashed_count = 0

    def intern(self, values: Any) -> Array:
        numbers, codes = values.to_numpy(), np.empty(len(values), np.int32)
        with self._lock:
            if self._count == 0 and len(numbers) and int(numbers.max()) - int(numbers.min()) < _WINDOW // 2:
                self._window = np.zeros(_WINDOW, np.int32)
                self._window_start = max(int(numbers.min()) - _WINDOW // 4, min(int(numbers.min()), 0))
            self._make_room(self._hashed_count, len(values))
            self._keys = with_room(self._keys, self._count, self._count + len(values), self._work)
            tables = self._window, self._window_start, self._slots, self._keys
            count, hashed = _intern_integers(numbers, *tables, self._count, codes)
            self._hold(12 * (count - self._count))
            self._count = count
            self._hashed_count += hashed
        return codes

    def values(self) -> Any:
        return pa.array(self._keys[: self._count])


class BytesInterner(_Interner):
    def __init__(self, kind: Any, work: Work) -> None:
        super().__init__(kind, work)
        self._ends = np.zeros(1, np.int64)
        self._bytes = np.empty(0, np.uint8)

    def intern(self, values: Any) -> Array:
        offsets, data = buffers_of(values)
        hashes, codes = np.empty(len(values), np.uint64), np.empty(len(values), np.int32)
        _hash_bytes(offsets, data, hashes)
        with self._lock:
            self._make_room(self._count, len(values))
            used = int(self._ends[self._count])
            self._bytes = with_room(self._bytes, used, used + len(data), self._work)
            self._ends = with_room(self._ends, self._count + 1, self._count + 1 + len(values), self._work)
            count = _intern_bytes(offsets, data, hashes, self._slots, self._ends, self._bytes, self._count, codes)
            self._hold(int(self._ends[count]) - used + 8 * (count - self._count))
            self._count = count
        return codes

    def values(self) -> Any:
        return pa.Array.from_buffers(
            self._kind, self._count, [None, pa.py_buffer(self._ends), pa.py_buffer(self._bytes)]
        )


def interner_for(kind: Any, work: Work) -> IntegerInterner | BytesInterner:
    return IntegerInterner(kind, work) if pa.types.is_integer(kind) else BytesInterner(kind, work)


def scrambled(values: Any) -> Array:
    """A uint64 for each key, well mixed in its high bits. Integers stay distinct. No text may repeat the one before."""
    if pa.types.is_integer(values.type):
        hashes = values.to_numpy().view(np.uint64) * _MULTIPLIER
    else:
        _hash_bytes(*buffers_of(values), hashes := np.empty(len(values), np.uint64))
    return np.asarray((hashes ^ hashes >> _HALF) * _SALT)


@kernel
def _hash_integer(value: Any) -> Any:
    return (folded_product(np.uint64(value), _MULTIPLIER) * _MULTIPLIER) >> _HALF


@kernel
def _move_slots(old: Array, new: Array) -> None:
    mask = np.uint64(len(new) - 1)
    for slot in old:
        if slot:
            place = (slot >> _HALF) & mask
            while new[place]:
                place = (place + np.uint64(1)) & mask
            new[place] = slot


@kernel
def _intern_integers(
    values: Array, window: Array, window_start: int, slots: Array, keys: Array, count: int, codes: Array
) -> tuple[int, int]:
    """Returns the new number of keys, and how many went into `slots`."""
    mask, hashed_count = np.uint64(len(slots) - 1), 0
    for row in range(len(values)):
        value = values[row]
        near = np.uint64(value) - np.uint64(window_start)
        if near < np.uint64(len(window)):
            if window[near] == 0:
                keys[count] = value
                count += 1
                window[near] = count
            codes[row] = window[near] - 1
            continue
        if row + _LOOK_AHEAD < len(values):
            prefetch(slots, _hash_integer(values[row + _LOOK_AHEAD]) & mask)
            prefetch(keys, (slots[_hash_integer(values[row + _LOOK_AHEAD // 2]) & mask] & _LOW_HALF) - np.uint64(1))
        hashed = _hash_integer(value)
        place = hashed & mask
        while True:
            slot = slots[place]
            if slot == 0:
                keys[count] = value
                count += 1
                hashed_count += 1
                slot = slots[place] = (hashed << _HALF) | np.uint64(count)
                break
            if slot >> _HALF == hashed and keys[(slot & _LOW_HALF) - np.uint64(1)] == value:
                break
            place = (place + np.uint64(1)) & mask
        codes[row] = (slot & _LOW_HALF) - np.uint64(1)
    return count, hashed_count


@kernel
def _hash_bytes(offsets: Array, data: Array, hashes: Array) -> None:
    previous_length = -1
    for row in range(len(hashes)):
        start, end = offsets[row], offsets[row + 1]
        length = end - start
        state = np.uint64(length) * _MULTIPLIER
        if length >= 16:
            last = load_word(data, end - 8)
            may_repeat = length == previous_length and last == load_word(data, start - 8)
            if may_repeat and same_bytes(data, start, data, start - length, length):
                hashes[row] = _AS_BEFORE
                continue
            for position in range(start, end - 16, 16):
                state = folded_product(load_word(data, position) ^ _SALT, load_word(data, position + 8) ^ state)
            state = folded_product(load_word(data, end - 16) ^ _SALT, last ^ state)
        elif length >= 8:
            state = folded_product(load_word(data, start) ^ _SALT, load_word(data, end - 8) ^ state)
        else:
            for position in range(length):
                state ^= np.uint64(data[np.uint64(start + position)]) << np.uint64(8 * position)
        hashes[row] = _hash_integer(state)
        previous_length = length


@kernel
def _intern_bytes(
    offsets: Array, data: Array, hashes: Array, slots: Array, ends: Array, kept: Array, count: int, codes: Array
) -> int:
    mask, code = np.uint64(len(slots) - 1), np.uint64(0)
    for row in range(len(codes)):
        if row + _LOOK_AHEAD < len(codes):
            prefetch(slots, hashes[row + _LOOK_AHEAD] & mask)
            prefetch(ends, slots[hashes[row + _LOOK_AHEAD // 2] & mask] & _LOW_HALF)
            prefetch(kept, ends[slots[hashes[row + _LOOK_AHEAD // 4] & mask] & _LOW_HALF] - 16)
        start, hashed = offsets[row], hashes[row]
        length = offsets[row + 1] - start
        place = hashed & mask
        while hashed != _AS_BEFORE:
            slot = slots[place]
            if slot == 0:
                code, kept_start = np.uint64(count), ends[count]
                for index in range(length):
                    kept[np.uint64(kept_start + index)] = data[np.uint64(start + index)]
                count += 1
                ends[count] = kept_start + length
                slots[place] = (hashed << _HALF) | np.uint64(count)
                break
            if slot >> _HALF == hashed:
                code = (slot & _LOW_HALF) - np.uint64(1)
                if ends[slot & _LOW_HALF] - ends[code] == length and same_bytes(data, start, kept, ends[code], length):
                    break
            place = (place + np.uint64(1)) & mask
        codes[row] = code
    return count
