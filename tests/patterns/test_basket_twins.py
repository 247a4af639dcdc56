"""The basket functions beside brute force."""

import math
import random
from collections import Counter
from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dbmine.patterns import rule_search

PRODUCTS = [("a", "x", "p"), ("b", "x", "p"), ("c", "y", "p"), ("d", "z", "q"), ("e", None, "q"), ("unsold", "z", "q")]
ABOVE = {"sub=x": {"cat=p"}, "sub=y": {"cat=p"}, "sub=z": {"cat=q"}}
ABOVE |= {sku: {f"cat={cat}", *([f"sub={sub}"] if sub else [])} for sku, sub, cat in PRODUCTS}

baskets = st.lists(st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=7), min_size=1, max_size=14)
sides = st.lists(st.sampled_from([*"abcdez", "sub=x", "cat=q"]), max_size=3, unique=True).map(sorted).map(tuple)


class Shop:
    def __init__(self, load, baskets, is_tiered):
        self.lines = [(n, item, n + place / 4) for n, items in enumerate(baskets) for place, item in enumerate(items)]
        load("lines", "basket INTEGER, item VARCHAR, amount DOUBLE", self.lines)
        self.above, self.options = {}, {}
        if is_tiered:
            load("products", "sku VARCHAR, sub VARCHAR, cat VARCHAR", PRODUCTS)
            self.above, self.options = ABOVE, {"taxonomy": "products", "levels": ["sku", "sub", "cat"]}
        self.baskets = [self.implied(items) for items in baskets]

    def implied(self, items):
        return set(items).union(*(self.above.get(item, ()) for item in items))

    def count(self, items):
        return sum(basket.issuperset(items) for basket in self.baskets)

    def value(self, items):
        held = [line for line in self.lines if self.baskets[line[0]].issuperset(items)]
        return sum(amount for _, item, amount in held if self.implied([item]) & set(items))

    def frequent(self, least):
        counts = Counter(items for basket in self.baskets for items in subsets(sorted(basket)))
        return {
            items: count
            for items, count in counts.items()
            if count >= least and not any(self.above.get(item, set()).intersection(items) for item in items)
        }

    def measures(self, antecedent, consequent):
        n, both = len(self.baskets), self.count(antecedent + consequent)
        a, c = self.count(antecedent), self.count(consequent)
        tail = sum(math.comb(c, k) * math.comb(n - c, a - k) for k in range(both, a + 1)) / math.comb(n, a)
        conviction = None if a == 0 else math.inf if both == a else (1 - c / n) / (1 - both / a)
        lift = both * n / (a * c) if a * c else None
        numbers = both, both / n, both / a if a else None, lift, both / n - a * c / n / n, conviction, tail
        return pytest.approx((*numbers, self.value(antecedent + consequent)))


def subsets(items):
    return (chosen for size in range(1, len(items) + 1) for chosen in combinations(items, size))


def condensed(frequent, kind):
    covered = {
        items[:at] + items[at + 1 :]
        for items, count in frequent.items()
        for at in range(len(items))
        if kind == "maximal" or (kind == "closed" and frequent.get(items[:at] + items[at + 1 :]) == count)
    }
    return {items: count for items, count in frequent.items() if items not in covered}


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@given(baskets, st.booleans(), st.integers(1, 3), st.none() | st.integers(1, 4), st.none() | st.integers(1, 12))
def test_itemsets(load, call, kind, baskets, is_tiered, least, max_size, top):
    shop = Shop(load, baskets, is_tiered)
    expected = {
        items: n for items, n in condensed(shop.frequent(least), kind).items() if len(items) <= (max_size or 99)
    }
    got = call("frequent_itemsets", "lines", min_count=least, kind=kind, max_size=max_size, top=top, **shop.options)
    assert len(set(got)) == len(got)
    assert set(got) <= {(items, count, count / len(baskets)) for items, count in expected.items()}
    merits = sorted((-count, len(items)) for items, count in expected.items())
    assert sorted((-count, len(items)) for items, count, _ in got) == merits[:top]


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize(("item_count", "length", "least"), [(150, 6, 3), (14, 7, 300)], ids=["sparse", "dense"])
def test_itemsets_of_enough_baskets_for_threads_and_long_bitsets(load, call, kind, item_count, length, least):
    draw = random.Random(1)
    made = [{f"i{int(item_count * draw.random() ** 1.5)}" for _ in range(length)} for _ in range(8000)]
    shop = Shop(load, made, False)
    expected = condensed(shop.frequent(least), kind)
    assert {row[0]: row[1] for row in call("frequent_itemsets", "lines", min_count=least, kind=kind)} == expected


