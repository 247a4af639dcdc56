"""Random draws that depend on what rows hold, not on the order in which they arrived."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import folded_product, kernel, prefetch

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SALT = np.uint64(0xD6E8FEB86659FD93)
_PIECE_ROWS = 1 << 15


def row_keys(count: int, columns: Sequence[Array], seed: int, work: Work) -> Array:
    """A random uint64 for each row. Sorting by it shuffles the rows the same way whatever order they had.

    Identical rows get different keys, which go to them in their order.
    """
    keys = np.full(count, (seed * int(_MULTIPLIER) + 1) % 2**64, np.uint64)

    def hash_piece(start: int) -> None:
        piece = slice(start, start + _PIECE_ROWS)
        for column in columns:
            _mix_in(keys[piece], np.ascontiguousarray(column[piece], np.float64))

    work.map(hash_piece, range(0, count, _PIECE_ROWS))
    _separate(keys, np.zeros(1 << (3 * count // 2).bit_length(), np.uint32))
    return keys


def rows_with_least(keys: Array, size: int) -> Array:
    """A sample of `size` rows, or all of them, in the order of their keys."""
    likely = np.flatnonzero(keys < np.uint64(min(int(2**64 * (2 * size + 64) / max(len(keys), 1)), 2**64 - 1)))
    return likely[np.argsort(keys[likely])[:size]]


def generator(seed: int, *path: int) -> np.random.Generator:
    """Random numbers for any whole `seed`, negative ones too. Each `path` gives a stream of its own."""
    return np.random.default_rng([seed % 2**64, *path])


@kernel
def _mixed(state: Any, word: Any) -> Any:
    return folded_product(state ^ word ^ _SALT, _MULTIPLIER) * _SALT + word


@kernel
def _mix_in(keys: Array, values: Array) -> None:
    for row in range(len(keys)):
        value = values[row] + 0.0  # -0.0 is 0.0
        keys[row] = _mixed(keys[row], np.float64(value).view(np.uint64) if value == value else _MULTIPLIER)


@kernel
def _separate(keys: Array, slots: Array) -> None:
    """Mix into each key how many rows before it had the same one."""
    mask, copies = np.uint64(len(slots) - 1), np.zeros(len(keys), np.uint32)
    hashes = keys.copy()
    for row in range(len(keys)):
        if row + 16 < len(keys):
            prefetch(slots, (hashes[row + 16] >> np.uint64(24)) & mask)
        place = (hashes[row] >> np.uint64(24)) & mask
        while slots[place] and hashes[slots[place] - 1] != hashes[row]:
            place = (place + np.uint64(1)) & mask
        if not slots[place]:
            slots[place] = row + 1
        first = slots[place] - 1
        keys[row] = _mixed(_mixed(hashes[row], np.uint64(copies[first])), _SALT)
        copies[first] += 1
