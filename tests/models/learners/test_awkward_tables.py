import json

import duckdb
import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")

LEARNERS = [
    ("knn", {}), ("knn", {"metric": "gower", "weights": "distance"}), ("svm", {}), ("svm", {"solver": "nystroem"}),
    ("svm", {"solver": "nystroem", "kernel": "linear"}), ("svm", {"solver": "nystroem", "kernel": "poly"}),
    ("rbf", {}), ("mlp", {}), ("rules", {}),
]  # fmt: skip
CLEAR = {
    "two rows": "SELECT i AS x, i = 1 AS y FROM range(2) r(i)",
    "a row a class": "SELECT i AS x, 'c' || i AS y FROM range(3) r(i)",
    "collinear": "SELECT i % 2 AS a, 2 * a AS b, 'v' || a AS c, NULL::INT AS d, a = 1 AS y FROM range(60) r(i)",
    "infinite": "SELECT if(i % 9 = 0, 'inf', i % 7 + 0e0) AS a, i % 2 AS b, b = 1 AS y FROM range(60) r(i)",
    "huge": "SELECT (i % 2) * 1e300 AS a, (i % 3) * 1e-300 AS b, i % 2 AS c, a > 0 AS y FROM range(60) r(i)",
}


@pytest.mark.parametrize(("algorithm", "params"), LEARNERS)
@pytest.mark.parametrize("name", CLEAR)
def test_clear_classes_are_learned(sql, train, predicted, name, algorithm, params):
    sql(f"CREATE TABLE t AS SELECT row_number() OVER () AS id, * FROM ({CLEAR[name]})")
    train(algorithm, **params)
    assert predicted("prediction = y", "t").all()
    assert predicted("list_sum(map_values(probabilities))", "t") == pytest.approx(1)


@pytest.mark.parametrize(("algorithm", "params"), LEARNERS)
def test_heavy_rows_outvote_more_light_ones(sql, train, predicted, algorithm, params):
    sql("""CREATE TABLE t AS SELECT i AS id, 'v' || i % 2 AS x, (i % 2 = 0) = (i % 5 = 0) AS y,
        if(i % 5 = 0, 30, 1) AS w FROM range(300) r(i)""")
    train(algorithm, "w", **params)
    assert predicted("prediction = (x = 'v0')", "t").all()


@pytest.mark.parametrize(("algorithm", "params"), LEARNERS[:-1])
def test_two_amounts(sql, train, predicted, algorithm, params):
    sql("CREATE TABLE t AS SELECT i AS id, i AS x, 1e9 * i AS y FROM range(2) r(i)")
    train(algorithm, **params)
    assert np.diff(predicted(rows="t")) > 0


@pytest.mark.parametrize(
    ("algorithm", "field", "value"),
    [
        ("knn", "cases", [[7]]), ("knn", "targets", [2, 2, 2, 2]), ("knn", "k", 0), ("svm", "gammas", []),
        ("svm", "vectors", [[1]]), ("mlp", "layers", []), ("rules", "tests", [9, 9]), ("rules", "values", [5, 5]),
    ],
)  # fmt: skip
def test_damage_is_found_on_loading(sql, train, predicted, algorithm, field, value):
    sql("CREATE TABLE t AS SELECT i AS id, 'v' || i % 2 AS x, i % 2 = 0 AS y FROM range(4) r(i)")
    train(algorithm)
    model = json.loads(sql("SELECT model FROM m")[0][0])
    model["parts"][0]["shape"][field] = value
    sql("UPDATE m SET model = ?", json.dumps(model))
    with pytest.raises(duckdb.Error, match=f"damaged: .*{field}"):
        predicted(rows="t")


@pytest.mark.parametrize(("algorithm", "params"), LEARNERS)
@pytest.mark.parametrize("feature", ["1", "'u' || i"])
def test_a_named_feature_that_says_nothing_gives_the_commoner_class(sql, predicted, feature, algorithm, params):
    sql(f"CREATE TABLE t AS SELECT i AS id, {feature} AS x, i % 5 > 0 AS y FROM range(100) r(i)")
    sql("CREATE TABLE m AS FROM train('t', 'y', ?, features := ['x'], params := ?)", algorithm, json.dumps(params))
    assert predicted(rows="t").all()
