import duckdb
import numpy as np
import pytest
from pytest import approx


def table(sql, name, columns, rows):
    marks = ", ".join(["(" + ", ".join("?" * len(rows[0])) + ")"] * len(rows))
    sql(f"CREATE OR REPLACE TABLE {name} AS FROM (VALUES {marks}) t({columns})", *(x for row in rows for x in row))


def power_method(matrix):
    vector = np.ones(len(matrix))
    for _ in range(2000):
        value, vector = (matrix @ vector).sum() / vector.sum(), matrix @ vector / (matrix @ vector).sum()
    return value, vector


@pytest.mark.parametrize("seed", range(4))
def test_judges_with_gaps_match_the_twin(sql, seed):
    random, size = np.random.default_rng(seed), 6
    given = {
        (judge, a, b): float(random.choice([1 / 5, 1 / 2, 1, 3, 7]))
        for judge, a, b in np.ndindex(3, size, size)
        if a != b and (random.random() < 0.15 * seed or (judge, b) == (0, a + 1))
    }
    given |= {(judge, a, b): 1.1 / given[judge, b, a] for judge, a, b in given if a > b and (judge, b, a) in given}
    table(sql, "t", "judge, first, second, ratio", [(*key, ratio) for key, ratio in given.items()])
    filled = {(judge, b, a): 1 / ratio for (judge, a, b), ratio in given.items()} | given
    matrix = np.eye(size)
    for a, b in np.ndindex(size, size):
        if ratios := [ratio for key, ratio in filled.items() if key[1:] == (a, b)]:
            matrix[a, b] = np.prod(ratios) ** (1 / len(ratios))
        elif a != b:
            matrix[a, a] += 1
    value, weights = power_method(matrix)
    ratio = approx(max(value - size, 0) / (size - 1) / 1.25, abs=1e-9)
    assert sql("FROM ahp('t', voter := 'judge') ORDER BY item") == [
        (None, item, approx(weight), approx(weight), ratio) for item, weight in enumerate(weights)
    ]


def test_a_long_chain_keeps_its_smallest_weights(sql):
    found = sql("SELECT weight FROM ahp('(SELECT i AS first, i + 1 AS second, 9 AS ratio FROM range(40) r(i))')")
    assert [weight * 9.0**place for place, (weight,) in enumerate(found)] == approx([8 / 9] * 41)


def test_ratios_may_be_fractions_in_text_and_null_is_no_comparison(sql):
    table(sql, "t", "first, second, ratio", [("a", "b", "1/3"), ("b", "c", " 3 "), ("a", "c", None), ("c", "a", "")])
    assert sql("SELECT item, weight FROM ahp('t')") == [("b", approx(0.6)), ("a", approx(0.2)), ("c", approx(0.2))]


HIERARCHY = [
    ("goal", "Cost", "quality", 3),
    ("Cost", "price", "fuel", 2),
    ("price", "x", "y", 4),
    ("fuel", "x", "y", 1),
    ("quality", "x", "y", 0.25),
]


def test_totals_sum_over_all_branches(sql):
    table(sql, "t", "parent, first, second, ratio", HIERARCHY)
    found = {row[:2]: row[2:] for row in sql("FROM ahp('t', parent := 'parent')")}
    assert len(found) == 12
    assert found["Cost", "price"] == approx((2 / 3, 0.5, 0))
    assert found["price", "y"] == approx((0.2, 0.1, 0))
    assert (found[None, "x"], found[None, "y"]) == (approx((0.575, 0.575, 0)), approx((0.425, 0.425, 0)))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (("fuel", "x", "z", 0), "under 'fuel', 'x' against 'z' has the ratio 0. A ratio must be positive"),
        (("fuel", "x", "z", float("inf")), "under 'fuel', 'x' against 'z' has the ratio inf"),
        (("fuel", "x", "x", 2), "under 'fuel', 'x' against 'x' has the ratio 2. An item equals itself"),
        (("fuel", "x", "y", 2), "under 'fuel', 'x' against 'y' is given twice"),
        (("fuel", "v", "w", 2), "under 'fuel', no chain of comparisons connects 'v' with 'x'"),
        (("fuel", "x", "Cost", 2), "the hierarchy goes round in a circle: 'Cost' > 'fuel' > 'Cost'"),
        (("fuell", "x", "y", 2), "the hierarchy has more than one goal: neither 'fuell' nor 'goal'"),
    ],
)
def test_bad_comparisons_are_named(sql, extra, message):
    table(sql, "t", "parent, first, second, ratio", [*HIERARCHY, extra])
    with pytest.raises(duckdb.InvalidInputException, match=f"ahp: {message}"):
        sql("FROM ahp('t', parent := 'parent')")


@pytest.fixture
def offers(sql):
    rows = [("a", 120, 7, 5), ("b", 100, 4, 9), ("c", 150, 9, 5), ("d", 120, 7, 5)]
    table(sql, "offers", 'name, "Price", quality, fuel', rows)


def utilities(sql, arguments, relation="offers"):
    return [value for (value,) in sql(f"SELECT utility FROM maut('{relation}', {arguments})")]


def test_utilities_are_weighted_shares_of_each_range(sql, offers):
    assert sql(
        "SELECT name, utility, place FROM maut('offers', {'price': 3, 'quality': 1}, minimize := ['PRICE'])"
    ) == [
        ("a", approx(0.6), 2),
        ("b", 0.75, 1),
        ("c", 0.25, 4),
        ("d", approx(0.6), 2),
    ]
    assert utilities(sql, "{'price': 1}, ['price'], ranges := {'price': [110, 210]}") == approx([0.9, 1, 0.6, 0.9])


