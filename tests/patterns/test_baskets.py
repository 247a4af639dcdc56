"""Worked examples, awkward data and limits for the basket functions."""

from datetime import date

import duckdb
import pytest
from scipy.stats import hypergeom


@pytest.fixture
def hardware(load):
    mixes = {"hnl": 5, "hn": 10, "nl": 5, "hl": 5, "h": 30, "n": 60, "l": 5, "o": 880}
    names = {"h": "hammer", "n": "nails", "l": "lumber", "o": "other"}
    baskets = [mix for mix, count in mixes.items() for _ in range(count)]
    load("lines", "basket INT, item VARCHAR", [(n, names[each]) for n, mix in enumerate(baskets) for each in mix])


@pytest.fixture
def wholesale(sql):
    """Thirty baskets of the same 300 items, among 20,000 of up to four."""
    sql("""CREATE TABLE lines AS
           SELECT b AS basket, (hash(b, n) % 2000)::INT AS item FROM range(20000) x(b), range(4) y(n)
           UNION ALL SELECT -1 - b, n FROM range(30) x(b), range(300) y(n)
           UNION ALL SELECT b, 5000 + n FROM range(100) x(b), range(2) y(n)""")


def test_hammer_and_nails(call, hardware):
    rules = {row[:2]: row[2:] for row in call("association_rules", "lines", min_count=5, min_confidence=0.3)}
    assert rules[("hammer",), ("nails",)][:4] == (15, 0.015, 0.3, 3.75)
    assert rules[("hammer", "nails"), ("lumber",)][:4] == (5, 0.005, 1 / 3, 50 / 3)
    assert rules[("hammer",), ("nails",)][-1] == pytest.approx(hypergeom.sf(14, 1000, 50, 80), rel=1e-9)


@pytest.mark.parametrize(("count", "total", "share"), [(7, 25, "0.28"), (7, 100, "0.07"), (5, 6, "5 / 6")])
def test_thresholds_are_inclusive(sql, count, total, share):
    sql(f"CREATE TABLE t AS SELECT if(range < {count}, ['always', 'x'], ['always']) AS item FROM range({total})")
    assert sql(f"SELECT items, count FROM frequent_itemsets('t', min_support := {share}) ORDER BY items") == [
        (["always"], total),
        (["always", "x"], count),
        (["x"], count),
    ]
    assert sql(f"SELECT count(*) FROM association_rules('t', min_confidence := {share}, min_lift := 1)") == [(2,)]
    assert sql(f"SELECT items FROM frequent_itemsets('t', min_support := {share} + 1e-12)") == [(["always"],)]


def test_an_empty_list_is_a_basket_and_a_null_is_not(sql):
    sql("CREATE TABLE t AS FROM (VALUES ([2, 1, 1, NULL]), ([]), (NULL)) t(item)")
    assert sql("FROM frequent_itemsets('t', kind := 'maximal')") == [([1, 2], 1, 0.5)]


def test_no_hidden_limit_on_length(sql):
    sql("CREATE TABLE t AS SELECT range(16) AS item")
    assert sql("SELECT count(*), max(len(items)) FROM frequent_itemsets('t')") == [(2**16 - 1, 16)]


def test_many_baskets_of_many_products_need_little_memory(sql):
    sql("CREATE VIEW t AS SELECT range // 2 AS basket, range % 100000 AS item FROM range(400000)")
    sql("SET memory_limit = '100MB'")
    assert sql("SELECT count(*), min(count) FROM frequent_itemsets('t', min_count := 2)") == [(150_000, 4)]


@pytest.mark.parametrize("function", ["frequent_itemsets", "association_rules"])
def test_wholesale_baskets_are_named_as_the_cause(call, sql, wholesale, function):
    sql("SET memory_limit = '100MB'")
    with pytest.raises(duckdb.InvalidInputException, match=r"30 large baskets.*max_size or top.*above 30.*max_results"):
        call(function, "lines", min_count=20)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_wholesale_baskets_that_all_differ(call, sql, kind):
    sql("""CREATE TABLE lines AS SELECT i // 5 AS basket, (hash(i) % 3000)::INT AS item FROM range(100000) t(i)
           UNION ALL SELECT -1 - b, i FROM range(30) a(b), range(400) c(i) WHERE hash(b, i) % 10 < 9""")
    with pytest.raises(duckdb.InvalidInputException, match=rf"{kind} itemsets.*30 large baskets.*max_size or top"):
        call("frequent_itemsets", "lines", min_count=20, kind=kind)
    assert len(call("frequent_itemsets", "lines", min_count=20, kind=kind, top=100)) == 100
    assert {len(row[0]) for row in call("frequent_itemsets", "lines", min_count=20, kind=kind, max_size=1)} == {1}


def test_a_long_search_goes_on_after_its_estimate(sql):
    sql("CREATE TABLE t AS SELECT b AS basket, i AS item FROM range(21) x(b), range(21) y(i) WHERE b <> i")
    assert sql("SELECT count(*) FROM frequent_itemsets('t', min_count := 1, kind := 'closed')") == [(2**21 - 2,)]


