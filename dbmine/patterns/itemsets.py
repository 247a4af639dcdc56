"""Frequent itemsets of baskets in memory: running the search on all threads, within the call's limits."""

import math
import threading

import numpy as np

from dbmine.patterns import itemset_search
from dbmine.patterns.baskets import Baskets, Index, rarest_first
from dbmine.patterns.counting import count_sets
from dbmine.patterns.itemset_search import ALL, CLOSED, DEPTHS, MAXIMAL, SIZE_BITS, Goal
from dbmine.patterns.lists import lengths, shares
from dbmine.patterns.mining import ADVICE, Itemsets, Mining
from dbmine.patterns.quota import Quota, TooMany, working_limit
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.kernel import kernel

_KINDS = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL}
_UNLIMITED = 1 << 30
_TRIES_UNCHECKED = 1 << 20  # a longer search for closed or maximal sets first has its size estimated
_TRIES_A_RESULT = 16


class Miner(Mining):
    """With a `ranking` of the items, it finds only the sets whose first item there is among the first `root_count`."""

    baskets: Baskets

    def __init__(
        self, baskets: Baskets, min_count: int, work: Work, ranking: Array | None = None, root_count: int | None = None
    ) -> None:
        self.baskets, self.work = baskets, work
        self.min_count = min(min_count, len(baskets) + 1)
        is_frequent = baskets.counts >= self.min_count
        ranking = rarest_first(baskets.counts, is_frequent) if ranking is None else ranking
        self.frequent = ranking[is_frequent[ranking]]
        self.index = baskets.index(self.frequent)
        self._root_count = int(is_frequent[ranking[:root_count]].sum())
        self._estimating, self._estimate = threading.Lock(), 0.0

    def mine(self, limit: int, max_size: int | None, kind: str = "all", wanted: Array | None = None) -> Itemsets:
        quota = Quota(limit, self.work, ADVICE)
        goal = self._goal(quota, _KINDS[kind], max_size, wanted, np.zeros(0, np.int64))
        pieces = shares(self.index.holder_offsets[: self._root_count + 1], self.work)
        searched: list[int] = []

        def search(roots: tuple[int, int]) -> Array:
            tree = self._search(roots, quota, goal)
            searched.append(roots[1] - roots[0])
            self.work.progress(sum(searched), len(self.index.codes), "items")
            return tree

        return self._spell(self.work.map(search, pieces), quota)

    def best(self, top: int, max_size: int | None, kind: str) -> Itemsets:
        """One thread searches, so that ties fall the same way each time."""
        quota = Quota(4 * working_limit(self.work), self.work, ADVICE)  # also for sets that better ones displace
        top = min(top, self.work.free_rows + 1)
        if kind == "all":  # a set's subsets all come before it
            max_size = min(max_size or _UNLIMITED, top.bit_length())
        quota.need(8 * top)
        # Common sets are seldom maximal, so nothing but a floor keeps the search from the many rare ones at first.
        floor = int(self.baskets.counts.max(initial=0)) if kind == "maximal" else 0
        while True:
            floor = floor // 3 if floor // 3 >= self.min_count else 0
            goal = self._goal(quota, _KINDS[kind], max_size, None, np.full(top, floor << SIZE_BITS))
            tree = self._search((0, len(self.index.codes)), quota, goal)
            found = np.flatnonzero(tree[:, 2])
            if len(found) >= top or floor == 0:
                break
        if min(top, len(found)) > self.work.free_rows:
            raise TooMany
        ranked = found[np.lexsort((tree[found, 0], -tree[found, 2]))]
        tree[ranked[top:], 2] = 0
        best, order = self._spell([tree], quota), ranked[:top].argsort().argsort()
        return Itemsets(best.items.take(order), best.counts[order])

    def _goal(self, quota: Quota, kind: int, max_size: int | None, wanted: Array | None, best: Array) -> Goal:
        index, work = self.index, self.work
        is_wanted = np.ones(len(index.codes), bool) if wanted is None else wanted[index.codes]
        hopeless_depth = _UNLIMITED
        if kind == ALL and not len(best):
            hopeless_depth = (quota.left + 1).bit_length() + (wanted is not None)
        elif kind != ALL and len(index.ancestors):  # here the search visits every frequent set
            hopeless_depth = working_limit(work).bit_length() + 2
        limits = min(max_size or _UNLIMITED, _UNLIMITED), quota.left, hopeless_depth, work.free_bytes // work.threads
        return Goal(kind, self.min_count, *limits, is_wanted, best, work.stop, math.inf, np.zeros(1))

    def _search(self, roots: tuple[int, int], quota: Quota, goal: Goal) -> Array:
        def write(tree: Array) -> tuple[int, int]:
            while True:  # not by recursion: a closure that names itself would keep the index alive
                patience = math.inf if self._estimate or len(goal.best) else float(_TRIES_UNCHECKED)
                own = goal._replace(most=quota.left, best=goal.best.copy(), patience=patience, tried=np.zeros(1))
                self._refuse_if_endless(goal.kind)
                outcome = self._run(own, roots, quota, tree)
                if own.tried[0] <= patience:
                    return outcome
                self._estimate_tries(goal, quota, tree)

        return quota.fill(write, 3)

    def _run(self, goal: Goal, roots: tuple[int, int], quota: Quota, tree: Array) -> tuple[int, int]:
        used, found, needed = itemset_search.search(self.index, goal, *roots, *_scratch(self.index), tree)
        quota.need(needed * self.work.threads)
        return used, found

    def _estimate_tries(self, goal: Goal, quota: Quota, tree: Array) -> None:
        """One thread samples all roots, so that the verdict is the same each time."""
        with self._estimating:
            if not self._estimate:
                sample = goal._replace(patience=float(self._most_tries), tried=np.zeros(1 + DEPTHS))
                self._run(sample, (0, len(self.index.codes)), quota, tree)
                self.work.check()
                self._estimate = max(sample.tried[0], 1)

    @property
    def _most_tries(self) -> int:
        return _TRIES_A_RESULT * working_limit(self.work)

    def _refuse_if_endless(self, kind: int) -> None:
        if self._estimate > self._most_tries:
            name = "closed" if kind == CLOSED else "maximal"
            raise self._blame(
                f"judging by a sample, finding the {name} itemsets would try more than {self._most_tries:,} sets"
            )

    def _spell(self, trees: list[Array], quota: Quota) -> Itemsets:
        starts = np.zeros((len(trees) + 1, 2), np.int64)
        extents = np.array([_extent(tree) for tree in trees])
        starts[1:] = extents[:, :2].cumsum(axis=0)
        count, size = starts[-1].tolist()
        quota.need(24 * count + 4 * size)
        offsets, items, counts = np.zeros(count + 1, np.int64), np.empty(size, np.int32), np.empty(count, np.int64)

        def spell(at: int) -> None:
            ordered = np.empty((extents[at, 2] + 1, 2), np.int32)
            _spell_tree(trees[at], ordered, starts[at, 0], starts[at, 1], offsets, items, counts)

        self.work.map(spell, range(len(trees)))
        return Itemsets(Lists(offsets, items), counts)

    def count(self, sets: Lists, totals: Array | None = None) -> Array:
        return count_sets(self.baskets, self.index, sets, self.work, totals)

    def basket_sizes(self) -> Array:
        return np.bincount(lengths(Lists(self.index.offsets, None)))


