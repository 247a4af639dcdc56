"""Association rules: splitting each frequent itemset into two sides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dbmine.patterns.lists import filtered
from dbmine.patterns.measures import Rules, joined
from dbmine.patterns.mining import Itemsets, Mining
from dbmine.patterns.quota import FULL, Quota
from dbmine.patterns.set_table import find, slots_for
from dbmine.runtime import Array, Lists
from dbmine.runtime.kernel import kernel, popcount, trailing_zeros

_PIECE = 1 << 13
_ADVICE = "set max_size or top, or raise min_confidence, min_support or min_count"


@dataclass(frozen=True)
class Demands:
    min_confidence: float
    min_lift: float
    max_size: int | None
    max_consequent: int
    consequents: Array | None  # whether each item may be in a consequent
    drop_redundant: bool


class _Table(NamedTuple):
    """Itemsets, with a hash table that finds one by its items."""

    offsets: Array
    items: Array
    counts: Array
    slots: Array
    allowed: Array
    rest_counts: Array  # the count of each set without its allowed items, a subset that may not have been mined


def split(
    miner: Mining, found: Itemsets, demands: Demands, limit: int, thin: Callable[[Rules], Rules] | None = None
) -> Rules:
    """The rules of some itemsets. Raises TooMany past `limit`, unless `thin` cuts each batch down."""
    work, baskets, sets = miner.work, miner.baskets, found.items
    quota = Quota(limit, work, _ADVICE)
    allowed, rest_counts = np.ones(baskets.item_count, bool), found.counts
    if demands.consequents is not None:
        allowed = demands.consequents
        rest_counts = miner.count(filtered(sets, ~allowed[sets.values]))
    quota.spend(0, 48 * len(sets) + sets.values.nbytes)
    table = _Table(sets.offsets, sets.values, found.counts, slots_for(sets), allowed, rest_counts)
    thresholds = len(baskets), demands.min_confidence, demands.min_lift, min(demands.max_consequent, 64)

    def choose(start: int) -> Array | Rules:
        own = quota if thin is None else Quota(limit, work, _ADVICE)
        end = min(start + _PIECE, len(sets))
        splits = own.fill(lambda rows: _choose(table, start, end, *thresholds, own.left, work.stop, rows), 5)
        work.progress(end, len(sets), "itemsets")
        return splits if thin is None else thin(_sides(found, splits, own))

    parts: list[Any] = work.map(choose, range(0, max(len(sets), 1), _PIECE))
    return _sides(found, np.concatenate(parts), quota) if thin is None else joined(parts)


def _sides(found: Itemsets, splits: Array, quota: Quota) -> Rules:
    starts = found.items.offsets
    size = int((starts[splits[:, 0] + 1] - starts[splits[:, 0]]).sum())
    quota.need(8 * size + 60 * len(splits))
    offsets, items = np.zeros((2, len(splits) + 1), np.int64), np.empty((2, size), np.int32)
    counts = np.empty((3, len(splits)), np.int64)
    _write_sides(found.items.offsets, found.items.values, found.counts, splits, offsets, items, counts)
    antecedents, consequents = (Lists(offsets[side], items[side, : offsets[side, -1]]) for side in (0, 1))
    return Rules(antecedents, consequents, counts)


@kernel
def _choose(
    table: _Table,
    first: int,
    end: int,
    total: int,
    min_confidence: float,
    min_lift: float,
    max_consequent: int,
    most: int,
    stop: Array,
    splits: Array,
) -> tuple[int, int]:
    """Writes an itemset, its consequent's members as two halves of a mask, and each side's count.

    Confidence falls as the consequent grows, so only the consequents that pass are grown.
    """
    offsets, items, counts, slots, allowed, rest_counts = table
    used = 0
    for each in range(first, end):
        start, size = offsets[each], offsets[each + 1] - offsets[each]
        chosen, place = 0, size - 1
        while (place >= 0 or chosen) and not stop[0]:
            if place < 0:
                place = trailing_zeros(chosen) - 1
                chosen &= chosen - 1
                continue
            members, is_allowed = chosen | 1 << place, allowed[items[start + place]]
            place -= 1
            if not is_allowed or popcount(members) == size:
                continue
            other = find(offsets, items, slots, start, ((1 << size) - 1) ^ members)
            antecedent = counts[other] if other >= 0 else rest_counts[each]
            if counts[each] / antecedent < min_confidence:
                continue
            consequent = counts[find(offsets, items, slots, start, members)]
            if counts[each] * total / (antecedent * consequent) >= min_lift:
                if used == len(splits) or used == most:
                    return FULL, used + 1
                splits[used, 0], splits[used, 1], splits[used, 2] = each, members >> 31, members & 0x7FFFFFFF
                splits[used, 3], splits[used, 4] = antecedent, consequent
                used += 1
            if popcount(members) < max_consequent:
                chosen = members
    return used, used


@kernel
def _write_sides(
    set_offsets: Array, sets: Array, set_counts: Array, splits: Array, offsets: Array, items: Array, counts: Array
) -> None:
    for rule in range(len(splits)):
        each, members = splits[rule, 0], np.int64(splits[rule, 1]) << 31 | splits[rule, 2]
        left, right = offsets[0, rule], offsets[1, rule]
        for at in range(set_offsets[each], set_offsets[each + 1]):
            items[0, left] = items[1, right] = sets[at]
            left, right, members = left + 1 - (members & 1), right + (members & 1), members >> 1
        offsets[0, rule + 1], offsets[1, rule + 1] = left, right
        counts[0, rule], counts[1, rule], counts[2, rule] = set_counts[each], splits[rule, 3], splits[rule, 4]
