"""What the basket functions read and return, which depends on their arguments and on the item column's type."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dbmine.bridge import Call, Column, Feed, Key, KeyList, KeyOf, Number
from dbmine.patterns.feeds import Named, item_feed, named_column, names_sql
from dbmine.runtime import InputError

MEASURES = ("support", "confidence", "lift", "leverage", "conviction", "p_value")


@dataclass(frozen=True, kw_only=True)
class _Amount(Number):
    def select(self, sql: str, column: Column) -> str:
        return f"COALESCE({super().select(sql, column)}, 0)"


def line_feeds(call: Call) -> dict[str, Feed]:
    if call.arguments["levels"] is not None and call.arguments["taxonomy"] is None:
        raise InputError("levels names columns of a product table. Pass that table as taxonomy")
    feeds: dict[str, Feed] = {"item": item_feed(call)}
    is_listed = isinstance(feeds["item"], KeyList)
    is_returned = "basket" in call.own_outputs
    if not is_listed or is_returned:
        feeds["basket"] = Key("basket", ordered=False, anonymous=not is_returned)
    if call.arguments.get("value") is not None:
        if is_listed:
            raise InputError("value needs an amount for each item, and item is a list. Unnest both in a subquery")
        feeds["value"] = _Amount()
    return feeds


def level_feeds(call: Call) -> dict[str, Feed]:
    """Each feed is named like its domain."""
    levels = call.arguments["levels"] or []
    if len(levels) < 2 or len({name.lower() for name in levels}) < len(levels):
        raise InputError("taxonomy needs levels: two or more of its columns, finest first, as in ['sku', 'category']")
    groups = {
        f"level {depth}": Key(f"level {depth}", column=name, argument="levels", nullable=True)
        for depth, name in enumerate(levels[1:], 1)
    }
    return {"item": Key("item", column=levels[0], argument="levels", lookup=True), **groups}


def side_feeds(call: Call) -> dict[str, Feed]:
    """With a taxonomy, a rule's terms are text, whatever the items' type."""
    domain = "item" if call.arguments["taxonomy"] is None else "term"
    return {"antecedent": KeyList(domain), "consequent": KeyList(domain)}


def consequents_sql(arguments: Mapping[str, Any]) -> str | None:
    return None if arguments["consequents"] is None else names_sql(arguments["consequents"])


def consequent_feeds(call: Call) -> dict[str, Feed]:
    if call.arguments["taxonomy"] is not None:
        return {"name": Key("term")}
    return {"name": Named("item", type=named_column(call, "item").element_type)}


def _items(call: Call, depth: int = 1) -> str | KeyOf:
    return KeyOf("item", depth) if call.arguments["taxonomy"] is None else "VARCHAR" + "[]" * depth


def itemset_columns(call: Call) -> dict[str, str | KeyOf]:
    return {"items": _items(call), "count": "BIGINT", "support": "DOUBLE"}


def rule_columns(call: Call) -> dict[str, str | KeyOf]:
    numbers = [*MEASURES, *(["value"] if call.arguments["value"] is not None else [])]
    sides = dict.fromkeys(["antecedent", "consequent"], _items(call))
    return {**sides, "count": "BIGINT", **dict.fromkeys(numbers, "DOUBLE")}


def recommendation_columns(call: Call) -> dict[str, str | KeyOf]:
    measures = dict.fromkeys(["confidence", "lift"], "DOUBLE")
    return {"basket": KeyOf("basket"), "item": _items(call, 0), **measures, "because": _items(call)}
