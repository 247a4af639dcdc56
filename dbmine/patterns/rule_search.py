"""Finding all the rules that meet some demands, or the best of them by lift."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from dbmine.patterns.lists import lengths, sort_keys
from dbmine.patterns.measures import Rules, joined
from dbmine.patterns.mining import Itemsets, Mining
from dbmine.patterns.quota import TooMany, working_limit
from dbmine.patterns.redundancy import without_redundant
from dbmine.patterns.rules import Demands, split

ITEMSETS_AT_ONCE = 1_000_000


def find_rules(miner: Mining, demands: Demands, top: int | None) -> Rules:
    limit = working_limit(miner.work)
    try:
        if top is None:
            return _rules_of(miner, miner.mine(limit, demands.max_size, wanted=demands.consequents), demands, None)
        with suppress(TooMany):
            found = miner.mine(ITEMSETS_AT_ONCE, demands.max_size, wanted=demands.consequents)
            return _best(_rules_of(miner, found, demands, top), top, len(miner.baskets))
        return _best_by_size(miner, demands, top)
    except TooMany:
        raise miner.explosion(limit) from None


def _rules_of(miner: Mining, found: Itemsets, demands: Demands, top: int | None) -> Rules:
    """With `top`, at least the best of them."""
    work = miner.work
    is_result = top is None and not demands.drop_redundant
    thin = None if top is None or demands.drop_redundant else partial(_best, top=top, total=len(miner.baskets))
    try:
        rules = split(miner, found, demands, work.free_rows if is_result else working_limit(work), thin)
    except TooMany:
        limit = work.max_results if is_result else working_limit(work)
        raise miner.explosion(limit, "rules") from None
    return without_redundant(rules, miner.baskets, work) if demands.drop_redundant else rules


def _best(rules: Rules, top: int, total: int) -> Rules:
    """The first rules by lift, then by fewest items, then by count, then by their items."""
    if len(rules) > top:
        lifts = rules.lifts(total)
        rules = rules.take(np.flatnonzero(lifts >= np.partition(lifts, -top)[-top]))
    keys = [-rules.lifts(total), rules.sizes, -rules.counts[0]]
    keys += [*sort_keys(rules.antecedents), *sort_keys(rules.consequents)]
    return rules.take(np.lexsort(keys[::-1])[:top])


def _best_by_size(miner: Mining, demands: Demands, top: int) -> Rules:
    """The best rules where the itemsets are too many to list.

    Lift is at most 1 / support(consequent). So take rules of two items, then three and so on, rarest consequents
    first, and drop each consequent once it cannot beat the rules in hand.
    """
    baskets, total = miner.baskets, len(miner.baskets)
    is_single = demands.max_consequent == 1
    ceilings = total / np.maximum(baskets.counts * is_single, miner.min_count)
    alive = miner.frequent[ceilings[miner.frequent] >= demands.min_lift]
    if demands.consequents is not None:
        alive = alive[demands.consequents[alive]]
    best = _rules_of(miner, miner.mine(0, 1, wanted=np.zeros(baskets.item_count, bool)), demands, top)
    size = 2
    while len(alive) and size <= (demands.max_size or size):
        waiting, reached, batch = alive, np.zeros(baskets.item_count, bool), 1 if is_single else len(alive)
        while True:
            if len(best) == top:
                floor = best.lifts(total)[-1]
                waiting = waiting[ceilings[waiting] >= floor if best.sizes[-1] == size else ceilings[waiting] > floor]
            if len(waiting) == 0:
                break
            wanted = np.zeros(baskets.item_count, bool)
            wanted[waiting[:batch]] = True
            can_shrink = is_single and batch > 1
            try:
                found = miner.mine(ITEMSETS_AT_ONCE if can_shrink else working_limit(miner.work), size, wanted=wanted)
            except TooMany:
                if not can_shrink:
                    raise
                batch = max(1, batch // 4)
                continue
            sizes = lengths(found.items)
            reached[found.items.values[np.repeat(sizes == size, sizes)]] = True
            rules = _rules_of(miner, found, replace(demands, consequents=wanted), top)
            best = _best(joined([best, rules.take(np.flatnonzero(rules.sizes == size))]), top, total)
            waiting = waiting[batch:]
            batch *= 4 if 8 * len(sizes) < ITEMSETS_AT_ONCE else 1
        alive, size = alive[reached[alive]], size + 1
    return best
