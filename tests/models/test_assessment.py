"""Metrics and resampling, against scikit-learn and against learners that show what they were given."""

import json

import duckdb
import numpy as np
import pytest
from sklearn import metrics

from dbmine.models import constant
from dbmine.models.algorithms import ALGORITHMS, Algorithm


@pytest.fixture
def trainings(monkeypatch):
    """What 'id3' is trained on, which here only predicts the baseline."""
    seen = []
    monkeypatch.setattr(constant, "spy", lambda training: seen.append(training) or constant.baseline(training), False)
    monkeypatch.setitem(ALGORITHMS, "id3", Algorithm("constant:spy"))
    return seen


def columns(sql, query):
    return [np.array(column) for column in zip(*sql(query), strict=True)]


@pytest.mark.parametrize("weight", ["1", "1 + length(id) % 2 + (hash(id) % 3)::INT"])
def test_two_class_metrics(sql, trained, weight):
    trained("logistic", more=", features := ['tier', 'region', 'member']")  # few distinct scores, so many ties
    sql(f"CREATE TABLE t AS SELECT *, {weight} AS w FROM new")
    y, said, score, w = columns(
        sql, "SELECT churned = 'yes', prediction = 'yes', score, w FROM predict('model', 't', 0.4)"
    )
    assert (said == (score >= 0.4)).all()
    false_rate, true_rate, _ = metrics.roc_curve(y, score, sample_weight=w)
    of_choices = {
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "kappa": metrics.cohen_kappa_score,
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "f1": metrics.f1_score,
    }
    of_scores = {"auc": metrics.roc_auc_score, "log_loss": metrics.log_loss, "brier": metrics.brier_score_loss}
    expected = {name: measure(y, said, sample_weight=w) for name, measure in of_choices.items()}
    expected |= {name: measure(y, score, sample_weight=w) for name, measure in of_scores.items()}
    expected["ks"] = (true_rate - false_rate).max()
    assert dict(sql("FROM evaluate('model', 't', 0.4, weight := 'w')")) == pytest.approx(expected)


def test_many_class_metrics(sql, trained):
    trained("logistic", "band")
    y, said, probabilities = columns(
        sql, "SELECT band, prediction, map_values(probabilities) FROM predict('model', 'new')"
    )
    found = dict(sql("FROM evaluate('model', 'new')"))
    assert found["f1"] == pytest.approx(metrics.f1_score(y, said, average="macro"))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, probabilities, multi_class="ovr"))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, probabilities))


def test_regression_metrics(sql, trained):
    trained("linear", "amount")
    y, said = columns(sql, "SELECT amount, prediction FROM predict('model', 'new') ORDER BY id")
    assert dict(sql("FROM evaluate('model', 'new', time := 'id')")) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, said),
            "mae": metrics.mean_absolute_error(y, said),
            "r2": metrics.r2_score(y, said),
            "durbin_watson": np.sum(np.diff(y - said) ** 2) / np.sum((y - said) ** 2),
        }
    )


def test_a_class_that_the_model_never_saw_is_an_error_of_its_own(sql, trained):
    trained("logistic")
    [(right,)] = sql("SELECT count(*) FROM predict('model', 'new') WHERE prediction = churned")
    rows = "(FROM new UNION ALL SELECT * REPLACE (unnest(['gone', NULL]) AS churned) FROM new)"
    assert dict(sql("FROM evaluate('model', ?)", rows))["accuracy"] == pytest.approx(right / 600)


def test_a_class_in_another_spelling_is_named(sql, trained):
    trained("logistic")
    with pytest.raises(duckdb.InvalidInputException, match="holds 'Yes', which the model spells 'yes'"):
        sql("FROM evaluate('model', ?)", "(SELECT * REPLACE (replace(churned, 'y', 'Y') AS churned) FROM new)")


def test_one_class_has_no_auc(sql, trained):
    trained("logistic")
    found = dict(sql("FROM evaluate('model', ?)", "(FROM new WHERE churned = 'no')"))
    assert (found["auc"], found["recall"]) == (None, None)
    assert found["accuracy"] > 0.5


