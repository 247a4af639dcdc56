"""What all eleven algorithms promise."""

import json

import duckdb
import numpy as np
import pytest

from dbmine.clusters.options import ALGORITHMS

each_algorithm = pytest.mark.parametrize("name", ALGORITHMS)
takes_k = pytest.mark.parametrize("name", [name for name, each in ALGORITHMS.items() if not each.finds_k])
takes_any_metric = pytest.mark.parametrize("name", [name for name, each in ALGORITHMS.items() if each.any_metric])

MIXED = """CREATE TABLE t AS SELECT i AS id, nullif(i % 3 * 20 + i % 5, 4) AS n, [NULL, 'b''', 'é'][i % 3 + 1] AS c,
    i % 3 = 0 AS b, DATE '2020-01-01' + (i % 3 * 300 + i % 7)::INT AS day, if(i = 5, 'NA', (i % 3)::TEXT) AS digits,
    ['lo', 'mid', 'hi'][i % 3 + 1]::ENUM('lo', 'mid', 'hi') AS e, if(i = 7, 'inf'::DOUBLE, i % 3) AS d, 1 AS same,
    NULL::INT AS nothing, 'row ' || i AS name, [i] AS list, 7.5 AS distance FROM range(150) r(i)"""


@each_algorithm
def test_finds_separate_groups_largest_first(name, blobs, labels):
    truth = blobs(60, 200, 120)
    found = labels(f"'{name}'")
    assert (found >= 0).mean() > 0.9
    assert (found == np.array([2, 0, 1])[truth])[found >= 0].all()


@each_algorithm
def test_row_order_and_threads_decide_nothing_even_among_ties(name, load, labels, sql):
    load(np.random.default_rng(1).integers(0, 14, (300, 2)))
    expected = labels(f"'{name}', 4, seed := -3")
    sql("SET threads = 3; CREATE OR REPLACE TABLE t AS FROM t ORDER BY hash(id)")
    assert (labels(f"'{name}', 4, seed := -3") == expected).all()


@each_algorithm
def test_a_model_gives_mixed_rows_their_own_clusters(name, sql):
    sql(MIXED)
    arguments = f"'t', '{name}', 3, exclude := ['id']"
    sql(f"CREATE TABLE model AS FROM train_clusters({arguments})")
    found = sql(f"SELECT id, cluster, distance FROM cluster({arguments}) ORDER BY id")
    assert sql("SELECT id, cluster, 7.5 FROM predict('model', 't') ORDER BY id") == found
    assert sum(row[1] is not None and row[1] == found[30 + row[0] % 3][1] for row in found) > 120
    expected = name, "clustering", ["n", "c", "b", "day", "digits", "e", "d"], 3, 150
    assert sql("SELECT algorithm, task, features, clusters, rows FROM model") == [expected]
    assert sql("SELECT max(psi) < 1e-9 FROM drift('model', 't')") == [(True,)]


@each_algorithm
def test_each_group_is_clustered_alone(name, sql):
    sql(MIXED.replace("i AS id", "i AS id, nullif(i % 2, 0) AS g"))
    arguments = f"'{name}', 3, features := ['n', 'c', 'day']"
    alone = [f"SELECT id, cluster FROM cluster('(FROM t WHERE g {test})', {arguments})" for test in ("= 1", "IS NULL")]
    grouped = sql(f"SELECT id, cluster FROM cluster('t', {arguments}, group_by := ['g']) ORDER BY id")
    assert grouped == sql(f"{' UNION ALL '.join(alone)} ORDER BY id")


@each_algorithm
def test_next_to_no_rows(name, sql):
    assert sql(f"FROM cluster('(FROM range(0))', '{name}')") == []
    assert sql(f"FROM cluster('(SELECT 1 AS g, 1 AS x LIMIT 0)', '{name}', group_by := ['g'])") == []
    with pytest.raises(duckdb.InvalidInputException, match="train_clusters: t has no rows"):
        sql(f"FROM train_clusters('(FROM range(0))', '{name}')")
    assert sql(f"FROM cluster('(FROM range(1))', '{name}')") == [(0, None if ALGORITHMS[name].finds_k else 0)]
    assert sql(f"SELECT DISTINCT cluster FROM cluster('(SELECT 5 FROM range(9))', '{name}')") == [(0,)]


@takes_k
def test_k_runs_up_to_the_number_of_distinct_rows(name, load, labels):
    load(np.array([[0.0], [1.0], [5.0], [1e9]]).repeat([1500, 20, 2, 1], axis=0))
    assert np.bincount(labels(f"'{name}', 4")).tolist() == [1500, 20, 2, 1]
    assert not labels(f"'{name}', 1").any()
    with pytest.raises(duckdb.InvalidInputException, match=r"cluster: k is 5, .* only 4 distinct rows .* Lower k"):
        labels(f"'{name}', 5")


