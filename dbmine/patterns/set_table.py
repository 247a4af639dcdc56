"""A hash table that finds an itemset by its items. Subsets are bit masks, so a set has at most 62 items."""

import numpy as np

from dbmine.runtime import Array, Lists
from dbmine.runtime.kernel import kernel, popcount, trailing_zeros


def slots_for(sets: Lists) -> Array:
    slots = np.zeros(2 << len(sets).bit_length(), np.int64)
    _fill_slots(sets.offsets, sets.values, slots)
    return slots


def greatest_superset_counts(sets: Lists, counts: Array) -> Array:
    """For each set, the highest count of a set with one more item, or 0. All subsets of a set must be there."""
    greatest = np.zeros_like(counts)
    _pass_down(sets.offsets, sets.values, slots_for(sets), counts, greatest)
    return greatest


@kernel
def _hash(items: Array, start: int, members: int) -> int:
    """Of the items from `start` on whose bits are set in `members`. It has 31 bits."""
    state = np.uint64(0)
    while members:
        state = (state + np.uint64(items[start + trailing_zeros(members)] + 1)) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(32)
        members &= members - 1
    return int(np.int64(state >> np.uint64(33)))


@kernel
def _fill_slots(offsets: Array, items: Array, slots: Array) -> None:
    for each in range(len(offsets) - 1):
        hashed = _hash(items, offsets[each], (1 << (offsets[each + 1] - offsets[each])) - 1)
        place = hashed & (len(slots) - 1)
        while slots[place]:
            place = (place + 1) & (len(slots) - 1)
        slots[place] = hashed << 32 | (each + 1)


@kernel
def find(offsets: Array, items: Array, slots: Array, start: int, members: int) -> int:
    """The itemset that is this subset of another, or -1."""
    hashed = _hash(items, start, members)
    place = hashed & (len(slots) - 1)
    while slots[place]:
        each = (slots[place] & 0xFFFFFFFF) - 1
        if slots[place] >> 32 == hashed and offsets[each + 1] - offsets[each] == popcount(members):
            rest, at = members, offsets[each]
            while rest and items[at] == items[start + trailing_zeros(rest)]:
                rest, at = rest & (rest - 1), at + 1
            if rest == 0:
                return int(each)
        place = (place + 1) & (len(slots) - 1)
    return -1


@kernel
def _pass_down(offsets: Array, items: Array, slots: Array, counts: Array, greatest: Array) -> None:
    for each in range(len(counts)):
        size = offsets[each + 1] - offsets[each]
        for place in range(size if size > 1 else 0):
            subset = find(offsets, items, slots, offsets[each], ((1 << size) - 1) ^ (1 << place))
            greatest[subset] = max(greatest[subset], counts[each])