def test_options_that_tame_wholesale_baskets(call, wholesale):
    pairs = call("frequent_itemsets", "lines", min_count=20, max_size=2)
    assert sum(len(items) == 2 for items, _, _ in pairs) == 300 * 299 // 2 + 1
    best = call("frequent_itemsets", "lines", min_count=20, top=5000)
    common = call("frequent_itemsets", "lines", min_count=31)
    assert sorted(row for row in best if row[1] > 30) == sorted(common)
    assert len(best) == 5000
    assert max(len(items) for items, count, _ in best if count <= 30) == 2
    assert max(len(row[0]) for row in call("frequent_itemsets", "lines", min_count=20, kind="maximal")) == 300
    assert [row[:2] for row in call("association_rules", "lines", min_count=20, consequents=[5001])] == [
        ((5000,), (5001,))
    ]
    rarest = min(count for items, count, _ in pairs if len(items) == 1 and items[0] < 300)
    assert [row[5] for row in call("association_rules", "lines", min_count=20, top=7)] == [20030 / rarest] * 7


def test_ties_under_top_fall_the_same_way(call, sql, wholesale):
    first = call("frequent_itemsets", "lines", min_count=20, top=5000)
    sql("SET threads = 3; CREATE OR REPLACE TABLE lines AS FROM lines ORDER BY hash(basket, item)")
    assert sorted(call("frequent_itemsets", "lines", min_count=20, top=5000)) == sorted(first)


def test_memory_limit_holds(call, sql):
    sql("CREATE TABLE t AS SELECT range(23) AS item; SET memory_limit = '50MB'")
    with pytest.raises(duckdb.InvalidInputException, match=r"memory_limit.*max_size"):
        call("frequent_itemsets", "t")


def test_consequents_are_read_in_the_items_type(sql):
    sql("CREATE TABLE t AS SELECT [DATE '2024-01-01', DATE '2024-01-02'] AS item")
    found = sql("SELECT consequent FROM association_rules('t', consequents := ['2024-1-2', 'it''s no date'])")
    assert found == [([date(2024, 1, 2)],)]


def test_rules_keep_to_their_store(sql):
    sql("""CREATE TABLE t AS
               FROM (VALUES ('n', 1, 'a'), ('n', 1, 'b'), ('s', 2, 'a'), ('s', 2, 'c')) t(store, basket, item);
           CREATE TABLE rules AS FROM association_rules('t', group_by := ['store']);
           CREATE VIEW carts AS FROM t WHERE item = 'a'""")
    assert sql("SELECT store, item FROM recommend('rules', 'carts', group_by := 'store') ORDER BY 1") == [
        ("n", "b"),
        ("s", "c"),
    ]
    assert sql("FROM measure_rules('rules', 't', group_by := 'store') ORDER BY ALL") == sql("FROM rules ORDER BY ALL")


def test_a_group_name_that_recurs_is_under_no_category(sql):
    sql("""CREATE TABLE products AS FROM (VALUES (1, 'other', 'food'), (2, 'other', 'tools')) t(sku, sub, cat);
           CREATE TABLE t AS FROM (VALUES (1, 1), (2, 2)) t(basket, item)""")
    found = sql("SELECT items FROM frequent_itemsets('t', taxonomy := 'products', levels := ['sku', 'sub', 'cat'])")
    assert sorted(items for (items,) in found if len(items) > 1) == [
        ["cat=food", "sub=other"],
        ["cat=tools", "sub=other"],
    ]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("frequent_itemsets('t', taxonomy := 'products')", "taxonomy needs levels"),
        ("frequent_itemsets('t', levels := ['sku', 'cat'])", "Pass that table as taxonomy"),
        ("frequent_itemsets('t', taxonomy := 'products', levels := ['sku', 'cta'])", "no column 'cta'.*levels"),
        ("frequent_itemsets('t', taxonomy := 'products', levels := ['sku', 'cat'])", "'cat=x' names both"),
        ("association_rules('t', value := 'amount')", "'amount' holds NaN"),
        ("association_rules('(SELECT [item] AS item, amount FROM t)', value := 'amount')", "item is a list"),
        ("measure_rules('(SELECT 1 AS antecedent, 2 AS consequent)', 't')", "'antecedent' must be a list"),
    ],
)
def test_clear_errors(sql, query, message):
    sql("""CREATE TABLE t AS SELECT 1 AS basket, 'cat=x' AS item, 'nan'::DOUBLE AS amount;
           CREATE TABLE products AS SELECT 'a' AS sku, 'x' AS cat""")
    with pytest.raises(duckdb.InvalidInputException, match=message):
        sql(f"FROM {query}")


def test_large_results_of_text_under_a_correlated_call(sql):
    sql("CREATE TABLE t AS SELECT 'item ' || chr(97 + range::INT) AS item, 1 AS basket, range AS n FROM range(13)")
    found = sql("""SELECT size, (SELECT count(DISTINCT items) FROM frequent_itemsets('(FROM t WHERE n < size)'))
                   FROM (VALUES (12), (13), (2)) sizes(size) ORDER BY size""")
    assert found == [(2, 3), (12, 4095), (13, 8191)]