@takes_any_metric
@pytest.mark.parametrize(
    ("metric", "value", "eps"),
    [
        ("lcs", "['Jonathan Smith', 'Maria García', 'Wei Zhang'][i % 3 + 1] || i % 8", 2),
        ("jaccard", "[i % 3 * 10, i % 3 * 10 + 1, i % 3 * 10 + 1, i % 3 * 10 + 2, 100 + i % 8, NULL]", 0.5),
        ("cosine", "[(i + 1) * cos(i % 3 + i / 999), (i + 1) * sin(i % 3 + i / 999)]::FLOAT[2]", 0.01),
        ("manhattan", "[i % 3 * 50 + i % 4, i % 5]", 2),
    ],
    ids=["lcs", "jaccard", "cosine", "manhattan"],
)
def test_works_from_a_distance_alone(name, metric, value, eps, sql):
    sql(f"CREATE TABLE t AS SELECT i, {value} AS v FROM range(90) r(i)")
    params = json.dumps({"metric": metric} | ({"eps": eps} if name == "dbscan" else {}))
    arguments = f"'t', '{name}', 3, features := ['v'], params := '{params}'"
    sql(f"CREATE TABLE model AS FROM train_clusters({arguments})")
    found = sql(f"SELECT DISTINCT i % 3, cluster FROM cluster({arguments}) ORDER BY ALL")
    assert sorted(cluster for _, cluster in found) == [0, 1, 2]
    assert sql("SELECT DISTINCT i % 3, cluster FROM predict('model', 't') ORDER BY ALL") == found
    assert len(sql("FROM predict('model', '(SELECT if(i = 0, v, NULL) AS v FROM t LIMIT 2)')")) == 2
    assert len(sql("FROM predict('model', '(SELECT NULL AS v)')")) == 1


@pytest.mark.parametrize(
    "call",
    [
        *(f"cluster($1, '{name}', 3)" for name in ("kmedoids", "hierarchical", "spectral")),
        "cluster($1, 'dbscan', params := {'metric': 'manhattan'})",
        "choose_k($1, algorithm := 'hierarchical')",
        "dendrogram($1)",
        "embed($1, 'mds')",
    ],
)
def test_a_quadratic_method_refuses_many_rows(call, sql):
    with pytest.raises(duckdb.InvalidInputException, match=r"every pair of rows.* Use .*'(kmeans|cure|grgpf|fastmap)'"):
        sql(f"FROM {call}", "(FROM range(30000))")


def test_dbscan_refuses_many_rows_only_where_its_tree_is_no_help(load, labels, monkeypatch):
    monkeypatch.setattr("dbmine.clusters.density._MOST_STEPS", 1e7)
    points = np.random.default_rng(0).normal(size=(5000, 30))
    load(points[:, :2])
    assert labels("'dbscan', params := {'eps': 0.2}").max() >= 0
    load(points)
    with pytest.raises(duckdb.InvalidInputException, match=r"every pair of 5,000 rows.* Use 'kmeans'"):
        labels("'dbscan', params := {'eps': 4}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("params := {'metric': 'lcs'}, features := ['name']", "'kmeans' needs the Euclidean distance.*'grgpf'"),
        ("'kmedoids', params := {'metric': 'lcs'}", "reads one text column"),
        ("'kmedoids', params := {'metric': 'cosine', 'p': 3}", "params.p belongs to the metric 'minkowski'"),
        ("'dbscan', params := {'epsilon': 1}", "'dbscan' takes eps, min_points"),
        ("features := ['name']", "the text in 'name' never repeats"),
        ("features := ['list', 'n']", "'list' is a list. Name it alone"),
        ("features := ['n'], exclude := ['n']", "no column to take as a feature"),
        ("'som', 9, params := {'rows': 2}", "the map has only 4 units"),
    ],
)
def test_errors_name_the_mend(arguments, message, sql):
    sql(MIXED)
    with pytest.raises(duckdb.InvalidInputException, match=f"cluster: .*{message}"):
        sql(f"FROM cluster('t', {arguments})")


def test_a_damaged_model_is_refused_or_still_safe(blobs, sql):
    blobs(40, 30)
    sql("CREATE TABLE model AS FROM train_clusters('t', 'grid', 2, exclude := ['id'])")
    [(text,)] = sql("SELECT model FROM model")
    refused = 0
    for field in json.loads(text)["parts"][0]["shape"]:
        for value in None, -1, "lcs", True, [], [[1e300]], [1e300, 1e300], [[0, 0], [0, 0]]:
            model = json.loads(text)
            model["parts"][0]["shape"][field] = value
            sql("UPDATE model SET model = ?", json.dumps(model))
            try:
                assert sql("SELECT count(*) FROM predict('model', 't')") == [(70,)]
            except duckdb.InvalidInputException as error:
                assert str(error).startswith("Invalid Input Error: predict: ")
                refused += 1
    assert refused > 50
