"""From the relations that basket functions read to `Baskets`, and from item codes back to result columns."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.bridge import Context, Rows
from dbmine.patterns.baskets import Baskets
from dbmine.patterns.lists import as_sets, empty_lists, gathered, owners
from dbmine.runtime import Array, InputError, Lists


class BasketInput:
    """With a taxonomy, items get new codes that cover their ancestors too, and come back as text."""

    def __init__(self, context: Context, rows: Rows, products: Rows | None) -> None:
        items, keys = rows["item"], rows.columns.get("basket")
        amounts = rows.columns.get("value")
        if amounts is not None and not np.isfinite(amounts).all():
            raise InputError(f"value column '{context.call.arguments['value']}' holds NaN or infinity. Filter them out")
        if keys is not None:
            if isinstance(items, Lists):
                keys, items = keys[owners(items)], items.values
            items = gathered(keys, items, len(context.keys["basket"]))
            amounts = None if amounts is None else gathered(keys, amounts, len(items)).values
        self._taxonomy = None
        ancestors = empty_lists(len(context.keys["item"]))
        if products is not None:
            from dbmine.patterns import taxonomy

            levels = [
                taxonomy.Level(each.column.name, context.keys[each.name].texts(), products[each.name])
                for each in context.call.inputs["taxonomy"]
                if each.name in context.call.feeds["taxonomy"]
            ]
            terms = context.keys["term"].texts() if "term" in context.keys else pa.array([], pa.large_string())
            self._taxonomy = taxonomy.build(levels, terms)
            items, ancestors = Lists(items.offsets, self._taxonomy.item_codes[items.values]), self._taxonomy.ancestors
        self.baskets = Baskets(items, ancestors, amounts, context.work)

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