@pytest.mark.parametrize("at_once", [10**6, 5], ids=["at once", "size by size"])
@given(baskets, st.booleans(), st.booleans(), st.data())
def test_rules(load, call, monkeypatch, at_once, baskets, is_tiered, drop_redundant, data):
    monkeypatch.setattr(rule_search, "ITEMSETS_AT_ONCE", at_once)
    shop = Shop(load, baskets, is_tiered)
    options = {
        "min_count": data.draw(st.integers(1, 3)),
        "min_confidence": data.draw(st.sampled_from([0, 0.4, 0.6, 1])),
        "min_lift": data.draw(st.sampled_from([0, 1, 1.2])),
        "max_size": data.draw(st.none() | st.integers(2, 4)),
        "max_consequent": data.draw(st.integers(1, 3)),
        "consequents": data.draw(st.none() | sides.map(list)),
        "top": data.draw(st.integers(1, 20) if at_once == 5 else st.none() | st.integers(1, 20)),
    }
    frequent, rules = shop.frequent(options["min_count"]), {}
    for items, count in frequent.items():
        for consequent in subsets(items) if len(items) <= (options["max_size"] or 99) else ():
            antecedent = tuple(item for item in items if item not in consequent)
            is_allowed = options["consequents"] is None or set(consequent) <= set(options["consequents"])
            if antecedent and is_allowed and len(consequent) <= options["max_consequent"]:
                confidence = Fraction(count, frequent[antecedent])
                lift = confidence * len(baskets) / frequent[consequent]
                if confidence >= Fraction(str(options["min_confidence"])) and lift >= Fraction(
                    str(options["min_lift"])
                ):
                    rules[antecedent, consequent] = confidence, (-lift, len(items), -count, antecedent, consequent)

    def is_redundant(antecedent, consequent):
        others = [(other, consequent) for other in subsets(sorted(shop.implied(antecedent))) if other != antecedent]
        return any(rules[other][0] >= rules[antecedent, consequent][0] for other in others if other in rules)

    kept = [rule for rule in rules if not (drop_redundant and is_redundant(*rule))]
    got = call("association_rules", "lines", value="amount", drop_redundant=drop_redundant, **options, **shop.options)
    assert sorted(row[:2] for row in got) == sorted(sorted(kept, key=lambda rule: rules[rule][1])[: options["top"]])
    for row in got[:30]:
        assert row[2:] == shop.measures(*row[:2])


@given(baskets, st.booleans(), st.lists(st.tuples(sides, sides), max_size=6))
def test_measure_rules(load, call, baskets, is_tiered, rules):
    shop = Shop(load, baskets, is_tiered)
    load("rules", "antecedent VARCHAR[], consequent VARCHAR[]", [(list(a), list(c)) for a, c in rules])
    got = call("measure_rules", "rules", "lines", value="amount", **shop.options)
    assert sorted(row[:2] for row in got) == sorted(rules)
    for row in got:
        assert row[2:] == shop.measures(*row[:2])


def test_measure_rules_on_several_blocks_of_baskets(load, call):
    draw = random.Random(2)
    shop = Shop(load, [draw.sample("abcde", 4) for _ in range(6000)], False)
    load("rules", "antecedent VARCHAR[], consequent VARCHAR[]", [(["a", "b"], ["c"]), (["e"], ["d"])])
    got = call("measure_rules", "rules", "lines", value="amount")
    assert [(row[2], row[-1]) for row in sorted(got)] == [(shop.count(s), shop.value(s)) for s in ("abc", "de")]


@given(
    baskets,
    st.booleans(),
    st.lists(st.tuples(sides, sides, st.sampled_from([0.5, 0.7]), st.sampled_from([1.0, 2.0])), max_size=12),
    st.integers(1, 4),
)
def test_recommend(load, call, baskets, is_tiered, rules, top):
    shop = Shop(load, baskets, is_tiered)
    columns = "antecedent VARCHAR[], consequent VARCHAR[], confidence DOUBLE, lift DOUBLE"
    load("rules", columns, [(list(a), list(c), *numbers) for a, c, *numbers in rules])
    offers = sorted((-conf, -lift, len(a), item, a) for a, c, conf, lift in rules for item in c)
    expected = []
    for number, basket in enumerate(shop.baskets):
        best = {}
        for confidence, lift, _, item, because in offers:
            if basket.issuperset(because) and item not in basket:
                best.setdefault(item, (number, item, -confidence, -lift, because))
        expected += list(best.values())[:top]
    assert sorted(call("recommend", "rules", "lines", top=top, **shop.options)) == sorted(expected)
