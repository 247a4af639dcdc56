"""What must hold for every algorithm of `train`."""

import json
import random
from typing import get_args

import duckdb
import numpy as np
import pytest

from dbmine.models.algorithms import ALGORITHMS, AlgorithmName
from dbmine.runtime.arguments import options_of, unwrap

TARGETS = {"classification": ["churned", "band"], "regression": ["amount"]}
CASES = [
    (name, target)
    for name, algorithm in ALGORITHMS.items()
    for task, targets in TARGETS.items()
    for target in targets
    if algorithm.only in (None, task)
]
ONE_EACH = [(name, "amount" if algorithm.only == "regression" else "band") for name, algorithm in ALGORITHMS.items()]
WITHOUT_SQL = {"knn", "svm", "mlp", "rbf"}

pytestmark = pytest.mark.filterwarnings("error")


def answers(sql, target, rows="odd"):
    columns = "prediction" if target == "amount" else "map_values(probabilities)"
    return np.array([row[0] for row in sql(f"SELECT {columns} FROM predict('model', ?)", rows)], float)


def test_each_name_is_an_algorithm():
    assert set(get_args(AlgorithmName)) == set(ALGORITHMS)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_is_described(name):
    learn = ALGORITHMS[name].learn
    assert learn.__doc__
    for option in options_of(learn).values():
        assert any(isinstance(note, str) for note in unwrap(option.annotation)[1]), option.name


@pytest.mark.parametrize(("name", "target"), CASES)
def test_learns_from_raw_columns_and_agrees_with_its_sql(con, sql, trained, capfd, name, target):
    sql("SET enable_progress_bar = false")
    trained(name, target)
    assert sql("SELECT list_has_any(features, ['id', 'constant']), rows FROM model") == [(False, 500)]
    metrics = dict(sql("FROM evaluate('model', 'new')"))
    if name != "baseline":
        assert metrics["r2"] > 0.5 if target == "amount" else metrics["kappa"] > 0.35
    found = answers(sql, target)
    assert np.isfinite(found).all()
    if target != "amount":
        assert found.min() >= 0
        assert found.sum(axis=1) == pytest.approx(1)
    assert capfd.readouterr() == ("", "")
    if name in WITHOUT_SQL:
        return
    [(prediction, score)] = sql("FROM model_sql('model')")
    with duckdb.connect() as plain:
        plain.register("scored", con.sql("FROM predict('model', 'odd')").to_arrow_table())
        rows = plain.execute(f"SELECT {prediction}, prediction, {score or 0}, {'score' if score else 0} FROM scored")
        exported, ours, exported_scores, our_scores = zip(*rows.fetchall(), strict=True)
    assert exported == (pytest.approx(ours, rel=1e-9, abs=1e-9) if target == "amount" else ours)
    assert exported_scores == pytest.approx(our_scores, abs=1e-9)


@pytest.mark.parametrize(("name", "target"), ONE_EACH)
def test_row_order_and_threads_do_not_matter(sql, trained, name, target):
    found = []
    for threads in 1, 3:
        sql(f"SET threads = {threads}")
        trained(name, target, rows=f"(FROM past WHERE id < 'c3' ORDER BY hash(id, {threads}))")
        found.append(answers(sql, target, "new"))
    assert found[0] == pytest.approx(found[1], abs=1e-7)


@pytest.mark.parametrize(("name", "target"), ONE_EACH)
def test_few_and_awkward_rows(sql, trained, name, target):
    features = ", features := ['income', 'region', 'constant', 'joined', 'charges', 'id']"
    for rows in [
        "(FROM past ORDER BY id LIMIT 5)",
        "(FROM past QUALIFY row_number() OVER (PARTITION BY band ORDER BY id) = 1 AND band < 30)",
        "(SELECT * REPLACE (NULL::DOUBLE AS income, NULL::VARCHAR AS region, 'x' AS id) FROM past LIMIT 40)",
        "(FROM odd WHERE id < 'c52' AND id >= 'c5')",
    ]:
        trained(name, target, features, rows)
        assert np.isfinite(answers(sql, target)).all()


@pytest.mark.parametrize(("name", "target"), ONE_EACH)
def test_weights_decide_between_rows_that_look_alike(sql, name, target):
    sql("""CREATE TABLE t AS SELECT i % 2 AS x, y, if(y = i % 2, 20, 1) AS w FROM range(60) a(i), range(2) b(y)""")
    task = "regression" if target == "amount" else "classification"
    sql(f"CREATE TABLE model AS FROM train('t', 'y', '{name}', weight := 'w', task := '{task}')")
    [(features,)] = sql("SELECT features FROM model")
    found = sql("SELECT round(prediction) FROM predict('model', '(FROM range(2) t(x))') ORDER BY x")
    assert features == ["x"]
    assert name == "baseline" or found == [(0,), (1,)]


def places(value, path=()):
    """The path of each value in some JSON, but for the middle of long lists."""
    yield path
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from places(inner, (*path, key))
    elif isinstance(value, list) and value:
        for index in {0, len(value) // 2, len(value) - 1}:
            yield from places(value[index], (*path, index))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "target"), ONE_EACH)
def test_a_damaged_model_scores_or_says_so(sql, trained, name, target):
    trained(name, target, ", features := ['income', 'region', 'tier']", "(FROM past LIMIT 80)")
    [(text,)] = sql("SELECT model FROM model")
    paths, draws = [path for path in places(json.loads(text)) if path], random.Random(0)
    in_shape = [path for path in paths if "shape" in path]
    refused = 0
    for *parents, last in draws.choices(in_shape, k=25) + draws.choices(paths, k=5):
        damaged = holder = json.loads(text)
        for key in parents:
            holder = holder[key]
        if draws.random() < 0.25:
            del holder[last]
        else:
            holder[last] = draws.choice([-1, -7, 0, 1, 10**6, 2**40, 0.5, None, "x", [], {}])
        sql("UPDATE model SET model = ?", json.dumps(damaged))
        try:
            assert sql("SELECT count(*) FROM predict('model', 'new')") == [(300,)]
        except duckdb.InvalidInputException as error:
            assert str(error).startswith("Invalid Input Error: predict: the model")
            refused += 1
    assert refused
