"""From the rows that a function reads to baskets, whole or in parts, and from item codes back to result columns."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.bridge import Context, Rows
from dbmine.patterns.baskets import Baskets
from dbmine.patterns.counting import count_sets, index_for
from dbmine.patterns.itemsets import Miner
from dbmine.patterns.lists import as_sets, empty_lists, owners
from dbmine.patterns.mining import Mining
from dbmine.patterns.order_lines import OrderLines
from dbmine.patterns.parts import Parts, fits, shares_on_cluster
from dbmine.patterns.thresholds import least_count
from dbmine.runtime import Array, InputError, Lists
from dbmine.runtime.disk import blocks


class BasketInput:
    """With a taxonomy, items get new codes that cover their ancestors too, and come back as text."""

    def __init__(self, context: Context, rows: Rows, products: Rows | None) -> None:
        amounts = rows.columns.get("value")
        if amounts is not None and not all(np.isfinite(amounts[block]).all() for block in blocks(len(amounts))):
            raise InputError(f"value column '{context.call.arguments['value']}' holds NaN or infinity. Filter them out")
        self._work = context.work
        self._taxonomy = None
        item_codes, ancestors = None, empty_lists(len(context.keys["item"]))
        if products is not None:
            from dbmine.patterns import taxonomy

            levels = [
                taxonomy.Level(each.column.name, context.keys[each.name].texts(), products[each.name])
                for each in context.call.inputs["taxonomy"]
                if each.name in context.call.feeds["taxonomy"]
            ]
            terms = context.keys["term"].texts() if "term" in context.keys else pa.array([], pa.large_string())
            self._taxonomy = taxonomy.build(levels, terms)
            item_codes, ancestors = self._taxonomy.item_codes, self._taxonomy.ancestors
        keys = rows.columns.get("basket")
        key_count = len(rows) if keys is None else len(context.keys["basket"])
        self._lines = OrderLines(keys, key_count, rows["item"], amounts, item_codes, ancestors)

    def whole(self) -> Baskets:
        return self._lines.baskets(self._work)

    def _is_large(self) -> bool:
        return self._lines.is_on_disk or not fits(self._lines.cost, self._work)

    def miner(self, min_support: float, min_count: int | None, may_spread: bool) -> Mining:
        """With `may_spread`, baskets that fit in memory are still shared out to a cluster's workers."""
        work = self._work
        if self._is_large() or (may_spread and shares_on_cluster(self._lines.cost, work) > 1):
            from dbmine.patterns.son import PartedMiner

            parts = Parts(self._lines, work)
            return PartedMiner(parts, min_count or least_count(min_support, len(parts)), work)
        baskets = self.whole()
        return Miner(baskets, min_count or least_count(min_support, len(baskets)), work)

    def count(self, sets: Lists, totals: Array | None) -> tuple[Array, int]:
        """How many baskets hold each set, and how many there are. Adds the amounts of a set's lines to `totals`."""
        if self._is_large():
            parts = Parts(self._lines, self._work)
            return parts.count(sets, totals), len(parts)
        baskets = self.whole()
        return count_sets(baskets, index_for(baskets, sets), sets, self._work, totals), len(baskets)

    def codes(self, terms: Array) -> Array:
        """The codes of items that a rule or an argument names."""
        return terms if self._taxonomy is None else self._taxonomy.term_codes[terms]

    def side(self, terms: Lists) -> Lists:
        """One side of some rules, as sets of codes."""
        return as_sets(owners(terms), self.codes(terms.values), len(terms))

    def shown(self, codes: Any) -> Any:
        """A result column for codes, or for lists of them."""
        if self._taxonomy is None:
            return codes
        if isinstance(codes, Lists):
            return Lists(codes.offsets, self.shown(codes.values))
        return pa.DictionaryArray.from_arrays(codes, self._taxonomy.labels, safe=False)
