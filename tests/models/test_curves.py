"""Confusion matrices, gains and ROC curves, against plain loops."""

import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

SCORED = st.lists(
    st.tuples(st.integers(0, 6), st.booleans(), st.integers(1, 4), st.integers(0, 9)), min_size=1, max_size=30
).map(lambda rows: [*rows, (3, True, 1, 5), (2, False, 1, 5)])


def load(sql, rows):
    sql("CREATE OR REPLACE TABLE t AS FROM (VALUES " + ", ".join(map(str, rows)) + ") t(score, y, spend, worth)")


def test_a_confusion_matrix_is_worth_its_rows_values(sql):
    cells = "('a', 'a', 100, 10), ('b', 'b', 23, 10), ('a', 'b', 5, -5), ('b', 'a', 12, -10), ('c', 'a', 10, -20)"
    sql(f"CREATE TABLE costs AS FROM (VALUES {cells}) t(actual, predicted, n, value)")
    sql("CREATE TABLE t AS SELECT actual, predicted AS prediction FROM costs, range(n) UNION ALL VALUES ('c', 'c')")
    found = sql("FROM confusion_matrix('t', 'actual', costs := 'costs')")
    assert found[:2] == [("a", "a", 100, 1000), ("a", "b", 5, -25)]
    assert found[-1] == ("c", "c", 1, 0)
    assert sum(value for *_, value in found) == 885
    assert sql("FROM confusion_matrix('t', 'actual') LIMIT 1") == [("a", "a", 100, None)]


@given(rows=SCORED, bins=st.integers(1, 12))
def test_gains(sql, rows, bins):
    load(sql, rows)
    amounts = {score: [(y, spend, y * worth) for own, y, spend, worth in rows if own == score] for score, *_ in rows}
    shared = np.array([np.mean(amounts[score], axis=0) for score, *_ in sorted(rows, reverse=True)])
    rate, expected, end = shared[:, 0].mean(), [], 0
    for number, part in enumerate(np.array_split(shared, min(bins, len(rows))), 1):
        hits, spent, earned = shared[: (end := end + len(part))].sum(axis=0)
        lifts = part[:, 0].mean() / rate, hits / end / rate
        expected.append(
            (number, len(part), part[:, 0].sum(), hits / rate / len(rows), *lifts, earned - spent, earned / spent - 1)
        )
    found = sql(f"FROM gains('t', 'y', bins := {bins}, cost := 'spend', revenue := 'worth')")
    assert np.array(found) == pytest.approx(np.array(expected))


@given(rows=SCORED)
def test_roc_curve(sql, rows):
    load(sql, rows)
    positives, expected = sum(row[1] for row in rows), []
    for threshold in sorted({row[0] for row in rows}, reverse=True):
        chosen = [y for score, y, *_ in rows if score >= threshold]
        hits = sum(chosen)
        rates = hits / positives, (len(chosen) - hits) / (len(rows) - positives)
        expected.append((threshold, *rates, hits / len(chosen), 5 * hits - 2 * len(chosen)))
    assert np.array(sql("FROM roc_curve('t', 'y', cost := 2, revenue := 5)")) == pytest.approx(np.array(expected))


def test_the_positive_class_is_the_whole_tables(sql):
    sql("CREATE TABLE t AS FROM (VALUES (1, 'no', 0.2), (2, 'no', 0.3), (2, 'yes', 0.9)) t(g, y, score)")
    assert sql("SELECT g, positives, gain, profit FROM gains('t', 'y', bins := 1, group_by := 'g')") == [
        (1, 0, None, None),
        (2, 1, 1, None),
    ]
    assert sql("SELECT positives FROM gains('t', 'y', bins := 1, positive := 'no')") == [(2,)]


def test_rows_from_predict_are_ranked_for_the_right_class(sql, trained):
    def top_lift(actual, more=""):
        return sql(f"SELECT lift FROM gains('scored', '{actual}', bins := 5 {more}) WHERE bin = 1")[0][0]

    trained("logistic", more=", positive := 'no'")
    sql("CREATE TABLE scored AS FROM predict('model', 'new')")
    assert top_lift("churned") == top_lift("churned", ", positive := 'no'") > 1.5
    assert top_lift("churned", ", positive := 'yes'") > 1.5
    trained("logistic", "band")
    sql("CREATE OR REPLACE TABLE scored AS FROM predict('model', 'new')")
    assert all(top_lift("band", f", positive := {band}") > 1.5 for band in (10, 20, 30))
    sql("UPDATE scored SET score = -probabilities[10]")  # the user's own score is taken as it is
    assert top_lift("band", ", positive := 10") == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("gains('t', 'y', cost := 1)", "cost needs revenue"),
        ("gains('t', 'spend')", "has 3 value.s., not two. Name one with positive"),
        ("gains('t', 'y', positive := 'maybe')", "positive is 'maybe', but the classes are 'false', 'true'"),
        ("roc_curve('t', 'y', cost := 'worth', revenue := 1)", "cost 'worth' is NULL or not finite"),
        ("confusion_matrix('t', 'spend', 'spend', '(SELECT 8 actual, 9 predicted, 1 AS value)')", "names none"),
        (
            "confusion_matrix('t', 'y', 'y', '(SELECT true actual, true predicted, 1 AS value FROM t)')",
            "one finite value",
        ),
    ],
)
def test_bad_input_is_named(sql, call, message):
    load(sql, ["(1, true, 1, 1)", "(2, false, 2, NULL)", "(3, true, 3, 1)"])
    with pytest.raises(duckdb.InvalidInputException, match=message):
        sql(f"FROM {call}")