def test_folds_are_stratified_and_learn_their_own_encoding(sql, trainings):
    sql("CREATE TABLE t AS SELECT i::DOUBLE AS x, 'level ' || i // 2 AS c, i % 5 = 0 AS y FROM range(100) r(i)")
    sql("FROM cross_validate('t', 'y', 'id3', folds := 4)")
    left_out = [set(range(100)) - set(each.rows.columns[0]) for each in trainings]
    assert sorted(x for fold in left_out for x in fold) == list(range(100))
    for training in trainings:
        x, (number, category) = training.rows.columns[0], training.encoding.features
        assert np.bincount(training.target).tolist() == [60, 15]
        assert (number.mean, number.scale) == pytest.approx((x.mean(), x.std()))
        assert set(category.levels) == {f"level {value // 2:.0f}" for value in x}


@pytest.mark.parametrize(
    ("arguments", "rounds", "rows"),
    [("'holdout', test := 0.25", 1, 30), ("'subsample', folds := 6", 6, 28), ("'leave_one_out'", 40, 39)],
)
def test_rounds_of_each_method(sql, trainings, arguments, rounds, rows):
    sql("CREATE TABLE t AS SELECT i AS x, i % 4 = 0 AS y FROM range(40) r(i)")
    sql(f"FROM cross_validate('t', 'y', 'id3', method := {arguments})")
    assert len({frozenset(each.rows.columns[0]) for each in trainings}) == len(trainings) == rounds
    assert all(len(each) == rows and abs(each.target.sum() - rows / 4) < 1 for each in trainings)


def test_leave_one_out_of_the_mean(sql):
    y = np.array([1.0, 2, 4, 8, 16])
    errors = y - (y.sum() - y) / 4
    call = f"cross_validate('(SELECT unnest({y.tolist()}) AS y, 1 AS x)', 'y', 'baseline'"
    for method in "leave_one_out", "kfold":
        found = sql(f"SELECT value, std FROM {call}, method := '{method}') WHERE metric = 'rmse'")
        assert found == [(pytest.approx(np.sqrt(np.mean(errors**2))), None)]


@pytest.mark.parametrize("method", ["leave_one_out", "kfold"])
def test_small_folds_do_not_bend_the_auc(sql, method):
    sql("CREATE TABLE t AS SELECT i AS x, i < 4 AS y FROM range(95) r(i)")
    call = f"SELECT value FROM cross_validate('t', 'y', ?, method := '{method}') WHERE metric IN ('auc', 'ks')"
    assert sql(call, "baseline") == [(0.5,), (0,)]
    assert all(value > 0.9 for (value,) in sql(call, "lda"))


def test_bootstrap_blends_training_and_out_of_bag_error(sql, trainings):
    sql("CREATE TABLE t AS SELECT i AS x, (i * i)::DOUBLE AS y FROM range(30) r(i)")
    [(found,)] = sql("SELECT value FROM cross_validate('t', 'y', 'id3', method := 'bootstrap') WHERE metric = 'mae'")
    y = np.arange(30.0) ** 2
    samples = [each.target for each in trainings if len(set(each.target)) < 30]
    out_of_bag = np.mean([np.abs(np.setdiff1d(y, sample) - sample.mean()).mean() for sample in samples])
    assert [len(sample) for sample in samples] == [30] * 10
    assert found == pytest.approx(0.368 * np.abs(y - y.mean()).mean() + 0.632 * out_of_bag)


def test_cross_predict_never_scores_a_row_with_a_model_that_saw_it(sql):
    sql("CREATE TABLE t AS SELECT i, i AS x, nullif(i, 3)::DOUBLE AS y FROM range(6) r(i)")
    found = sql("SELECT prediction FROM cross_predict('t', 'y', 'baseline', method := 'leave_one_out') ORDER BY i")
    assert [value for (value,) in found] == [3, 2.75, 2.5, None, 2, 1.75]


