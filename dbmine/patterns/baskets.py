"""Baskets as sets of items, and the index from an item to the baskets that hold it."""

from typing import NamedTuple

import numpy as np

from dbmine.patterns.lists import filtered, lengths
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel


class Index(NamedTuple):
    """Baskets cut down to some items, which are numbered by rank: the rarest is 0."""

    codes: Array  # the item of each rank
    offsets: Array
    items: Array
    holder_offsets: Array
    holders: Array  # for each rank, the baskets that hold it
    ancestor_offsets: Array
    ancestors: Array


class Baskets:
    """`lines` has each basket's items as they were given; `sets` has each once, and their ancestors too.

    Lines that `are_sets` already get no ancestors added.
    """

    def __init__(
        self, lines: Lists, ancestors: Lists, amounts: Array | None, work: Work, are_sets: bool = False
    ) -> None:
        self.lines, self.ancestors, self.amounts = lines, ancestors, amounts
        self.item_count = len(ancestors)
        if are_sets:
            ancestors = Lists(ancestors.offsets, ancestors.values[:0])
        size = len(lines.values)
        if len(ancestors.values):
            size += int((np.bincount(lines.values, minlength=self.item_count) * lengths(ancestors)).sum())
        work.need(4 * len(lines.values) + 12 * size + 24 * len(lines))  # the index included
        offsets, items = np.zeros(len(lines) + 1, np.int64), np.empty(size, np.int32)
        tallies = np.zeros((self.item_count, 2), np.int32)
        _make_sets(lines.offsets, lines.values, ancestors.offsets, ancestors.values, tallies, offsets, items)
        self.sets = Lists(offsets, items[: offsets[-1]])
        self.counts = tallies[:, 1].astype(np.int64)

    def __len__(self) -> int:
        return len(self.sets)

    def index(self, codes: Array) -> Index:
        """An index of some items, ranked as they are given."""
        ranks = ranks_of(codes, self.item_count)
        cursors = offsets_of(self.counts[codes])
        ancestors = Lists(np.zeros(len(codes) + 1, np.int64), self.ancestors.values)
        if len(ancestors.values):
            ancestors = Lists(self.ancestors.offsets, ranks[self.ancestors.values]).take(codes)
            ancestors = filtered(ancestors, ancestors.values >= 0)
        items, holders = np.empty(cursors[-1] + 1, np.int32), np.empty(cursors[-1], np.int32)
        offsets = np.zeros(len(self) + 1, np.int64)
        index = Index(codes, offsets, items, cursors.copy(), holders, ancestors.offsets, ancestors.values)
        _fill_index(self.sets.offsets, self.sets.values, ranks, cursors, offsets, items, holders)
        return index


def rarest_first(counts: Array, chosen: Array) -> Array:
    """The items that are marked in `chosen`."""
    codes = chosen.nonzero()[0].astype(np.int32)
    return codes.take(counts[codes].argsort(kind="stable"))


def ranks_of(codes: Array, item_count: int) -> Array:
    """Each item's place in `codes`, or -1."""
    ranks = np.full(item_count, -1, np.int32)
    ranks[codes] = np.arange(len(codes))
    return ranks


@kernel
def _make_sets(
    line_offsets: Array,
    lines: Array,
    ancestor_offsets: Array,
    ancestors: Array,
    tallies: Array,
    offsets: Array,
    items: Array,
) -> None:
    """An item's tally is the last basket that held it, counting from 1, and how many did."""
    size = 0
    for basket in range(1, len(offsets)):
        for line in range(line_offsets[basket - 1], line_offsets[basket]):
            item = np.uint32(lines[line])
            first, end = (ancestor_offsets[item], ancestor_offsets[item + 1]) if len(ancestors) else (0, 0)
            for at in range(first, end + 1):
                held = np.uint32(ancestors[at]) if at < end else item
                if tallies[held, 0] != basket:
                    tallies[held, 0] = basket
                    tallies[held, 1] += 1
                    items[size] = held
                    size += 1
        offsets[basket] = size


@kernel
def _fill_index(
    set_offsets: Array, sets: Array, ranks: Array, cursors: Array, offsets: Array, items: Array, holders: Array
) -> None:
    size = 0
    for basket in range(len(offsets) - 1):
        for at in range(set_offsets[basket], set_offsets[basket + 1]):
            items[size] = rank = ranks[np.uint32(sets[at])]
            size += rank >= 0
        offsets[basket + 1] = size
        for at in range(offsets[basket], size):
            item = np.uint32(items[at])
            holders[cursors[item]] = basket
            cursors[item] += 1
