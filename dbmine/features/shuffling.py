"""Random draws that depend on what rows hold, not on the order in which they arrived."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.disk import DiskArray, blocks, is_on_disk, joined, pieces_of
from dbmine.runtime.kernel import folded_product, kernel, prefetch

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SALT = np.uint64(0xD6E8FEB86659FD93)
_PIECE_ROWS = 1 << 15
_BYTES_A_KEY = 28


def row_keys(count: int, columns: Sequence[Any], seed: int, work: Work) -> Any:
    """A random uint64 for each row. Sorting by it shuffles the rows the same way whatever order they had.

    Identical rows get different keys, which go to them in their order. The keys wait on disk if the columns do.
    """
    on_disk = any(map(is_on_disk, columns))
    hashes: Any = DiskArray(np.uint64, work) if on_disk else np.empty(count, np.uint64)

    def hash_piece(piece: slice) -> None:
        own = np.full(piece.stop - piece.start, (seed * int(_MULTIPLIER) + 1) % 2**64, np.uint64)
        for column in columns:
            _mix_in(own, np.ascontiguousarray(column[piece], np.float64))
        hashes[piece] = own

    work.map(hash_piece, list(blocks(count, _PIECE_ROWS)))
    return _separated_on_disk(hashes, work) if on_disk else _separated(hashes, work)


def rows_with_least(keys: Any, size: int) -> Array:
    """A sample of `size` rows, or all of them, in the order of their keys."""
    bound = np.uint64(min(int(2**64 * (2 * size + 64) / max(len(keys), 1)), 2**64 - 1))
    found = [block.start + np.flatnonzero(keys[block] < bound) for block in blocks(len(keys))]
    likely = np.concatenate([np.empty(0, np.int64), *found])
    return likely[np.argsort(keys[likely])[:size]]


def _separated(hashes: Array, work: Work) -> Array:
    work.need(_BYTES_A_KEY * len(hashes))
    _separate(hashes, np.zeros(1 << (3 * len(hashes) // 2).bit_length(), np.uint32))
    return hashes


def _separated_on_disk(hashes: DiskArray, work: Work) -> DiskArray:
    """A share of the hashes at a time, so that equal ones meet."""
    keys: DiskArray = joined(pieces_of(hashes), hashes[:0], work, on_disk=True)
    shares = 1 << int(_BYTES_A_KEY * len(hashes) // work.spill_bytes).bit_length()
    for share in range(shares):
        work.progress(share, shares, "passes for random keys")
        own = _separated(np.concatenate([piece[piece & (shares - 1) == share] for piece in pieces_of(hashes)]), work)
        for block in blocks(len(hashes)):
            places, piece = np.flatnonzero(hashes[block] & (shares - 1) == share), keys[block]
            piece[places], own = own[: len(places)], own[len(places) :]
            keys[block] = piece
    return keys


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