def test_cross_predict_agrees_with_cross_validate(con, sql, customers):
    arguments = "'past', 'churned', 'logistic', exclude := ['amount', 'band'], folds := 5"
    scored = con.sql(f"SELECT churned, prediction, score, probabilities FROM cross_predict({arguments})")
    assert list(map(str, scored.types)) == ["VARCHAR", "VARCHAR", "DOUBLE", "MAP(VARCHAR, DOUBLE)"]
    rows = scored.fetchall()
    assert all(score == probabilities["yes"] for _, _, score, probabilities in rows)
    [(accuracy,)] = sql(f"SELECT value FROM cross_validate({arguments}) WHERE metric = 'accuracy'")
    assert accuracy == pytest.approx(np.mean([actual == said for actual, said, _, _ in rows]))


def test_compare_models_uses_the_same_folds_and_adds_a_baseline(sql, customers):
    arguments = "exclude := ['amount', 'band'], folds := 3"
    params = "{'cart': {'max_depth': 1}}"
    call = f"compare_models('past', 'churned', ['logistic', 'cart'], params := {params}, {arguments})"
    found = dict(sql(f"SELECT algorithm, value FROM {call} WHERE metric = 'auc' AND seconds > 0"))
    alone = f"cross_validate('past', 'churned', 'cart', params := {{'max_depth': 1}}, {arguments})"
    assert [(found["cart"],)] == sql(f"SELECT value FROM {alone} WHERE metric = 'auc'")
    assert found["logistic"] > found["cart"] > found["baseline"] == 0.5


def tuned(sql, space, more=""):
    rows = sql(f"FROM tune('t', 'y', 'id3', {space}, folds := 2 {more})")
    return [json.loads(params) for params, _, _ in rows], [value for _, value, _ in rows]


@pytest.fixture
def bowl(sql, monkeypatch):
    """'id3' becomes a learner whose error is least at a = 3, b = 70, c = 0.01 and kind = 'z'."""

    def learn(training, *, a: float = 3, b: int = 70, c: float = 0.01, kind: str = "z"):
        error = abs(a - 3) + abs(b - 70) / 10 + abs(np.log10(c) + 2) * 2 + (kind != "z") * 2
        return constant.Constant(np.array([1 + error]))

    monkeypatch.setattr(constant, "bowl", learn, False)
    monkeypatch.setitem(ALGORITHMS, "id3", Algorithm("constant:bowl"))
    sql("CREATE TABLE t AS SELECT i AS x, i / 1e6 AS y FROM range(10) r(i)")


def test_grid_tries_every_point_and_puts_the_best_first(sql, bowl):
    settings, values = tuned(sql, "{'a': [1, 3], 'c': {'min': 0.001, 'max': 10, 'log': true}}", ", method := 'grid'")
    assert len(settings) == 10
    assert settings[0] == {"a": 3, "c": 0.01}
    assert values == sorted(values)


def test_genetic_search_beats_random_search(sql, bowl):
    space = """{'a': {'min': 0, 'max': 10}, 'b': {'min': 0, 'max': 100}, 'c': {'min': 1e-4, 'max': 10, 'log': true},
        'kind': ['x', 'y', 'z']}"""
    best = {"genetic": [], "random": []}
    for method, found in best.items():
        for seed in range(4):
            settings, values = tuned(sql, space, f", method := '{method}', trials := 60, seed := {seed}")
            assert len({json.dumps(each) for each in settings}) == 60
            assert all(isinstance(each["b"], int) for each in settings)
            found.append(values[0])
    assert np.mean(best["genetic"]) < 0.8 * np.mean(best["random"])


def test_a_search_ends_when_the_space_is_used_up(sql, bowl):
    settings, _ = tuned(sql, "{'kind': ['x', 'y', 'z']}", ", params := {'a': 4}")
    assert len(settings) == 3
    assert settings[0] == {"a": 4, "kind": "z"}


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("{'depth': [1]}", "space has 'depth', but 'id3' takes a, b, c, kind"),
        ("{'b': [1.5]}", "space.b must be a whole number"),
        ("{'a': {'from': 1}}", "space.a must be a list of values, or a range"),
        ("{'a': {'min': 0, 'max': 1, 'log': true}}", "above 0 on a log scale"),
        ("'{}'", "space is empty"),
        ("{'a': [1]}, metric := 'auc'", "metric 'auc' does not measure regression"),
    ],
)
def test_a_bad_space_is_named(sql, bowl, space, message):
    with pytest.raises(duckdb.InvalidInputException, match=message):
        tuned(sql, space)
