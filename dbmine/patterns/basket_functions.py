"""Market baskets in SQL."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pyarrow as pa

from dbmine.bridge import Context, Number, Range, Reads, Result, Rows, table_function
from dbmine.patterns import basket_feeds as feeds
from dbmine.patterns.feeds import in_memory
from dbmine.patterns.quota import TooMany
from dbmine.runtime import Array

if TYPE_CHECKING:
    from dbmine.patterns.basket_input import BasketInput
    from dbmine.patterns.measures import Rules

Lines = Annotated[Rows, Reads(feeds.line_feeds, spills=True), "Order lines, or one basket a row if `item` is a list."]
Basket = Annotated[str, "The column that says which basket a line is in."]
Item = Annotated[str, "The column of items, or of lists of items."]
MinSupport = Annotated[float, Range(0, 1), "The least share of the baskets."]
MinCount = Annotated[int | None, Range(1), "The least number of baskets. Overrides `min_support`."]
Products = Annotated[
    Rows | None, Reads(feeds.level_feeds), "A product table. A basket then also holds its items' ancestors."
]
Levels = Annotated[list[str] | None, "The taxonomy's columns, finest first. The first one holds the items."]
Value = Annotated[
    str | None, "An amount column. Adds `value`, the total of a rule's lines in the baskets that hold it."
]


@table_function(feeds.itemset_columns, unordered=True)
def frequent_itemsets(
    context: Context,
    t: Lines,
    basket: Basket = "basket",
    item: Item = "item",
    min_support: MinSupport = 0.01,
    min_count: MinCount = None,
    max_size: Annotated[int | None, Range(1), "The most items in a set."] = None,
    kind: Annotated[Literal["all", "closed", "maximal"], "Which of the frequent sets to return."] = "all",
    top: Annotated[int | None, Range(1), "Return only this many sets: the most frequent, then the smallest."] = None,
    taxonomy: Products = None,
    levels: Levels = None,
) -> Result:
    """The sets of items that many baskets hold.

    A set is 'closed' if no larger set has the same count, and 'maximal' if no larger set is frequent.

    Example:
        CREATE TABLE lines AS FROM (VALUES
            (1, 'bread'), (1, 'milk'), (2, 'bread'), (2, 'milk'), (2, 'jam'), (3, 'bread'), (3, 'jam'), (4, 'tea')
        ) t(basket, item);
        FROM frequent_itemsets('lines', min_support := 0.5) ORDER BY count DESC, items;
    """
    from dbmine.patterns.basket_input import BasketInput

    if len(t) == 0:
        return {}
    given, work = BasketInput(context, t, taxonomy), context.work
    miner = given.miner(min_support, min_count, may_spread=kind == "all" and top is None)
    try:
        found = miner.mine(work.free_rows, max_size, kind) if top is None else miner.best(top, max_size, kind)
    except TooMany:
        raise miner.explosion(work.max_results) from None
    return {"items": given.shown(found.items), "count": found.counts, "support": found.counts / len(miner.baskets)}


@table_function(feeds.rule_columns, unordered=True)
def association_rules(
    context: Context,
    t: Lines,
    basket: Basket = "basket",
    item: Item = "item",
    min_support: MinSupport = 0.01,
    min_count: MinCount = None,
    min_confidence: Annotated[float, Range(0, 1), "The least confidence."] = 0.5,
    min_lift: Annotated[float | None, Range(0), "The least lift."] = None,
    max_size: Annotated[int | None, Range(2), "The most items in a rule, both sides together."] = None,
    max_consequent: Annotated[int, Range(1), "The most items in a consequent."] = 1,
    consequents: Annotated[list[str | int | float | bool] | None, "The only items that a consequent may hold."] = None,
    drop_redundant: Annotated[bool, "Drop a rule when a shorter or more general one is as confident."] = False,
    value: Value = None,
    top: Annotated[int | None, Range(1), "Return only this many rules: the highest in lift, then the shortest."] = None,
    taxonomy: Products = None,
    levels: Levels = None,
    named: Annotated[Rows | None, Reads(feeds.consequent_feeds, sql=feeds.consequents_sql)] = None,
) -> Result:
    """Rules of the form "baskets that hold the antecedent also hold the consequent".

    `count` and `support` are of the baskets that hold both sides. `confidence` is their share of those that hold the
    antecedent, and `lift` is confidence over the consequent's own support. `p_value` is Fisher's one-sided test.

    Example:
        CREATE TABLE lines AS FROM (VALUES
            (1, 'bread'), (1, 'milk'), (2, 'bread'), (2, 'milk'), (2, 'jam'), (3, 'bread'), (3, 'jam'), (4, 'tea')
        ) t(basket, item);
        FROM association_rules('lines', min_support := 0.5, min_confidence := 0.6) ORDER BY lift DESC, antecedent;
    """
    from dbmine.patterns.basket_input import BasketInput
    from dbmine.patterns.measures import both_sides
    from dbmine.patterns.rule_search import find_rules
    from dbmine.patterns.rules import Demands

    if len(t) == 0:
        return {}
    given, work = BasketInput(context, t, taxonomy), context.work
    miner, allowed, totals = given.miner(min_support, min_count, may_spread=top is None), None, None
    if named is not None:
        allowed = np.zeros(miner.baskets.item_count, bool)
        allowed[given.codes(named["name"][named["name"] >= 0])] = True
    demands = Demands(min_confidence, min_lift or 0.0, max_size, max_consequent, allowed, drop_redundant)
    rules = find_rules(miner, demands, top)
    if value is not None:
        totals = np.zeros(len(rules))
        miner.count(both_sides(rules.antecedents, rules.consequents, work), totals)
    return _rule_result(context, given, rules, len(miner.baskets), totals)


@table_function(feeds.rule_columns, grouped="t", unordered=True)
def measure_rules(
    context: Context,
    rules: Annotated[Rows, Reads(feeds.side_feeds), "Rules, with the list columns `antecedent` and `consequent`."],
    t: Lines,
    basket: Basket = "basket",
    item: Item = "item",
    value: Value = None,
    taxonomy: Products = None,
    levels: Levels = None,
) -> Result:
    """The same rules, measured on other baskets, to see whether they hold up.

    Every rule comes back, with NULL for a measure that would divide by zero.

    Example:
        CREATE TABLE rules AS FROM (VALUES (['jam'], ['bread']), (['tea'], ['milk'])) t(antecedent, consequent);
        CREATE TABLE later AS
            FROM (VALUES (1, 'bread'), (1, 'jam'), (2, 'jam'), (2, 'milk'), (3, 'tea')) t(basket, item);
        FROM measure_rules('rules', 'later');
    """
    from dbmine.patterns.basket_input import BasketInput
    from dbmine.patterns.lists import stacked
    from dbmine.patterns.measures import Rules, both_sides

    if len(rules) == 0:
        return {}
    given, work = BasketInput(context, t, taxonomy), context.work
    antecedents, consequents = given.side(rules["antecedent"]), given.side(rules["consequent"])
    sets = stacked([both_sides(antecedents, consequents, work), antecedents, consequents])
    totals = None if value is None else np.zeros(len(rules))
    counts, total = given.count(sets, totals)
    return _rule_result(context, given, Rules(antecedents, consequents, counts.reshape(3, -1)), total, totals)


@table_function(feeds.recommendation_columns, grouped="t", unordered=True)
def recommend(
    context: Context,
    rules: Annotated[
        Rows,
        Reads(feeds.side_feeds, confidence=Number(nullable=False), lift=Number(optional=True)),
        "Rules, with the columns `antecedent`, `consequent`, `confidence` and perhaps `lift`.",
    ],
    t: Lines,
    basket: Basket = "basket",
    item: Item = "item",
    top: Annotated[int, Range(1), "The most items for one basket."] = 5,
    taxonomy: Products = None,
    levels: Levels = None,
) -> Result:
    """For each basket, the items that it lacks and that the rules suggest.

    Each item comes with its best rule, by confidence and then lift. `because` is that rule's antecedent.

    Example:
        CREATE TABLE rules AS FROM (VALUES (['jam'], ['bread'], 0.9, 1.5), (['bread', 'jam'], ['milk'], 0.6, 1.2))
            t(antecedent, consequent, confidence, lift);
        CREATE TABLE carts AS FROM (VALUES (1, 'jam'), (2, 'bread'), (2, 'jam'), (3, 'tea')) t(basket, item);
        FROM recommend('rules', 'carts') ORDER BY basket, confidence DESC;
    """
    from dbmine.patterns.basket_input import BasketInput
    from dbmine.patterns.recommending import recommendations

    if len(rules) == 0 or len(t) == 0:
        return {}
    given, work = BasketInput(context, in_memory(t, 24, context.work), taxonomy), context.work
    antecedents, consequents = given.side(rules["antecedent"]), given.side(rules["consequent"])
    confidences, lifts = rules["confidence"], np.full(len(rules), np.nan) if rules["lift"] is None else rules["lift"]
    baskets, items, chosen = recommendations(given.whole(), antecedents, consequents, confidences, lifts, top, work)
    return {
        "basket": baskets,
        "item": given.shown(items),
        "confidence": confidences[chosen],
        "lift": _nullable(lifts[chosen]),
        "because": given.shown(antecedents.take(chosen)),
    }


def _rule_result(context: Context, given: "BasketInput", rules: "Rules", total: int, totals: Array | None) -> Result:
    from dbmine.patterns.measures import measures

    numbers = measures(rules, total, context.work)
    return {
        "antecedent": given.shown(rules.antecedents),
        "consequent": given.shown(rules.consequents),
        "count": rules.counts[0],
        **{name: _nullable(values) for name, values in zip(feeds.MEASURES, numbers, strict=True)},
        **({} if totals is None else {"value": totals}),
    }


def _nullable(numbers: Array) -> Any:
    return pa.array(numbers, from_pandas=True)
