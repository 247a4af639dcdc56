import math

import numpy as np
import pytest
from scipy import stats


def bins(sql, values, arguments):
    sql("CREATE OR REPLACE TABLE t AS SELECT unnest(range(len($1))) AS id, unnest($1) AS x, x > 6 AS y", values)
    return [row[0] for row in sql(f"SELECT x FROM discretize('t', ['x'], {arguments}) ORDER BY id")]


@pytest.mark.parametrize(
    ("values", "arguments", "expected"),
    [
        ([0, 0.1, 0.3, 0.99, 1, None, math.nan, -math.inf, math.inf], "bins := 10", [0, 1, 3, 9, 9, None, None, 0, 9]),
        ([-1.7e308, 0, 1.7e308], "bins := 3", [0, 1, 2]),
        ([4, 4], "'width'", [0, 0]),
        ([4, 4], "'frequency'", [0, 0]),
        ([0, *[1] * 9], "'frequency', 2", [0, *[1] * 9]),
        ([*[0] * 8, 1, 2], "'frequency'", [*[0] * 8, 1, 1]),
        ([1, 2, 3, 50, 52, 200, None], "'kmeans', 3", [0, 0, 0, 1, 1, 2, None]),
        (list(range(20)), "target := 'y'", [0] * 7 + [1] * 13),
        ([9, 1, 7, 6, None], "'boolean', target := 'y'", [1, 0, 1, 0, None]),
        ([0, 1, 10, None], "labels := true", ["[0, 1]", "[0, 1]", "10", None]),
    ],
)
def test_known_bins(sql, values, arguments, expected):
    assert bins(sql, values, arguments) == expected


@pytest.mark.parametrize("count", [2, 3, 10, 30, 70])
def test_frequency_bins_are_equally_full(sql, count):
    assert bins(sql, [value**2 for value in range(210)], f"'frequency', {count}") == [
        value * count // 210 for value in range(210)
    ]


def test_dates_and_text_are_labelled_as_they_are_written(sql, zoo):
    found = sql("SELECT day, digits FROM discretize('zoo', ['day', 'digits'], bins := 2, labels := true) WHERE id = 1")
    assert found == [("[2020-01-02, 2024-08-08]", "[0, 19]")]


def test_weight_of_evidence_of_known_counts(sql):
    sql("""CREATE TABLE t AS SELECT home, age, paid, 1 AS constant, uuid()::VARCHAR AS id FROM (VALUES
        ('owns', '30', 'yes', 30), ('owns', '50', 'no', 10), ('rents', '30', 'yes', 18), ('rents', '20', 'no', 40),
        (NULL, '?', 'yes', 2), ('owns', '20', NULL, 9)) v(home, age, paid, n), unnest(range(n))""")
    found = sql("FROM weight_of_evidence('t', 'paid')")
    assert [row[:3] for row in found] == [
        *[("home", "owns", 40), ("home", "rents", 58), ("home", None, 2)],
        *[("age", "20", 40), ("age", "30", 48), ("age", "50", 10), ("age", None, 2)],
    ]
    yes, no = np.array([30, 18, 2.5]) / 50, np.array([10, 40, 0.5]) / 50
    assert [row[3] for row in found[:3]] == pytest.approx(np.log(yes / no))
    assert [row[4] for row in found[:3]] == pytest.approx([(yes - no) @ np.log(yes / no)] * 3)
    flipped = sql("SELECT -woe FROM weight_of_evidence('t', 'paid', ['home'], positive := 'no')")
    assert np.ravel(flipped) == pytest.approx(np.log(yes / no))


@pytest.mark.parametrize(("method", "twin"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)])
def test_correlations(sql, method, twin):
    a, b = np.random.default_rng(0).integers(0, 9, (2, 200))
    sql(
        "CREATE TABLE t AS SELECT unnest(?) AS a, unnest(?)::VARCHAR AS b, 'x' || a AS word, 0.1::DOUBLE AS same",
        a,
        a + b,
    )
    assert sql("FROM correlations('t', method := ?)", method) == [
        ("a", "b", pytest.approx(twin(a, a + b).statistic)),
        ("a", "same", None),
        ("b", "same", None),
    ]


def test_correlations_use_the_rows_that_have_both(sql):
    rows = "(FROM (VALUES (1, 2, 'inf'::DOUBLE), (2, 4, 5), (3, NULL, 4), (4, 8, 3), (NULL, 0, 'nan')) t(a, b, c))"
    assert [row[2] for row in sql("FROM correlations(?)", rows)] == pytest.approx([1, -1, -1])


def test_spearman_ranks_within_the_rows_that_have_both_values(sql):
    random = np.random.default_rng(1)
    x = np.where(random.random((4, 60)) < [[0], [0.3], [0], [0.5]], np.nan, random.integers(0, 9, (4, 60)))
    columns = ", ".join(f'unnest(?) AS "{place}"' for place in range(4))
    sql(f"CREATE TABLE t AS SELECT unnest(range(60)) // 30 AS half, {columns}", *x.tolist())
    found = sql("FROM correlations('t', method := 'spearman', group_by := ['half'])")
    assert len(found) == 12
    for half, one, other, correlation in found:
        a, b = x[[int(one), int(other)], 30 * half : 30 * half + 30]
        assert correlation == pytest.approx(stats.spearmanr(a, b, nan_policy="omit").statistic)
    rows = "(VALUES (1, 1), (2, 2), (3, NULL), (4, NULL), (7, 3))"
    assert sql("SELECT correlation FROM correlations(?, method := 'spearman')", rows) == [(pytest.approx(1),)]
