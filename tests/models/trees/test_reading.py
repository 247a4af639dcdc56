"""model_rules, model_tree and split_gains, and what a stored tree may hold."""

import json

import duckdb
import pytest


def test_worked_gains(sql):
    sql("""CREATE TABLE loans AS FROM (VALUES
        ('young', 'low', 'bad', 'no'), ('middle', 'high', 'good', 'yes'), ('older', 'low', 'bad', 'no'),
        ('middle', 'medium', 'good', 'yes'), ('young', 'high', 'good', 'yes'), ('young', 'low', 'bad', 'no'),
        ('middle', 'low', 'bad', 'no'), ('older', 'medium', 'bad', 'no'), ('older', 'high', 'good', 'yes'),
        ('middle', 'low', 'good', 'yes')) v(age, savings, standing, loan)""")
    found = sql("SELECT feature, round(gain, 4) FROM split_gains('loans', 'loan')")
    assert found == [("standing", 1), ("savings", 0.439), ("age", 0.1245)]


@pytest.mark.parametrize(
    ("algorithm", "target"),
    [
        ("cart", "amount"),
        ("cart", "band"),
        ("id3", "band"),
        ("chaid", "band"),
        ("quest", "churned"),
        ("oblique", "band"),
    ],
)
def test_exactly_one_rule_holds_and_gives_the_prediction(sql, trained, algorithm, target):
    params = {"cart": "{ccp_alpha: 0, min_samples_leaf: 8}", "chaid": "{alpha_split: 0.9}"}.get(algorithm, "NULL")
    trained(algorithm, target, f", params := {params}")
    rules = sql("FROM model_rules('model')")
    holding = (
        f"list_filter([{', '.join(f'if({rule[0]}, {at}, NULL)' for at, rule in enumerate(rules))}], lambda n: n >= 0)"
    )
    for [place], prediction in sql(f"SELECT {holding}, prediction FROM predict('model', 'odd')"):
        assert rules[place][1] == prediction
    right = "NULL::DOUBLE" if target == "amount" else f"(prediction = {target})::INT"
    found = sql(f"SELECT count(*), avg({right}) FROM predict('model', 'past') GROUP BY {holding} ORDER BY {holding}")
    assert found == [pytest.approx(rule[2:]) for rule in rules]


def test_conditions_on_one_feature_are_merged(sql, fit):
    sql(
        """CREATE TABLE t AS SELECT i AS x, if(i < 50, 1, greatest(i // 10 - 5, 2))::TINYINT AS y
        FROM range(100) r(i)"""
    )
    fit("cart", ", task := 'classification'")
    assert sql("SELECT *, typeof(prediction) FROM model_rules('model')") == [
        ('("x" <= 49.5 OR "x" IS NULL)', 1, 50, 1, "TINYINT"),
        ('"x" > 49.5 AND "x" <= 79.5', 2, 30, 1, "TINYINT"),
        ('"x" > 79.5 AND "x" <= 89.5', 3, 10, 1, "TINYINT"),
        ('"x" > 89.5', 4, 10, 1, "TINYINT"),
    ]


def test_the_nodes_of_a_tree(sql, tennis, fit):
    fit("c45")
    assert sql("SELECT * REPLACE (round(confidence, 2) AS confidence) FROM model_tree('model')") == [
        (0, None, "true", "yes", 14, 0.64),
        (1, 0, "\"outlook\" = 'overcast'", "yes", 4, 1),
        (2, 0, "\"outlook\" = 'rain'", "yes", 5, 0.6),
        (3, 0, "\"outlook\" = 'sunny'", "no", 5, 0.6),
        (4, 2, '"windy" = false', "yes", 3, 1),
        (5, 2, '"windy" = true', "no", 2, 1),
        (6, 3, '"humidity" <= 77.5', "yes", 2, 1),
        (7, 3, '"humidity" > 77.5', "no", 3, 1),
    ]


def test_groups_with_their_own_classes(sql, fit):
    sql("CREATE TABLE t AS SELECT i % 2 AS shop, i AS x, if(i % 2 = 0 AND i < 9, 3, 7) AS y FROM range(24) r(i)")
    fit("cart", ", group_by := ['shop']")
    assert sql("SELECT shop, prediction, rows FROM model_rules('model') ORDER BY ALL") == [
        (0, 3, 5),
        (0, 7, 7),
        (1, 7, 12),
    ]


@pytest.mark.parametrize("function", ["model_rules", "model_tree"])
@pytest.mark.parametrize("algorithm", ["boosting", "forest"])
def test_an_ensemble_has_no_rules(sql, tennis, fit, function, algorithm):
    fit(algorithm, n_estimators=2)
    with pytest.raises(duckdb.InvalidInputException, match=f"{function}: this '{algorithm}' model is not one tree"):
        sql(f"FROM {function}('model')")


@pytest.mark.parametrize(
    "damage",
    [
        {"branches": [0, 3, 2, 2, 0, 0, 0, 0]},
        {"branches": [3, 0, 2, 2, 0, 0, 0, 2]},
        {"sizes": [4, 4], "weights": [0.5, 0.5]},
        {"features": [0, 3, 4]},
        {"features": [1, 3, 2]},
        {"features": [0, 3, -1]},
        {"otherwise": [3, 0, 0]},
        {"levels": [0, 1, 3, 0, 1]},
        {"levels": [1, 0, 2, 0, 1]},
        {"routes": [0, 1, 2, 0, 2]},
        {"rows": None},
        {"rows": [4, 3, 2, 2, 0]},
        {"values": [[0.5, 0.9]] * 5},
        {"link": "logistic"},
    ],
)
def test_a_damaged_tree_is_refused(sql, tennis, fit, scored, damage):
    fit("c45")
    model = json.loads(sql("SELECT model FROM model")[0][0])
    model["parts"][0]["shape"].update(damage)
    sql("UPDATE model SET model = ?", json.dumps(model))
    with pytest.raises(duckdb.InvalidInputException, match="the model is damaged"):
        scored()


@pytest.mark.parametrize(("algorithm", "params"), [("cart", {}), ("c45", {"trials": 2}), ("chaid", {})])
def test_a_wide_category_agrees_with_its_sql(monkeypatch, sql, fit, scored, algorithm, params):
    monkeypatch.setattr("dbmine.models.trees.walking._MOST_JUMPS", 0)  # so that levels are searched
    sql("""CREATE TABLE t AS SELECT if(i % 31 = 0, NULL, 'l' || i % 66) AS c, nullif(i % 7, 0) AS x,
        'class ' || (i % 66 % 3 + (i % 7 > 4)::INT + (i % 53 = 0)::INT) % 3 AS y FROM range(1500) r(i)""")
    fit(algorithm, **params)
    [(prediction, score)] = sql("FROM model_sql('model')")
    rows = "(FROM t WHERE rowid < 400 UNION ALL SELECT 'unseen', 2, NULL)"
    assert scored(f"{prediction} = prediction AND abs({score} - score) < 1e-9", rows).all()
    assert scored("prediction = y").mean() > 0.85
