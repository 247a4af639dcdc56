"""The comparison matrix: for pairs of rows with different decisions, the set of attributes that tell them apart."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from dbmine.rough.bitsets import (
    NONE,
    ONE,
    ZERO,
    drop_supersets,
    elements_of,
    pack_rows,
    simplified,
    sizes_of,
    word_count,
)
from dbmine.rough.pairs import Pairs
from dbmine.rough.table import UNKNOWN, DecisionTable
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.kernel import kernel

MAX_COMPARISONS = 2_000_000

SPLIT_COST = 16
"""Splitting costs about as much for each row as comparing this many pairs."""

_FEW_PAIRS = 1 << 20
_SAMPLE = 512
_TILE = 512
_TRIED_UNSORTED = 3072
_PIECE_WORDS = 1 << 21


class Comparisons:
    """Those found so far. One that holds another says nothing new, and is mostly left out."""

    def __init__(self, table: DecisionTable, work: Work) -> None:
        self._table = table
        self._work = work
        self._sets = np.empty((word_count(table.attribute_count), 0), np.uint64)
        self._waiting: list[Array] = []
        self._waiting_count = 0

    def sets(self) -> Array:
        if self._waiting:
            self._work.need(48 * len(self._sets) * (self._sets.shape[1] + self._waiting_count), "pass fewer attributes")
            self._sets = simplified(np.concatenate([self._sets, *self._waiting], axis=1), self._work.stop)
            self._waiting, self._waiting_count = [], 0
            self._work.check()
        if self._sets.shape[1] > (limit := max(MAX_COMPARISONS, self._work.max_results // 10)):
            raise InputError(
                f"the rows differ in more than {limit:,} ways, too many to list the reducts. "
                "Use kind := 'one' or fewer attributes, or raise max_results"
            )
        return self._sets

    def _add(self, sets: Array) -> None:
        if sets.shape[1]:
            self._waiting.append(sets)
            self._waiting_count += sets.shape[1]
            if self._waiting_count > self._sets.shape[1]:
                self.sets()

    def add_sample(self, pairs: Pairs) -> Array:
        """Compare some of the pairs, and return the comparisons that are not empty."""
        first, second = (self._table.values[:, rows].T for rows in pairs.sample(_SAMPLE))
        sets = pack_rows((first != second) & (first != UNKNOWN) & (second != UNKNOWN))
        sets = sets[sets.any(axis=1)].T.copy()
        self._add(self._unimplied(sets.copy(), sets.shape[1], self._sets))
        return sets

    def add_each(self, pairs: Pairs) -> None:
        """Compare all the pairs, in rounds that grow as the comparisons found make the next ones cheaper."""
        if pairs.count <= 1 << 12:
            return self._add(self.compare(pairs, 0, len(pairs.rows), pairs.count))
        partners = pairs.side_sizes.copy()
        partners[::2], partners[1::2] = partners[1::2], 0
        ends = np.append(0, np.repeat(partners, pairs.side_sizes).cumsum())
        start, size = 0, 1 << 10
        while ends[start] < pairs.count:
            self._work.progress(ends[start], pairs.count, "pairs of rows")
            goals = np.minimum(ends[start] + size * np.arange(1, 9), pairs.count)
            cuts = sorted({start, *np.searchsorted(ends, goals).tolist()})
            pieces = [(low, high, int(ends[high] - ends[low])) for low, high in pairwise(cuts)]
            found = self._work.map(lambda piece: self.compare(pairs, *piece), pieces)
            self._add(np.concatenate(found, axis=1))
            is_saturated = sum(sets.shape[1] for sets in found) > 1 << 18
            start, size = cuts[-1], size if is_saturated else min(4 * size, _PIECE_WORDS // len(self._sets))

    def compare(self, pairs: Pairs, start: int, end: int, count: int) -> Array:
        """What is new in the `count` pairs whose first row lies in `pairs.rows[start:end]`."""
        words = len(self._sets)
        found = np.empty((words, count), np.uint64)
        buffers = np.empty((len(self._planes), words, _TILE), np.uint64), np.empty((words, 4 * _TILE), np.uint64)
        block = (int(pairs.bounds.searchsorted(start, side="right")) - 1) // 2
        count = _compare(
            self._planes,
            pairs.rows,
            pairs.bounds[2 * block :],
            start,
            end,
            self._sets,
            self._work.stop,
            *buffers,
            found,
        )
        return self._unimplied(found, count, self._sets)

    def _unimplied(self, sets: Array, count: int, known: Array) -> Array:
        return sets[
            :, : drop_supersets(sets, count, known, min(known.shape[1], _TRIED_UNSORTED), self._work.stop)
        ].copy()

    @cached_property
    def _planes(self) -> Array:
        """For each row, the attributes that are known, then those whose value has bit 0, bit 1, and so on."""
        depth = 1 + int(self._table.values.max(initial=0)).bit_length()
        self._work.need(8 * depth * len(self._sets) * len(self._table))
        planes = np.zeros((depth, len(self._sets), len(self._table)), np.uint64)
        _slice_bits(self._table.values, planes)
        return planes

    def complete(self, pairs: Pairs) -> Array:
        """Sets with the same covers as the comparisons of all the pairs.

        A pair says something new only if it is alike in an attribute of every known comparison. So the pairs are
        split by each attribute of one, and again by those of another, until few are left. Should that come to cost
        half as much as comparing all the pairs, they are compared after all.
        """
        budget = pairs.count // 2
        nothing = np.zeros((len(self._sets), 1), np.uint64)
        waiting: list[tuple[Pairs, list[int], Array, Array]] = [(pairs, [], nothing, nothing)]
        while waiting and budget >= 0:
            parent, attributes, alike, apart = waiting.pop()
            part = parent.alike_in(attributes, self._work)
            budget -= SPLIT_COST * len(parent.rows) * len(attributes)
            branches = self._branches(part, alike, apart)
            if branches is None:
                self.add_each(part)
                budget -= part.count if attributes else 0
                continue
            for attribute in branches:
                bit = pack_rows(np.arange(self._table.attribute_count) == attribute)[:, None]
                waiting.append((part, [attribute], alike | bit, apart))
                apart = apart | bit  # the pairs that are alike here belong to this branch
        if waiting:
            self.add_each(pairs)
        return self.sets()

    def _branches(self, pairs: Pairs, alike: Array, apart: Array) -> list[int] | None:
        """The attributes to split by, or None where comparing is cheaper."""
        if pairs.count <= max(_FEW_PAIRS, 2 * SPLIT_COST * len(pairs.rows)):
            return None
        sample = self.add_sample(pairs)
        if sample.shape[1] == 0:
            return None
        sets = np.concatenate([self._sets[:, ~(self._sets & alike).any(axis=0)], sample], axis=1) & ~apart
        attributes = elements_of(sets[:, sizes_of(sets).argmin()]).tolist()
        if pairs.count <= 2 * SPLIT_COST * len(pairs.rows) * len(attributes):
            return None
        # An attribute that leaves many pairs goes last, where the most attributes are ruled out.
        return sorted(attributes, key=lambda each: -np.count_nonzero(sample[each // 64] & ONE << np.uint64(each % 64)))


@kernel
def _slice_bits(values: Array, planes: Array) -> None:
    for attribute in range(len(values)):
        word, shift = attribute // 64, np.uint64(attribute % 64)
        for row in range(values.shape[1]):
            planes[0, word, row] |= np.uint64(values[attribute, row] != UNKNOWN) << shift
        for plane in range(1, len(planes)):
            for row in range(values.shape[1]):
                planes[plane, word, row] |= np.uint64(values[attribute, row] >> (plane - 1) & 1) << shift


@kernel
def _compare(
    planes: Array,
    rows: Array,
    bounds: Array,
    start: int,
    end: int,
    known: Array,
    stop: Array,
    tile: Array,
    batch: Array,
    found: Array,
) -> int:
    depth, words, _ = planes.shape
    count, filled = ZERO, NONE
    for block in range(0, len(bounds) - 1, 2):
        if bounds[block] >= end:
            break
        for tile_start in range(bounds[block + 1], bounds[block + 2], _TILE):
            size = np.uint64(min(_TILE, bounds[block + 2] - tile_start))
            for plane in range(depth):
                for word in range(words):
                    for place in range(size):
                        tile[plane, word, place] = planes[plane, word, rows[np.uint64(tile_start) + place]]
            for index in range(max(start, bounds[block]), min(end, bounds[block + 1])):
                for word in range(words):
                    for place in range(size):
                        batch[word, filled + place] = NONE
                    for plane in range(1, depth):
                        own = planes[plane, word, rows[index]]
                        for place in range(size):
                            batch[word, filled + place] |= own ^ tile[plane, word, place]
                    own = planes[0, word, rows[index]]
                    for place in range(size):
                        batch[word, filled + place] &= own & tile[0, word, place]
                filled += size
                if filled > 3 * _TILE:
                    count, filled = _keep_new(batch, filled, known, stop, found, count), NONE
    return _keep_new(batch, filled, known, stop, found, count)


@kernel
def _keep_new(batch: Array, filled: np.uint64, known: Array, stop: Array, found: Array, count: int) -> int:
    """The smallest known comparisons drop most of a batch while it is in the cache."""
    kept = drop_supersets(batch, int(np.int64(filled)), known, min(known.shape[1], 48), stop)
    for word in range(len(batch)):
        for place in range(kept):
            found[word, count + place] = batch[word, place]
    return count + kept
