"""Counting given sets of items in baskets, and adding up their amounts."""

from typing import NamedTuple

import numpy as np

from dbmine.patterns.baskets import Baskets, Index, ranks_of, rarest_first
from dbmine.patterns.lists import gathered, lengths, shares
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.kernel import kernel, popcount, prefetch, trailing_zeros

_WORDS = 32


class _Sets(NamedTuple):
    offsets: Array
    ranks: Array
    root_offsets: Array
    by_root: Array  # the sets whose rarest item each rank is


class _Lines(NamedTuple):
    offsets: Array
    items: Array
    amounts: Array  # empty if no totals are wanted
    ancestor_offsets: Array
    ancestors: Array


def index_for(baskets: Baskets, sets: Lists) -> Index:
    mentioned = np.zeros(baskets.item_count, bool)
    mentioned[sets.values] = True
    return baskets.index(rarest_first(baskets.counts, mentioned))


def count_sets(baskets: Baskets, index: Index, sets: Lists, work: Work, totals: Array | None = None) -> Array:
    """How many baskets hold each set. Adds the amounts of the set's lines in those baskets to `totals`.

    `totals` may be shorter than `sets`, and is then for the first ones.
    """
    sizes, ranks = lengths(sets), ranks_of(index.codes, baskets.item_count)[sets.values]
    counts = np.where(sizes == 0, len(baskets), 0)
    filled = np.flatnonzero(sizes).astype(np.int32)
    roots = np.minimum.reduceat(ranks, sets.offsets[filled])
    sums = np.empty(0) if totals is None else totals
    single = (sizes[filled] == 1) & (filled >= len(sums))
    counts[filled[single]] = baskets.counts[index.codes[roots[single]]]
    filled, roots = filled[~single], roots[~single]
    by_root = gathered(roots, filled, len(index.codes))
    given = _Sets(sets.offsets, ranks, by_root.offsets, by_root.values)
    amounts = np.empty(0) if totals is None or baskets.amounts is None else baskets.amounts
    lines = _Lines(
        baskets.lines.offsets, baskets.lines.values, amounts, baskets.ancestors.offsets, baskets.ancestors.values
    )

    def count(roots: tuple[int, int]) -> None:
        slots, marks = np.zeros(len(index.codes), np.int32), np.zeros(baskets.item_count, bool)
        bits = np.empty((len(index.codes) + 2, _WORDS), np.uint64)
        _count(index, given, lines, *roots, slots, marks, bits, counts, sums, work.stop)

    work.map(count, shares(index.holder_offsets + by_root.offsets, work))
    work.check()
    return counts


@kernel
def _count(
    index: Index,
    sets: _Sets,
    lines: _Lines,
    first: int,
    end: int,
    slots: Array,
    marks: Array,
    bits: Array,
    counts: Array,
    totals: Array,
    stop: Array,
) -> None:
    """A root's baskets become bitsets a block at a time. Row 0 takes the items of no set, and row 1 each answer."""
    offsets, ranks = sets.offsets, sets.ranks
    for root in range(first, end):
        own = sets.by_root[sets.root_offsets[root] : sets.root_offsets[root + 1]]
        if len(own) == 0:
            continue
        used = 2
        for each in own:
            for at in range(offsets[each], offsets[each + 1]):
                if slots[ranks[at]] == 0:
                    slots[ranks[at]] = used
                    used += 1
        for start in range(index.holder_offsets[root], index.holder_offsets[root + 1], 64 * _WORDS):
            block = index.holders[start : min(start + 64 * _WORDS, index.holder_offsets[root + 1])]
            words = (len(block) + 63) >> 6
            for slot in range(used):
                for word in range(words):
                    bits[slot, word] = 0
            _set_bits(index.offsets, index.items, block, slots, bits)
            for each in own:
                if stop[0]:
                    return
                so_far, count = slots[root], 0
                for at in range(offsets[each], offsets[each + 1]):
                    slot = slots[ranks[at]]
                    for word in range(words):
                        bits[1, word] = bits[so_far, word] & bits[slot, word]
                    so_far = 1
                for word in range(words):
                    count += popcount(bits[1, word])
                counts[each] += count
                if count and each < len(totals):
                    members = ranks[offsets[each] : offsets[each + 1]]
                    totals[each] += _total(lines, index.codes, members, block, bits[1, :words], marks)
        for each in own:
            for at in range(offsets[each], offsets[each + 1]):
                slots[ranks[at]] = 0


@kernel
def _set_bits(offsets: Array, items: Array, holders: Array, slots: Array, bits: Array) -> None:
    for row in range(len(holders)):
        if row + 16 < len(holders):
            prefetch(offsets, holders[row + 16])
            prefetch(items, offsets[holders[row + 8]])
            prefetch(items, offsets[holders[row + 8] + 1])
        word, bit = np.uint64(row >> 6), np.uint64(1) << np.uint64(row & 63)
        for at in range(offsets[holders[row]], offsets[holders[row] + 1]):
            bits[np.uint32(slots[np.uint32(items[np.uint64(at)])]), word] |= bit


@kernel
def _total(lines: _Lines, codes: Array, members: Array, block: Array, holding: Array, marks: Array) -> float:
    total = 0.0
    for rank in members:
        marks[codes[rank]] = True
    for word in range(len(holding)):
        rest = holding[word]
        while rest:
            basket = block[64 * word + trailing_zeros(rest)]
            rest &= rest - np.uint64(1)
            for line in range(lines.offsets[basket], lines.offsets[basket + 1]):
                item = lines.items[line]
                belongs = marks[item]
                for at in range(lines.ancestor_offsets[item], lines.ancestor_offsets[item + 1]):
                    belongs |= marks[lines.ancestors[at]]
                total += lines.amounts[line] if belongs else 0.0
    for rank in members:
        marks[codes[rank]] = False
    return total
