"""Frequent itemsets of baskets in parts, after Savasere, Omiecinski and Navathe (SON).

A frequent set is frequent in some part, at that part's share of the threshold. One pass mines each part for such
candidates, and a second counts them everywhere.

A low share would make nearly everything a candidate. The sets are then found for a range of roots, their rarest items,
at a time. Only the baskets that hold those roots count, and they make fewer parts, with higher shares.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbmine.bridge.interning import BytesInterner
from dbmine.patterns.baskets import ranks_of, rarest_first
from dbmine.patterns.itemsets import Miner
from dbmine.patterns.lists import lengths, owners, stacked
from dbmine.patterns.mining import ADVICE, Itemsets, Mining
from dbmine.patterns.order_lines import cost
from dbmine.patterns.parts import SHARE_OF_LIMIT, Part, Parts, shares_on_cluster, whole_bytes
from dbmine.patterns.quota import Quota, TooMany, working_limit
from dbmine.patterns.set_table import greatest_superset_counts
from dbmine.runtime import Array, InputError, Lists, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kept import Kept
from dbmine.runtime.texts import buffers_of

LEAST_SHARE = 8  # of min_count, for a part
BYTES_A_CANDIDATE = 400  # with its copies in each pass


class _Search(NamedTuple):
    ancestors: Lists
    ranking: Array
    root_count: int
    limit: int
    max_size: int | None
    wanted: Array | None


class _Crowded(TooMany):
    """The candidates are too many, though the frequent sets may be few."""


class PartedMiner(Mining):
    baskets: Parts

    def __init__(self, baskets: Parts, min_count: int, work: Work) -> None:
        self.baskets, self.work = baskets, work
        self.min_count = min(min_count, len(baskets) + 1)
        self.frequent = rarest_first(baskets.counts, baskets.counts >= self.min_count)
        self._ranks = ranks_of(self.frequent, baskets.item_count)
        self._entries = offsets_of(baskets.counts[self.frequent])
        self._room = work.memory_limit // BYTES_A_CANDIDATE
        self._is_crowded = False

    def count(self, sets: Lists, totals: Array | None = None) -> Array:
        return self.baskets.count(sets, totals)

    def mine(self, limit: int, max_size: int | None, kind: str = "all", wanted: Array | None = None) -> Itemsets:
        if kind == "all":
            self._is_crowded = False
            return self._all(limit, max_size, wanted)
        if self._fits:
            return self._whole().mine(limit, max_size, kind)
        try:
            found = self._of_kind(working_limit(self.work), max_size, kind)
        except TooMany:
            raise self._too_many_candidates() from None
        if len(found.counts) > limit:
            raise TooMany
        return found

    def explosion(self, limit: int, patterns: str = "itemsets") -> InputError:
        return self._too_many_candidates() if self._is_crowded else super().explosion(limit, patterns)

    def _too_many_candidates(self) -> InputError:
        return InputError(
            f"in parts, the baskets give too many candidate itemsets, and to be searched whole they need a "
            f"memory_limit of {self._cost_from(0) * SHARE_OF_LIMIT / 1e6 + 1:,.0f} MB. Raise it with SET "
            "memory_limit, or raise min_support or min_count, or set max_size"
        )

    @property
    def _fits(self) -> bool:
        """Without their rare items, the baskets may fit after all."""
        return self._cost_from(0) <= whole_bytes(self.work)

    def _whole(self) -> Miner:
        part = self.baskets.projection(range(self.baskets.part_count), self._ranks, (0, len(self.frequent)))
        return Miner(part.baskets(self.baskets.ancestors, self.work), self.min_count, self.work)

    def _of_kind(self, limit: int, max_size: int | None, kind: str) -> Itemsets:
        if kind == "all":
            return self._all(limit, max_size, None)
        found = self._all(limit, max_size and max_size + 1, None)
        self.work.need(96 * len(found.counts) + 6 * found.items.values.nbytes, ADVICE)
        greatest = greatest_superset_counts(found.items, found.counts)
        is_kept = greatest < found.counts if kind == "closed" else greatest == 0
        return found.take(np.flatnonzero(is_kept & (lengths(found.items) <= (max_size or np.inf))))

    def _all(self, limit: int, max_size: int | None, wanted: Array | None) -> Itemsets:
        quota = Quota(limit, self.work, ADVICE)
        singles = self.frequent if wanted is None else self.frequent[wanted[self.frequent]]
        found = [Itemsets(Lists(np.arange(len(singles) + 1), singles), self.baskets.counts[singles])]
        quota.spend(len(singles), 0)
        first, most_parts = 0, max(1, self.min_count // LEAST_SHARE)
        while first < len(self.frequent) and len(singles) and max_size != 1:
            end, part_count = self._next_roots(first, most_parts)
            room = self._room if part_count > 1 else quota.left + len(singles)
            ranking = self.frequent[first:]
            search = _Search(self.baskets.ancestors, ranking, end - first, room, max_size, wanted)
            try:
                found.append(self._under_roots(search, (first, end), part_count))
            except _Crowded:
                if most_parts == 1:
                    self._is_crowded = True
                    raise
                most_parts = max(1, part_count // 4)
                continue
            quota.spend(len(found[-1].counts), 3 * (found[-1].items.nbytes + found[-1].counts.nbytes))
            first = end
        return Itemsets(stacked([each.items for each in found]), np.concatenate([each.counts for each in found]))

    def _cost_from(self, first: int) -> int:
        """At most, for all roots from this one on."""
        entries = int(self._entries[-1] - self._entries[first])
        return int(cost(entries, min(entries, len(self.baskets))))

    @cached_property
    def _root_costs(self) -> Array:
        """Running totals of what each root's baskets cost, with their commoner items."""
        entries = np.zeros(len(self.frequent))
        for sets in self._frequent_sets():
            rows = owners(sets)
            ranks = np.sort(rows.astype(np.int64) << 32 | self._ranks[sets.values]).astype(np.int32)
            entries += np.bincount(ranks, sets.offsets[1:][rows] - np.arange(len(rows)), len(entries))
        return offsets_of(cost(entries.astype(np.int64), np.diff(self._entries)))

    def _frequent_sets(self) -> Iterator[Lists]:
        for number in range(self.baskets.part_count):
            self.work.check()
            yield self.baskets.projection([number], self._ranks, (0, len(self.frequent))).items

    def _next_roots(self, first: int, most_parts: int) -> tuple[int, int]:
        """Where the longest range of roots ends whose baskets make at most so many parts, and how many they make."""
        parts, end, size = self.baskets, len(self.frequent), self._cost_from(first)
        room = max(whole_bytes(self.work), most_parts * parts.part_bytes)
        if size > room and most_parts < parts.part_count:
            costs = self._root_costs
            end = max(first + 1, int(np.searchsorted(costs, costs[first] + room, "right")) - 1)
            size = min(size, int(costs[end] - costs[first]))
        count = 1 if size <= whole_bytes(self.work) else -(-size // parts.part_bytes)
        count = max(count, min(shares_on_cluster(size, self.work), most_parts))
        return end, min(count, parts.part_count)

    def _under_roots(self, search: _Search, roots: tuple[int, int], part_count: int) -> Itemsets:
        """The sets of several items. Each part joins some of the stored ones, and has their share of the threshold."""
        stored = range(self.baskets.part_count)
        joined = [stored[number::part_count] for number in range(part_count)]
        parts = [
            Kept(partial(self._part, numbers, roots, -(-self.min_count * len(numbers) // len(stored))))
            for numbers in joined
        ]
        if part_count == 1:
            return _mine_part(parts[0].load(), search, self.work)
        candidates = BytesInterner(pa.large_binary(), self.work)
        try:
            for found in self.baskets.spread(_candidates, parts, search):
                if found is None or candidates.intern(_as_bytes(found)).max(initial=0) >= search.limit:
                    raise _Crowded
            offsets, data = buffers_of(candidates.values())
        finally:
            candidates.close()
        sets = Lists(offsets // 4, data.view(np.int32).copy())
        del candidates, data
        counted = Itemsets(sets, self.baskets.count(sets, parts=parts))
        return counted.take(np.flatnonzero(counted.counts >= self.min_count))

    def _part(self, numbers: range, roots: tuple[int, int], min_count: int) -> "_Share":
        return _Share(self.baskets.projection(numbers, self._ranks, roots).items, None, min_count)

    def best(self, top: int, max_size: int | None, kind: str) -> Itemsets:
        """Lowers a floor on the count until enough sets reach it. Only `min_count` itself tells which are maximal."""
        top = min(top, self.work.free_rows + 1)
        if kind == "all":
            max_size = min(max_size or top, top.bit_length())
        low, high = self.min_count, len(self.baskets)  # the floor that is needed lies between these
        floor = low if kind == "maximal" or self._fits else max(low, self._likely_floor(top, max_size))
        while True:
            miner = PartedMiner(self.baskets, floor, self.work)
            limit = working_limit(self.work) if floor == high or kind == "maximal" else max(self._room, 4 * top)
            try:
                found = (
                    miner._whole().best(top, max_size, kind) if miner._fits else miner._of_kind(limit, max_size, kind)
                )
            except TooMany:
                if miner._fits:
                    raise
                if floor == high or kind == "maximal":
                    raise miner._too_many_candidates() from None
                low = floor
                floor = (low + high + 1) // 2
                continue
            if min(top, len(found.counts)) > self.work.free_rows:
                raise TooMany
            if len(found.counts) >= top or floor == self.min_count:
                return miner._first(found, top)
            high = floor - 1
            floor = max(high * 2 // 3, self.min_count) if low == self.min_count else (low + high + 1) // 2

    def _likely_floor(self, top: int, max_size: int | None) -> int:
        parts = self.baskets
        sample = Part(parts.sets(0)).baskets(parts.ancestors, self.work)
        least = max(LEAST_SHARE, self.min_count // parts.part_count)
        try:
            count = Miner(sample, least, self.work).best(top, max_size, "all").counts.min(initial=len(sample))
        except TooMany:
            count = least
        return min(int((count - count**0.5) * parts.part_count), int(parts.counts.max()))

    def _first(self, found: Itemsets, top: int) -> Itemsets:
        """Ties fall in the order in which `Miner` meets sets: by root, then by how often items go with the root."""
        sizes = lengths(found.items)
        order = np.lexsort((sizes, -found.counts))
        if len(order) > top:
            last = order[top - 1]
            places = np.flatnonzero((found.counts[order] == found.counts[last]) & (sizes[order] == sizes[last]))
            if places[-1] >= top:
                tied = order[places]
                ranks = np.sort(self._ranks[found.items.take(tied).values].reshape(len(tied), -1)).astype(np.int64)
                pairs, where = np.unique(ranks[:, :1] << 32 | ranks[:, 1:], return_inverse=True)
                items = self.frequent[np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF]).ravel()]
                together = self.count(Lists(2 * np.arange(len(pairs) + 1), items))
                keys = np.sort(together[where].reshape(ranks[:, 1:].shape) << 32 | ranks[:, 1:])
                order[places] = tied[np.lexsort([*keys.T[::-1], -ranks[:, 0]])]
        return found.take(order[:top])

    def basket_sizes(self) -> Array:
        baskets = np.zeros(len(self.frequent) + 1, np.int64)
        for sets in self._frequent_sets():
            baskets += np.bincount(lengths(sets), minlength=len(baskets))
        baskets[0] = len(self.baskets) - baskets.sum()
        return baskets


@dataclass(frozen=True)
class _Share(Part):
    min_count: int = 1


def _mine_part(part: _Share, search: _Search, work: Work) -> Itemsets:
    miner = Miner(part.baskets(search.ancestors, work), part.min_count, work, search.ranking, search.root_count)
    found = miner.mine(search.limit, search.max_size, wanted=search.wanted)
    del miner
    sizes = lengths(found.items)
    is_long = sizes > 1
    return Itemsets(Lists(offsets_of(sizes[is_long]), found.items.values[is_long.repeat(sizes)]), found.counts[is_long])


def _candidates(part: _Share, search: _Search, work: Work) -> Lists | None:
    """None if they are too many."""
    try:
        return _mine_part(part, search, work).items
    except TooMany:
        return None


def _as_bytes(sets: Lists) -> Any:
    buffers = [None, pa.py_buffer(4 * sets.offsets), pa.py_buffer(sets.values)]
    return pa.Array.from_buffers(pa.large_binary(), len(sets), buffers)
