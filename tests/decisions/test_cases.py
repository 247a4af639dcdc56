import duckdb
import pytest
from pytest import approx


@pytest.fixture
def repairs(sql):
    sql("""CREATE TABLE repairs AS FROM (VALUES
        ('r1', 'pump', 2, 'seal'), ('r2', 'pump', 10, 'bearing'), ('r3', 'fan', 4, 'belt'), ('r4', 'fan', NULL, 'belt')
    ) t(code, machine, age, fix)""")


def matches(sql, query, arguments=""):
    return sql(f"SELECT match.code, similarity FROM similar_cases('repairs', ? {arguments})", f"(SELECT {query})")


def test_a_query_keeps_its_columns_and_gets_whole_rows(con, repairs):
    found = con.sql("FROM similar_cases('repairs', '(SELECT 0 AS place, ''pump'' AS machine, 8 AS \"AGE\")', k := 2)")
    assert found.columns == ["place", "machine", "AGE", "match", "similarity"]
    assert found.fetchall() == [
        (1, "pump", 8, {"code": "r2", "machine": "pump", "age": 10, "fix": "bearing"}, 0.875),
        (2, "pump", 8, {"code": "r1", "machine": "pump", "age": 2, "fix": "seal"}, 0.625),
    ]


def test_nulls_unseen_levels_and_far_values(sql, repairs):
    assert matches(sql, "'fan' AS machine, NULL AS age") == [("r3", 1), ("r4", 1), ("r1", 0), ("r2", 0)]
    assert matches(sql, "'mill' AS machine, 4 AS age") == [("r3", 0.5), ("r1", 0.375), ("r2", 0.125), ("r4", 0)]
    assert matches(sql, "'pump' AS machine, 1 / 0 AS age") == [("r1", 0.5), ("r2", 0.5), ("r3", 0), ("r4", 0)]
    assert matches(sql, "NULL AS machine, NULL AS age") == [(None, None)]
    sql("DELETE FROM repairs")
    assert matches(sql, "'fan' AS machine") == [(None, None)]


def test_text_that_never_repeats_counts_when_named(sql, repairs):
    assert matches(sql, "'r9' AS code, 2 AS age", ", k := 1") == [("r1", 1)]
    assert matches(sql, "'r9' AS code, 2 AS age", ", k := 1, weights := {'code': 3}") == [("r1", 0.25)]
    query = "'r2' AS code, 2 AS age"
    assert matches(sql, query, ", k := 1, weights := {'code': 3}") == [("r2", 0.75)]
    assert matches(sql, query, ", k := 1, features := ['code']") == [("r2", 1)]
    assert matches(sql, query, ", k := 1, exclude := ['age']") == [("r2", 1)]


def test_a_constant_matches_only_itself(sql, repairs):
    sql("DELETE FROM repairs WHERE code <> 'r1'")
    assert [matches(sql, f"{age} AS age") for age in (2, 2.001)] == [[("r1", 1)], [("r1", 0)]]


def test_text_is_compared_under_its_collation(sql, repairs):
    assert matches(sql, "'FAN' AS machine", ", k := 1") == [("r1", 0)]
    assert matches(sql, "'FAN' COLLATE NOCASE AS machine", ", k := 1") == [("r3", 1)]


def test_a_query_is_matched_within_its_group(sql, repairs):
    query = "unnest(['fan', 'mill', 'pump']) AS machine, 9 AS age"
    assert matches(sql, query, ", k := 1, group_by := ['machine']") == [("r3", 0), (None, None), ("r2", 0.875)]


def test_mixed_columns_match_a_join_of_all_pairs(sql):
    sql("""CREATE TABLE everything AS SELECT i AS id, nullif(hash(i, 1) % 65, 7)::INT AS x, hash(i, 2) % 2 = 0 AS flag,
            'v' || nullif(hash(i, 3) % 1500, 0) AS rare, DATE '2020-01-01' + (hash(i, 4) % 33)::INT AS day,
            nullif(hash(i, 5) % 5, 1)::VARCHAR AS digits FROM range(3040) r(i);
        CREATE TABLE cases AS FROM everything WHERE id >= 40 ORDER BY hash(id);
        CREATE TABLE queries AS FROM everything WHERE id < 40""")
    terms = {
        "x": (2, "abs(q.x - c.x) / 64"),
        "flag": (1, "(q.flag <> c.flag)::INT"),
        "rare": (3, "(q.rare <> c.rare)::INT"),
    }
    terms |= {"day": (1, "abs(q.day - c.day) / 32"), "digits": (1, "abs(q.digits::INT - c.digits::INT) / 4")}
    alike = " + ".join(f"coalesce({weight} * (1 - {gap}), 0)" for weight, gap in terms.values())
    known = " + ".join(f"{weight} * (q.{name} IS NOT NULL)::INT" for name, (weight, _) in terms.items())
    expected = sql(f"""SELECT q.id, c.id, ({alike}) / ({known}) AS similarity FROM queries q, cases c
        QUALIFY row_number() OVER (PARTITION BY q.id ORDER BY similarity DESC, c.id) <= 5 ORDER BY 1, 3 DESC, 2""")
    found = sql("""SELECT id, match.id, similarity
        FROM similar_cases('cases', 'queries', weights := {'x': 2, 'rare': 3}, exclude := ['id'])""")
    assert found == [approx(row) for row in expected]


@pytest.mark.parametrize(
    ("query", "arguments", "message"),
    [
        ("1 AS other", "", "cases and queries share no column"),
        ("1 AS age", ", features := ['machine']", "queries has no column 'machine'"),
        ("1 AS age", ", weights := {'fix': 1}", "weights has 'fix', which is not among the features: age"),
        ("1 AS age", ", weights := {'age': -1}", "weights gives 'age' -1"),
        ("1 AS age", ", max_results := 3", "the result has more than 3 rows"),
    ],
)
def test_bad_calls_are_named(sql, repairs, query, arguments, message):
    with pytest.raises(duckdb.InvalidInputException, match=f"similar_cases: {message}"):
        matches(sql, query, arguments)


def test_text_that_never_repeats_counts_if_a_query_has_one_of_its_values(sql):
    sql("CREATE TABLE t AS FROM (VALUES ('c1', 'pump', 3), ('c2', 'fan', 4), ('c3', 'belt', 9)) t(code, part, age)")
    query = "(SELECT 'q1' AS code, 'pump' AS part, 4 AS age)"
    assert sql("SELECT match.part, similarity FROM similar_cases('t', ?, 1)", query) == [("pump", approx(11 / 12))]
