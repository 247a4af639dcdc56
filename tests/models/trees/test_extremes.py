"""Tables at the edge of what every tree algorithm must take."""

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")

TABLES = {
    "a class a row": "SELECT i AS x, i % 3 AS z, 'c' || i AS y, 1 AS w FROM range(35) r(i)",
    "a lone class": "SELECT i AS x, i % 3 AS z, i = 7 AS y, 1 AS w FROM range(60) r(i)",
    "huge and tiny values": """SELECT (i - 30) * 5e306 AS x, i * 5e-324 AS z, i % 7 AS u, i % 7 * 2 AS v,
        i % 7 > 2 AS y, 1 AS w FROM range(60) r(i)""",
    "weights far apart": "SELECT i AS x, i % 3 AS z, i % 5 = 0 AS y, 10.0 ** (i * 7 - 300) AS w FROM range(60) r(i)",
    "nothing to split on": "SELECT i // 40 AS x, i // 40 AS z, i % 4 = 0 AS y, 1 AS w FROM range(80) r(i)",
}


@pytest.mark.parametrize(
    "algorithm", ["boosting", "cart", "id3", "c45", "chaid", "quest", "oblique", "forest", "bagging", "adaboost"]
)
def test_every_tree_gives_probabilities(sql, fit, scored, algorithm):
    params = {"n_estimators": 5} if algorithm in ("boosting", "forest", "bagging", "adaboost") else {}
    for name, rows in TABLES.items():
        sql(f"CREATE OR REPLACE TABLE t AS {rows}")
        fit(algorithm, ", weight := 'w'", **params)
        assert scored("list_sum(map_values(probabilities))") == pytest.approx(1), name
    assert scored("score") == pytest.approx(0.25, abs=0.12)


@pytest.mark.parametrize("algorithm", ["boosting", "cart", "oblique", "forest"])
@pytest.mark.parametrize("size", [1e-200, 1e140])
def test_a_target_of_any_size(sql, fit, scored, algorithm, size):
    sql(f"CREATE TABLE t AS SELECT i % 4 AS x, i % 5 AS z, i % 4 * {size} AS y FROM range(200) r(i)")
    fit(algorithm)
    assert np.abs(scored("prediction - y")).max() < 0.5 * size


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_the_deepest_tree_has_rules_and_sql(sql, fit, scored, algorithm):
    sql("CREATE TABLE t AS SELECT i // 40 AS x, i // 40 % 2 = 0 AS y FROM range(4000) r(i)")
    [size] = fit(algorithm)["sizes"]
    assert 120 < size <= 129
    [(prediction, _)] = sql("FROM model_sql('model')")
    assert scored(f"{prediction} = prediction").all()
    assert sql("SELECT count(*), max(len(condition)) < 60 FROM model_rules('model')") == [(size // 2 + 1, True)]
