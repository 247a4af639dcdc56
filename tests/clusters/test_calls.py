"""Worked examples, and what the features mean."""

import duckdb
import pytest


@pytest.mark.parametrize(
    ("values", "params", "expected"),
    [
        ("('abcde'), ('bcdxye')", "{'metric': 'lcs'}", 3),
        ("('né'), (NULL)", "{'metric': 'lcs'}", 2),
        ("(2, 0, 3, 1), (5, 3, 2, 0)", "{'metric': 'cosine'}", 0.306312),
        ("([2, 0, 3, 1]), ([5, 3, 2, 0])", "{'metric': 'cosine'}", 0.306312),
        ("([0, 0]), ([5, 3])", "{'metric': 'cosine'}", 1),
        ("(['a, b', 'c', 'c']), (['a', 'b', 'c'])", "{'metric': 'jaccard'}", 0.75),
        ("([]::INT[]), (NULL)", "{'metric': 'jaccard'}", 0),
        ("(0, 0), (3, 4)", "{'metric': 'manhattan'}", 7),
        ("(0, 0), (3, 4)", "{'metric': 'minkowski', 'p': 3}", 91 ** (1 / 3)),
        ("(true, 0), (false, 0)", "{'metric': 'manhattan'}", 1),
        ("(true, 0), (false, 0)", "NULL", 1),
    ],
)
def test_distances(values, params, expected, sql):
    found = sql(f"SELECT distance FROM dendrogram(?, scale := false, params := {params})", f"(VALUES {values})")
    assert found == [(pytest.approx(expected, abs=1e-6),)]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_category_weighs_as_much_as_a_scaled_number(metric, sql):
    sql("CREATE TABLE t AS SELECT if(i < 4, 900, 0) AS number, if(i < 4, 'a', 'b') AS word FROM range(20) r(i)")
    call = f"dendrogram('t', 'single', features := [?], params := {{'metric': '{metric}'}})"
    for feature in "number", "word":
        assert sql(f"SELECT max(distance) FROM {call}", feature) == [(pytest.approx(2.5),)]


def test_a_dendrogram_numbers_rows_by_label_and_then_by_value(sql):
    sql("CREATE TABLE t AS FROM (VALUES ('c', 0), ('a', 10), ('b', 1)) t(name, x)")
    assert sql("FROM dendrogram('t', 'single', scale := false)") == [(1, 0, 1, 1, 2), (2, 2, 3, 9, 3)]
    found = sql("FROM dendrogram('t', 'single', scale := false, label := 'name')")
    assert found == [(1, 1, 2, 1, 2, "b", "c"), (2, 0, 3, 9, 3, "a", None)]


def test_a_profile_is_in_the_columns_own_units(sql):
    sql("""CREATE TABLE t AS FROM (VALUES ('x', '10', 'gold'), ('x', '20', 'gold'), ('x', 'NA', NULL),
        ('y', NULL, 'tin'), (NULL, '99', 'tin')) t(cluster, spend, plan)""")
    found = sql("FROM cluster_profile('t')")
    assert found[4] == ("y", "plan=tin", 1, 0.25, 0.75)
    assert {("x", "spend", 15, 15, 0), ("y", "spend", None, 15, None), ("y", "plan=NULL", 0, 0.25, -0.25)} < set(found)
    assert len(found) == 8


def test_error_without_a_mean_is_around_the_clustroid(sql):
    rows = "(SELECT 1 AS cluster, unnest(['ab', 'abc', 'abcde']) AS word)"
    assert sql("FROM cluster_quality(?, params := {'metric': 'lcs'})", rows) == [(1, 3, 5, None, None)]


@pytest.mark.parametrize("method", ["mds", "fastmap"])
def test_text_is_embedded_by_its_distances(method, sql):
    rows = "(SELECT repeat('a', i) AS word FROM range(400) r(i))"
    line = "abs(regr_slope(coordinates[1], len(word))), regr_r2(coordinates[1], len(word))"
    found = sql(f"SELECT {line} FROM embed(?, '{method}', 1, params := {{'metric': 'lcs'}})", rows)
    assert found == [pytest.approx((1, 1))]


def test_new_rows_are_placed_with_the_training_scales(sql):
    sql("CREATE TABLE t AS SELECT 7 AS shop, if(i < 6, 0, 100) AS x FROM range(8) r(i)")
    sql("CREATE TABLE model AS FROM train_clusters('t', k := 2, group_by := ['shop'])")
    rows, deviation = "(FROM (VALUES (7, '90'), (7, NULL), (8, '0')) t(shop, X))", 100 * (3 / 16) ** 0.5
    found = sql("SELECT cluster, distance FROM predict('model', ?) ORDER BY shop, x", rows)
    assert found == [(1, pytest.approx(10 / deviation)), (0, pytest.approx(25 / deviation)), (None, None)]


def test_dbscan_keeps_its_eps_and_calls_far_rows_noise(blobs, sql):
    blobs(100, 80, 60)
    sql("CREATE TABLE model AS FROM train_clusters('t', 'dbscan', 2, exclude := ['id'], scale := false)")
    [(eps,)] = sql("SELECT (model -> '$.params.eps')::DOUBLE FROM model")
    assert 0.5 < eps < 3
    assert sql("SELECT DISTINCT cluster FROM predict('model', '(FROM t WHERE id >= 180)')") == [(None,)]
    assert sql("SELECT cluster, distance FROM predict('model', '(SELECT 1e6 AS x0, 0 AS x1)')") == [(None, None)]


def test_an_earlier_cluster_column_is_no_feature(blobs, sql):
    blobs(30, 20)
    call = "cluster('(SELECT x0, x1, id % 7 * 1000 AS cluster FROM t)', k := 2, scale := false)"
    assert sql(f"SELECT count(*) FROM {call} GROUP BY cluster ORDER BY cluster") == [(30,), (20,)]


def test_vectors_must_be_equally_long(sql):
    with pytest.raises(duckdb.InvalidInputException, match="the lists in 'v' have 1 and 2 numbers"):
        sql("FROM cluster('(SELECT unnest([[1], [1, 2]]) AS v)', k := 2)")


def test_the_distance_of_predict_is_no_feature_but_the_users_own_is(sql):
    sql("CREATE TABLE trips AS SELECT i % 3 * 40 + i % 7 AS fare, (i % 11)::DOUBLE AS distance FROM range(60) r(i)")
    sql("CREATE TABLE model AS FROM train_clusters('trips', k := 3, features := ['fare'])")
    sql("CREATE TABLE placed AS FROM predict('model', '(SELECT fare FROM trips)')")
    for report in "cluster_quality", "cluster_profile":
        assert sql(f"FROM {report}('placed')") == sql(f"FROM {report}('placed', features := ['fare'])")
    own = sql("SELECT DISTINCT feature FROM cluster_profile('(FROM cluster(''trips'', k := 3))') ORDER BY 1")
    assert own == [("distance",), ("fare",)]


def test_cluster_does_not_overwrite_its_groups(sql):
    with pytest.raises(duckdb.InvalidInputException, match="group_by column 'cluster' is also a result column"):
        sql("FROM cluster('(SELECT i, i % 2 AS cluster FROM range(9) r(i))', k := 2, group_by := ['cluster'])")


def test_coefficients_of_clusters_point_to_their_profile(sql):
    sql("CREATE TABLE model AS FROM train_clusters('(FROM range(9))', k := 2)")
    with pytest.raises(duckdb.InvalidInputException, match="Use cluster_profile"):
        sql("FROM coefficients('model')")
