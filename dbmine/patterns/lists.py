"""Columns of lists of codes: building, joining and ordering them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel

_LEAST_SHARED_COST = 20_000  # below this, waking another thread costs more than it saves


def lengths(lists: Lists) -> Array:
    return np.subtract(lists.offsets[1:], lists.offsets[:-1])


def owners(lists: Lists) -> Array:
    """The row of each value."""
    return np.arange(len(lists), dtype=np.int32).repeat(lengths(lists))


def empty_lists(count: int) -> Lists:
    return Lists(np.zeros(count + 1, np.int64), np.empty(0, np.int32))


def gathered(keys: Array, values: Array, key_count: int) -> Lists:
    """For each key, its values in the order given."""
    offsets, placed = np.zeros(key_count + 2, np.int64), np.empty(len(values), values.dtype)
    _gather(keys.astype(np.int32, copy=False), values, offsets, placed)
    return Lists(offsets[:-1], placed)


def distinct(numbers: Array) -> Array:
    """Like `np.unique`, which hashes and is several times slower."""
    numbers = np.sort(numbers)
    return np.concatenate([numbers[:1], numbers[1:][numbers[1:] != numbers[:-1]]])


def as_sets(rows: Array, values: Array, row_count: int) -> Lists:
    """For each row, its distinct values in rising order."""
    pairs = distinct(rows.astype(np.int64) << 32 | values)
    return Lists(offsets_of(np.bincount(pairs >> 32, minlength=row_count)), pairs.astype(np.int32))


def filtered(lists: Lists, keep: Array) -> Lists:
    """The same rows, with only the values marked in `keep`."""
    return Lists(offsets_of(keep)[lists.offsets], lists.values[keep])


def stacked(parts: Sequence[Lists]) -> Lists:
    if len(parts) == 1:
        return parts[0]
    sizes = np.concatenate([lengths(part) for part in parts])
    return Lists(offsets_of(sizes), np.concatenate([part.values for part in parts]))


def sort_keys(lists: Lists) -> list[Array]:
    """Columns that order the rows as SQL orders lists, most significant first."""
    padded = np.append(lists.values, -1)
    starts, ends = lists.offsets[:-1], lists.offsets[1:]
    return [padded[np.where(starts + at < ends, starts + at, -1)] for at in range(lengths(lists).max(initial=0))]


def shares(offsets: Array, work: Work) -> list[tuple[int, int]]:
    """Ranges of rows with about equally many values: enough of them to keep all threads busy."""
    count = min(16 * work.threads, int(offsets[-1]) // _LEAST_SHARED_COST)
    if count < 2:
        return [(0, len(offsets) - 1)]
    cuts = np.searchsorted(offsets, np.arange(1, count) * (int(offsets[-1]) // count)).tolist()
    return list(pairwise(sorted({0, *cuts, len(offsets) - 1})))


@kernel
def _gather(keys: Array, values: Array, offsets: Array, placed: Array) -> None:
    for key in keys:
        offsets[key + 2] += 1
    for key in range(2, len(offsets)):
        offsets[key] += offsets[key - 1]
    for row in range(len(keys)):
        cursor = np.uint64(keys[row] + 1)
        placed[np.uint64(offsets[cursor])] = values[row]
        offsets[cursor] += 1