def _scratch(index: Index) -> tuple[Array, Array, Array, Array]:
    """Sized for the worst root. Only the pages that are written take memory."""
    item_count = len(index.codes)
    tally, keys = np.zeros(item_count, np.int32), np.empty(item_count + 2, np.int64)
    return tally, keys, np.empty(len(index.offsets), np.int64), np.empty(len(index.items), np.int32)


@kernel
def _extent(tree: Array) -> tuple[int, int, int]:
    """A tree's sets, their items, and its depth."""
    count = size = depth = 0
    for row in range(len(tree)):
        count += tree[row, 2] > 0
        size += tree[row, 0] if tree[row, 2] else 0
        depth = max(depth, tree[row, 0])
    return count, size, depth


@kernel
def _spell_tree(
    tree: Array, ordered: Array, count: int, size: int, offsets: Array, items: Array, counts: Array
) -> None:
    """`ordered` keeps the current path's items in rising order, each with its depth."""
    length = 0
    for row in range(len(tree)):
        depth, item = tree[row, 0], tree[row, 1]
        kept = np.uint64(0)
        for at in range(length):
            ordered[kept, 0], ordered[kept, 1] = ordered[at, 0], ordered[at, 1]
            kept += np.uint64(ordered[kept, 1] < depth)
        place, length = depth - 1, depth
        while place > 0 and ordered[place - 1, 0] > item:
            ordered[place, 0], ordered[place, 1] = ordered[place - 1, 0], ordered[place - 1, 1]
            place -= 1
        ordered[place, 0], ordered[place, 1] = item, depth
        if tree[row, 2]:
            for at in range(depth):
                items[np.uint64(size + at)] = ordered[at, 0]
            size += depth
            counts[count], offsets[count + 1] = tree[row, 2], size
            count += 1