def test_criteria_may_be_constant_null_boolean_ordered_or_dates(sql):
    sql("""CREATE TYPE grade AS ENUM ('low', 'mid', 'high');
        CREATE TABLE t(same INT, gap INT, flag BOOLEAN, grade grade, day DATE);
        INSERT INTO t VALUES (1, 1, true, 'high', '2020-01-01'), (1, NULL, false, 'low', '2020-01-05'),
            (1, 3, false, 'mid', '2020-01-02')""")
    expected = {"same": [1, 1, 1], "gap": [0, 0, 1], "flag": [1, 0, 0], "grade": [1, 0, 0.5], "day": [0, 1, 0.25]}
    assert {name: utilities(sql, f"{{'{name}': 1}}", "t") for name in expected} == expected


def test_ahp_weights_feed_maut_at_the_finest_level_that_has_columns(sql, offers):
    table(sql, "t", "parent, first, second, ratio", HIERARCHY)
    sql("CREATE TABLE w AS FROM ahp('t', parent := 'parent')")
    assert utilities(sql, "'w'") == approx(utilities(sql, "{'price': 0.5, 'fuel': 0.25, 'quality': 0.25}"))
    assert utilities(sql, "'w'", "(SELECT price AS cost, quality FROM offers)") == approx(
        utilities(sql, "{'price': 3, 'quality': 1}")
    )
    flat = "'(FROM ahp(''(SELECT ''''price'''' AS first, ''''fuel'''' AS second, 4 AS ratio)''))'"
    assert utilities(sql, flat) == approx(utilities(sql, "{'price': 4, 'fuel': 1}"))
    with pytest.raises(duckdb.InvalidInputException, match="maut: weights has 'fuel', but t has no column"):
        utilities(sql, "'w'", "(SELECT price, quality FROM offers)")


def test_each_group_takes_its_own_weights(sql, offers):
    table(sql, "w", "team, item, weight", [(1, "price", 1), (None, "fuel", 1)])
    sql("CREATE TABLE t AS FROM offers, unnest([1, NULL]) teams(team)")
    best = "SELECT team, name FROM maut('t', 'w', group_by := ['team']) WHERE place = 1 ORDER BY team"
    assert sql(best) == [(1, "c"), (None, "b")]
    sql("DELETE FROM w WHERE team = 1")
    with pytest.raises(duckdb.InvalidInputException, match="maut: where team = 1: weights has no rows"):
        sql(best)


def test_polano_grades_in_either_direction(sql, offers):
    sql("INSERT INTO offers (name) VALUES ('e')")
    found = sql(
        "SELECT grades.price, grades['quality'] FROM polano('offers', {'price': [150, 100], 'quality': [4, 7]})"
    )
    assert found == [("fair", "good"), ("good", "poor"), ("poor", "good"), ("fair", "good"), (None, None)]
    edge = "(SELECT 0.1::FLOAT AS x, ''nan''::DOUBLE AS y)"
    assert sql(f"SELECT grades FROM polano('{edge}', {{'x': [0.1, 0.5], 'y': [0, 1]}})") == [
        ({"x": "poor", "y": None},)
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("maut('offers', {'prize': 1})", "t has no column 'prize'.*Did you mean 'Price' for weights"),
        ("maut('offers', {'price': -1})", "weights gives 'price' -1"),
        ("maut('offers', {'price': 0})", "weights must give some column a weight above 0"),
        ("maut('offers', {'name': 1})", "criterion 'name' must be numeric"),
        ("maut('offers', {'price': 1}, ranges := {'price': [2, 1]})", r"ranges takes \[low, high\]"),
        ("maut('(SELECT 1 / 0 AS x)', {'x': 1})", "column 'x' holds inf"),
        ("maut('offers', '(SELECT ''name'' AS item, 1 AS weight)')", "weights has 'name', but t has no column of num"),
        ("maut('offers', '(SELECT ''fuel'' AS item, 1 AS weight FROM range(2))')", "weights has 'fuel' twice"),
        ("polano('offers', {'price': [1, 1]})", "thresholds for 'price' must be two different numbers"),
    ],
)
def test_bad_criteria_are_named(sql, offers, call, message):
    with pytest.raises(duckdb.InvalidInputException, match=f"{call.partition('(')[0]}: {message}"):
        sql(f"SELECT count(*) FROM {call}")


@pytest.mark.parametrize("ratio", [9, 0.1])
def test_a_pair_that_contradicts_itself_is_refused(sql, ratio):
    rows = f"(FROM (VALUES ('a', 'b', {ratio}), ('b', 'a', {ratio})) t(first, second, ratio))"
    with pytest.raises(duckdb.InvalidInputException, match=f"'a' against 'b' has the ratio {ratio}, but the other way"):
        sql("FROM ahp(?)", rows)


def test_weights_may_be_json(sql):
    rows = "(FROM (VALUES (1, 5), (2, 3)) t(price, size))"
    assert sql("SELECT utility FROM maut(?, ?)", rows, ' {"price": 3, "size": 1}') == [(0.25,), (0.75,)]
    for wrong in "{price: 1}", '{"price": [1]}':
        with pytest.raises(duckdb.InvalidInputException, match="maut: weights must be JSON"):
            sql("FROM maut(?, ?)", rows, wrong)
