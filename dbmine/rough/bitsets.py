"""Families of sets, as uint64 matrices with a column for each set: element e is bit e % 64 of row e // 64."""

from typing import cast

import numpy as np

from dbmine.runtime import Array, Lists
from dbmine.runtime.kernel import kernel, popcount, trailing_zeros

ONE = np.uint64(1)
NONE = np.uint64(0)
ALL = ~NONE

ZERO = cast(int, np.int64(0))
"""Start a count that is passed to another kernel from this: for a plain 0, Numba compiles that kernel twice."""

_TILE = 128
_ALWAYS_TRIED = 1024


def word_count(elements: int) -> int:
    return max(1, -(-elements // 64))


def pack_rows(flags: Array) -> Array:
    """The last axis of a boolean array as bits."""
    packed = np.zeros((*flags.shape[:-1], 8 * word_count(flags.shape[-1])), np.uint8)
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def elements_of(words: Array) -> Array:
    """The elements of one set."""
    return np.flatnonzero(np.unpackbits(np.ascontiguousarray(words).view(np.uint8), bitorder="little"))


def sizes_of(sets: Array) -> Array:
    return np.asarray(np.bitwise_count(sets).sum(axis=0, dtype=np.int32))


def as_lists(sets: Array) -> Lists:
    """Each set's elements, ascending."""
    total = int(np.bitwise_count(sets).sum())
    lists = Lists(np.zeros(sets.shape[1] + 1, np.int64), np.empty(total, np.uint8 if len(sets) <= 4 else np.int32))
    _list_elements(sets, lists.offsets, lists.values)
    return lists


@kernel
def _list_elements(sets: Array, offsets: Array, elements: Array) -> None:
    end = NONE
    for index in range(sets.shape[1]):
        for word in range(len(sets)):
            bits = sets[word, index]
            for _ in range(popcount(bits)):
                elements[end] = 64 * word + trailing_zeros(bits)
                end += ONE
                bits &= bits - ONE
        offsets[index + 1] = end


def simplified(sets: Array, stop: Array) -> Array:
    """A family with the same covers, smallest sets first: without repeats, and without most sets that hold another."""
    sets = np.sort(sets) if len(sets) == 1 else sets.take(np.lexsort(sets[::-1]), 1)
    sizes = sizes_of(sets)
    order = sizes.astype(np.min_scalar_type(64 * len(sets))).argsort(kind="stable")
    kept = np.empty(sets.shape, np.uint64)
    return kept[:, : _keep_minimal(sets.take(order, 1), sizes[order], kept, np.empty_like(kept), stop)].copy()


@kernel
def _keep_minimal(sets: Array, sizes: Array, kept: Array, alike: Array, stop: Array) -> int:
    kept_count, count = ZERO, ZERO
    for index in range(len(sizes)):
        is_new = count == 0
        for word in range(len(sets)):
            alike[word, count] = sets[word, index]
            is_new |= sets[word, index] != sets[word, index - 1]
        count += is_new
        if index + 1 == len(sizes) or sizes[index + 1] > sizes[index]:
            count = drop_supersets(alike, count, kept, kept_count, stop)
            for word in range(len(sets)):
                for place in range(count):
                    kept[word, kept_count + place] = alike[word, place]
            kept_count += count
            count = 0
    return kept_count


@kernel
def drop_supersets(sets: Array, count: int, subsets: Array, subset_count: int, stop: Array) -> int:
    """Of the first `count` sets, move those to the front that are not empty and hold no subset. Returns how many.

    Subsets are tried in stages that double, and no longer once a stage drops next to nothing: a superset that stays
    costs time later, but changes no cover.
    """
    words = len(sets)
    least, lacking = np.empty(_TILE, np.uint64), np.empty(_TILE, np.uint64)
    first, last = 0, min(12, subset_count)
    while True:
        kept = NONE
        for start in range(0, count, _TILE):
            if stop[0]:
                return 0
            size, offset = np.uint64(min(_TILE, count - start)), np.uint64(start)
            for place in range(size):
                least[place] = sets[0, offset + place]
            for word in range(1, words):
                for place in range(size):
                    least[place] |= sets[word, offset + place]
            absent = ALL  # from every set of the tile; sorted sets have their high elements in common
            for place in range(size):
                absent &= ~sets[0, offset + place]
            for subset in range(first, last):
                bits = subsets[0, subset]
                if bits & absent:
                    continue
                if words == 1:
                    for place in range(size):
                        least[place] = min(least[place], bits & ~sets[0, offset + place])
                    continue
                for place in range(size):
                    lacking[place] = bits & ~sets[0, offset + place]
                for word in range(1, words):
                    bits = subsets[word, subset]
                    for place in range(size):
                        lacking[place] |= bits & ~sets[word, offset + place]
                for place in range(size):
                    least[place] = min(least[place], lacking[place])
            survivors = NONE
            for place in range(size):
                survivors += np.uint64(least[place] != 0)
            for word in range(words if survivors else 0):
                end = kept
                for place in range(size):
                    sets[word, end] = sets[word, offset + place]
                    end += np.uint64(least[place] != 0)
            kept += survivors
        before, count = count, int(np.int64(kept))
        if count == 0 or last == subset_count or (last >= _ALWAYS_TRIED and 32 * (before - count) < before):
            return count
        first, last = last, min(2 * last, subset_count)
