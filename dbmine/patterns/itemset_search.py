"""The depth-first search for itemsets.

Each itemset is found under its rarest item, the root. The root's baskets are copied with only the items that are
frequent among them, both as rows and as a bitset for each item. A set's extensions are then counted from whichever
is cheaper: rows where the data is sparse (as in Uno's LCM), bitsets where it is dense (as in Zaki's Eclat).

For closed and maximal sets the search also follows the items that it has passed over. If one of them is in all of a
set's baskets, the whole branch was met before.

That search can try far more sets than it finds, so it can also run on a sample, to estimate how many. Each set is then
kept by chance, and stands for those that were dropped (Knuth's estimate, with the branches thinned at each depth).

Sets are written as a tree in preorder: a row is a size, the last item and a count, which is 0 for a mere prefix.
"""

from typing import Any, NamedTuple

import numpy as np

from dbmine.patterns.baskets import Index
from dbmine.patterns.quota import FULL
from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel, popcount, prefetch, trailing_zeros

ALL, CLOSED, MAXIMAL = range(3)
SIZE_BITS = 31
DEPTHS = 64
_SAMPLE = 4096  # at each depth, this many sets are tried for each e-fold growth of the estimate
_ITEM_MASK = (1 << 31) - 1
_NEXT, _END, _LENGTH, _SIZE, _HAS_WANTED = range(5)


class Goal(NamedTuple):
    kind: int
    min_count: int
    max_size: int
    most: int  # stop after finding more sets than this
    hopeless_depth: int  # a branch this deep has too many subsets
    free_bytes: int
    wanted: Array  # only sets with one of these items are wanted
    best: Array  # a heap of the best merits so far, or empty if all sets are wanted
    stop: Array
    patience: float  # stop after trying more sets than this
    tried: Array  # how many it has. With DEPTHS more places, for each depth, the search only samples


class Projection(NamedTuple):
    """A root's baskets. Items are numbered anew: those passed over, the root, the wanted ones, the rest."""

    ranks: Array
    counts: Array
    root: int
    offsets: Array
    items: Array
    bits: Array


@kernel
def merit(count: Any, size: Any) -> Any:
    """Greater for a more frequent set, then for a smaller one."""
    return (count << SIZE_BITS) - size


@kernel
def search(
    index: Index, goal: Goal, first: int, end: int, tally: Array, keys: Array, offsets: Array, items: Array, tree: Array
) -> tuple[int, int, int]:
    """Returns the rows written or FULL, the sets found, and the bytes wanted if a root needs too many."""
    used = found = int(np.int64(0))  # a plain 0 would have the kernels below compiled for that value too
    for turn in range(end - first):
        # Common roots have the best sets. Rare ones have the most, so a runaway search meets its limit sooner.
        root = end - 1 - turn if len(goal.best) else first + turn
        holders = index.holders[index.holder_offsets[root] : index.holder_offsets[root + 1]]
        least = goal.min_count
        if len(goal.best):
            if merit(len(holders), np.int64(1)) <= goal.best[0]:
                break
            if goal.kind != MAXIMAL:
                least = max(least, (goal.best[0] >> SIZE_BITS) + 1)
        lowest = root if goal.kind == ALL else 0
        rows = len(holders) if goal.max_size > 1 or goal.kind != ALL else 0
        _copy_baskets(index.offsets, index.items, holders[:rows], root, lowest, offsets, items)
        kept = _choose_items(items[: offsets[rows]], root, len(holders), least, goal.wanted, tally, keys)
        words = (rows + 63) >> 6
        if 8 * kept * words > goal.free_bytes:
            return 0, 0, 8 * kept * words
        ranks, counts, bits = np.empty(kept, np.int32), np.empty(kept, np.int32), np.empty((kept, words), np.uint64)
        own, longest = _renumber(keys[:kept], root, tally, offsets[: rows + 1], items, ranks, counts, bits)
        levels = min(longest + 1, goal.max_size, goal.hopeless_depth) + 2
        needed = 8 * (kept * words + levels * (kept + words))
        if needed > goal.free_bytes:
            return 0, 0, needed
        projection = Projection(ranks, counts, own, offsets[: rows + 1], items, bits)
        used, found = _descend(index, goal, projection, levels, tree, used, found)
        if used == FULL or found > goal.most or goal.stop[0]:
            break
    return used, found, 0


@kernel
def _copy_baskets(
    all_offsets: Array, all_items: Array, holders: Array, root: int, lowest: int, offsets: Array, items: Array
) -> None:
    size = offsets[0] = 0
    for row in range(len(holders)):
        if row + 16 < len(holders):
            prefetch(all_offsets, holders[row + 16])
            prefetch(all_items, all_offsets[holders[row + 8]])
            prefetch(all_items, all_offsets[holders[row + 8] + 1])
        for at in range(all_offsets[holders[row]], all_offsets[holders[row] + 1]):
            items[np.uint64(size)] = item = all_items[np.uint64(at)]
            size += (item >= lowest) & (item != root)
        offsets[row + 1] = size


@kernel
def _choose_items(
    items: Array, root: int, root_count: int, least: int, wanted: Array, tally: Array, keys: Array
) -> int:
    """Puts a key for the root and for each item that is frequent with it into `keys`, in the order of the search."""
    seen = 1
    for item in items:
        keys[seen] = item
        seen += tally[np.uint32(item)] == 0
        tally[np.uint32(item)] += 1
    keys[0], kept = -(1 << 62) + (root_count << 31) + root, 1
    for at in range(1, seen):
        item = keys[at]
        if tally[item] >= least:
            section = -2 if item < root else 0 if wanted[item] else 1
            keys[kept] = (section << 62) + (np.int64(tally[item]) << 31) + item
            kept += 1
        tally[item] = 0
    gap = kept
    while gap > 1:  # Shell sort, which compiles far sooner than NumPy's
        gap = max(1, gap * 5 // 11)
        for at in range(gap, kept):
            key, place = keys[at], at
            while place >= gap and keys[place - gap] > key:
                keys[place] = keys[place - gap]
                place -= gap
            keys[place] = key
    return kept


@kernel
def _renumber(
    keys: Array, root: int, tally: Array, offsets: Array, items: Array, ranks: Array, counts: Array, bits: Array
) -> tuple[int, int]:
    """Returns the root's new number, and the length of the longest row."""
    own = size = start = longest = 0
    for item in range(len(keys)):
        ranks[item], counts[item] = keys[item] & _ITEM_MASK, keys[item] >> 31 & _ITEM_MASK
        tally[ranks[item]] = item + 1
        if ranks[item] == root:
            own = item
        for word in range(bits.shape[1]):
            bits[item, word] = 0
    for row in range(len(offsets) - 1):
        for at in range(start, offsets[row + 1]):
            items[np.uint64(size)] = item = tally[np.uint32(items[np.uint64(at)])] - 1
            size += item >= 0
        start, offsets[row + 1] = offsets[row + 1], size
        longest = max(longest, size - offsets[row])
        bit = np.uint64(1) << np.uint64(row & 63)
        bits[own, row >> 6] |= bit
        for at in range(offsets[row], size):
            bits[np.uint32(items[np.uint64(at)]), row >> 6] |= bit
    for rank in ranks:
        tally[rank] = 0
    return own, longest


@kernel
def _descend(
    index: Index, goal: Goal, projection: Projection, levels: int, tree: Array, used: int, found: int
) -> tuple[int, int]:
    ranks, bits, offsets, items = projection.ranks, projection.bits, projection.offsets, projection.items
    kind, min_count, wanted, best, stop = goal.kind, goal.min_count, goal.wanted, goal.best, goal.stop
    ancestor_offsets, ancestors = index.ancestor_offsets, index.ancestors
    kept, words = bits.shape
    row_cost = 24 + 4 * offsets[-1] // len(offsets)
    # For each depth: the items that are frequent with the set, their counts with it, and the set's baskets.
    live, counts = np.empty((levels, kept), np.int32), np.empty((levels, kept), np.int32)
    held, frames = np.empty((levels + 1, words), np.uint64), np.empty((levels, 5), np.int32)
    path, tally = np.empty(kept, np.int32), np.empty(kept, np.int32)
    tried, weights, chance = goal.tried, np.ones(levels + 1), np.uint64(ranks[projection.root])
    is_sample = len(tried) > 1
    for item in range(kept):
        live[0, item], counts[0, item] = item, projection.counts[item]
    for word in range(words):
        held[0, word] = bits[projection.root, word]
    frames[0, _NEXT], frames[0, _END], frames[0, _LENGTH] = projection.root, projection.root + 1, kept
    frames[0, _SIZE] = frames[0, _HAS_WANTED] = depth = written = 0
    while depth >= 0 and not stop[0]:
        place, length = frames[depth, _NEXT], frames[depth, _LENGTH]
        if place == frames[depth, _END]:
            depth -= 1
            continue
        frames[depth, _NEXT] += 1
        item, count, size = live[depth, place], int(np.int64(counts[depth, place])), frames[depth, _SIZE] + 1
        if len(best) and merit(count, size) <= best[0]:
            continue
        if depth + 1 >= goal.hopeless_depth:
            return used, goal.most + 1
        if kind != ALL:
            tried[0] += weights[depth]
            if tried[0] > goal.patience:
                return used, goal.most + 1
            if is_sample:
                tried[min(depth + 1, DEPTHS)] += weights[depth]
                weights[depth + 1] = max(weights[depth], tried[min(depth + 1, DEPTHS)] / _SAMPLE)
                chance = chance * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                if (chance >> np.uint64(11)) * 2.0**-53 * weights[depth + 1] > weights[depth]:
                    continue
        path[size - 1], written = item, min(written, size - 1)
        has_wanted = frames[depth, _HAS_WANTED] or wanted[ranks[item]]
        first = place + 1 if kind == ALL else 0
        child, passed, frequent, is_closed, is_repeat = depth + 1, 0, 0, True, False
        if kind != ALL or (size < goal.max_size and first < length):
            for word in range(words):
                held[child, word] = held[depth, word] & bits[item, word]
            by_rows = depth > 0 and (length - first) * (words + 16) > count * row_cost
            if by_rows:
                for at in range(first, length):
                    tally[live[depth, at]] = 0
                _tally_rows(held, child, offsets, items, tally)
            for at in range(first, length):
                other = live[depth, at]
                if depth == 0:
                    together = counts[0, at]
                else:
                    together = tally[other] if by_rows else _overlap(held, child, bits, other)
                if together < min_count or at == place:
                    continue
                if len(ancestors):
                    if _are_related(ancestor_offsets, ancestors, ranks[item], ranks[other]):
                        continue
                    is_closed &= together < count  # it cannot just join the set, as it would shut out its relatives
                elif kind != ALL and together == count:
                    is_repeat = at < place
                    if is_repeat:
                        break
                    path[size] = other
                    size += 1
                    continue
                live[child, frequent], counts[child, frequent] = other, together
                frequent += 1
                passed += at < place
        if is_repeat:
            continue
        if kind == MAXIMAL and frequent > passed and not len(ancestors):
            together = _join_all(held, child, bits, live[child, passed:frequent], min_count)
            if together >= min_count:  # the branch has one largest set
                for at in range(passed, frequent):
                    path[size] = live[child, at]
                    size += 1
                count, frequent = together, 0
                for at in range(passed):
                    frequent += _overlap(held, levels, bits, live[child, at]) >= min_count
                passed = frequent
        is_result = has_wanted and not is_sample and (kind == ALL or (is_closed if kind == CLOSED else frequent == 0))
        if is_result and size <= goal.max_size and (not len(best) or _enters(best, merit(count, size))):
            if used + size - written > len(tree):
                return FULL, found
            for at in range(written, size):
                tree[used, 0], tree[used, 1] = at + 1, index.codes[ranks[path[at]]]
                tree[used, 2] = count if at + 1 == size else 0
                used += 1
            written, found = size, found + 1
            if found > goal.most:
                break
        if frequent > passed and size < goal.max_size:
            end = frequent if has_wanted else passed
            while end < frequent and wanted[ranks[live[child, end]]]:
                end += 1
            frames[child, _NEXT], frames[child, _END], frames[child, _LENGTH] = passed, end, frequent
            frames[child, _SIZE], frames[child, _HAS_WANTED] = size, has_wanted
            depth = child
    return used, found


@kernel
def _overlap(held: Array, depth: int, bits: Array, item: int) -> int:
    count = 0
    for word in range(bits.shape[1]):
        count += popcount(held[np.uint64(depth), word] & bits[np.uint64(item), word])
    return count


@kernel
def _tally_rows(held: Array, depth: int, offsets: Array, items: Array, tally: Array) -> None:
    for word in range(held.shape[1]):
        rest = held[depth, word]
        while rest:
            row = 64 * word + trailing_zeros(rest)
            rest &= rest - np.uint64(1)
            for at in range(offsets[row], offsets[row + 1]):
                tally[np.uint32(items[np.uint64(at)])] += 1


@kernel
def _join_all(held: Array, depth: int, bits: Array, items: Array, min_count: int) -> int:
    """Puts the set's baskets that hold all `items` into the last row of `held`. Gives up once they are too few."""
    last, count = len(held) - 1, 0
    for item in items:
        count = 0
        for word in range(held.shape[1]):
            held[last, word] = both = held[depth, word] & bits[item, word]
            count += popcount(both)
        if count < min_count:
            break
        depth = last
    return count


@kernel
def _are_related(offsets: Array, ancestors: Array, one: int, other: int) -> bool:
    related = False
    for at in range(offsets[one], offsets[one + 1]):
        related |= ancestors[at] == other
    for at in range(offsets[other], offsets[other + 1]):
        related |= ancestors[at] == one
    return related


@kernel
def _enters(heap: Array, value: int) -> bool:
    """Replaces the least value of a heap, if this one is greater."""
    if value <= heap[0]:
        return False
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[place], place = heap[child], child
    heap[place] = value
    return True
