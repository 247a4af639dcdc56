import duckdb
import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier


@pytest.fixture
def curved(table):
    random = np.random.default_rng(0)
    for name in "new", "t":
        a, b, c, d = random.normal(size=(4, 800))
        table(name, a=a, b=b, c=c, d=d, y=a * b + c + random.normal(size=800) / 3)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_boosting_scores_equal_lightgbms(monkeypatch, table, fit, scored, classes):
    random, kept = np.random.default_rng(classes), []
    x, c = random.integers(0, 200, (2, 2000)) ** 2 / 7, random.integers(0, 15, 2000)
    amount = x[0] / 2000 - x[1] / 3000 + c % 3 + random.normal(size=2000)
    x[0, random.random(2000) < 0.1], x[1, :20] = np.nan, np.inf
    y = np.digitize(amount, np.quantile(amount, np.arange(1, classes) / classes)).astype(str) if classes else amount
    table(a=x[0], b=x[1], c=[f"level {n:02}" for n in c], y=y)
    dump = lightgbm.Booster.dump_model
    monkeypatch.setattr(lightgbm.Booster, "dump_model", lambda self, *rest: kept.append(self) or dump(self, *rest))
    assert fit("boosting", n_estimators=20)["levels"]
    codes = [np.where(np.isnan(each), np.nan, np.unique(each, return_inverse=True)[1]) for each in (*x, c)]
    theirs = kept[0].predict(np.column_stack(codes))
    if classes:
        assert scored("map_values(probabilities)" if classes > 2 else "score") == pytest.approx(theirs, abs=1e-12)
    else:  # LightGBM saw the target shifted and scaled
        slope, shift = np.polyfit(theirs, scored(), 1)
        assert scored() == pytest.approx(theirs * slope + shift, abs=1e-9)
        assert (scored().mean(), shift) == pytest.approx((y.mean(), np.median(y)), abs=0.01)


@pytest.mark.parametrize("count", [6, 20, 300])
def test_boosting_learns_from_few_rows(sql, fit, scored, count):
    sql(f"CREATE TABLE t AS SELECT i AS x, hash(i) % 5 AS noise, i >= {count} / 2 AS y FROM range({count}) r(i)")
    fit("boosting")
    assert scored("probabilities[y]").min() > 0.6


@pytest.mark.parametrize("count", [400, 8000])
def test_boosting_stops_early_on_noise(table, fit, scored, count):
    a, b, y = np.random.default_rng(1).normal(size=(3, count))
    table(a=a, b=b, y=y > 0)
    assert len(fit("boosting")["sizes"]) < 20
    assert scored("score").std() < 0.06


def test_stalled_boosting_starts_again_on_one_thread(monkeypatch, sql, curved, fit):
    params, threads, update = {"n_estimators": 3, "subsample": 0.5, "max_features": 0.5}, [], lightgbm.Booster.update
    steady = fit("boosting", **params)
    sql("SET threads = 2")
    monkeypatch.setattr("dbmine.models.trees.boosting._CELLS_A_THREAD", 1)
    monkeypatch.setattr("dbmine.models.trees.pacing.perf_counter", lambda: 1000 * len(threads))
    monkeypatch.setattr(
        lightgbm.Booster, "update", lambda own: threads.append(own.params["num_threads"]) or update(own)
    )
    assert fit("boosting", **params) == steady
    assert threads == [2, 1, 1, 1]


def test_boosting_keeps_the_digits_of_a_large_target(sql, fit, scored):
    sql("CREATE TABLE t AS SELECT i % 10 AS x, 1e12 + i % 10 AS y FROM range(500) r(i)")
    fit("boosting")
    assert np.abs(scored("prediction - y")).max() < 0.05


def test_boosting_losses(sql, table, fit, scored):
    random = np.random.default_rng(2)
    x = random.integers(0, 3, 3000)
    table(x=x, y=random.poisson(10.0**x) + random.random(3000))
    fit("boosting", loss="quantile", quantile=0.9)
    assert scored("y <= prediction").mean() == pytest.approx(0.9, abs=0.02)
    fit("boosting", loss="poisson")
    [(exported, _)] = sql("FROM model_sql('model')")
    assert scored() == pytest.approx(10.0**x + 0.5, rel=0.1)
    assert scored(exported) == pytest.approx(scored())
    with pytest.raises(duckdb.InvalidInputException, match="'poisson' needs a target of 0 or more"):
        fit("boosting", rows="(SELECT x, -y AS y FROM t)", loss="poisson")
    with pytest.raises(duckdb.InvalidInputException, match="loss is for regression"):
        fit("boosting", rows="(SELECT x, y > 5 AS y FROM t)", loss="poisson")


@pytest.mark.parametrize("algorithm", ["forest", "bagging"])
def test_a_mean_of_trees_beats_one(curved, fit, scored, algorithm):
    fit("cart")
    alone = scored("(prediction - y) ** 2", "new").mean()
    assert len(fit(algorithm, n_estimators=25)["sizes"]) == 25
    assert scored("(prediction - y) ** 2", "new").mean() < 0.75 * alone


def test_only_a_forest_draws_features(curved, fit):
    assert set(fit("bagging", n_estimators=20, max_depth=1)["features"]) == {2}
    assert set(fit("forest", n_estimators=20, max_depth=1, max_features="log2")["features"]) > {2}
    assert fit("forest", n_estimators=2) != fit("forest", ", seed := 1", n_estimators=2)


def test_a_forest_looks_past_features_that_cannot_split(sql, fit):
    sql("CREATE TABLE t AS SELECT 1 AS a, 1 AS b, 1 AS c, i AS x, i > 20 AS y FROM range(50) r(i)")
    assert fit("forest", ", features := ['a', 'b', 'c', 'x']", n_estimators=8)["features"] == [3] * 8


@pytest.mark.parametrize("classes", [2, 3])
def test_adaboost_equals_scikit_learn(table, fit, scored, classes):
    random = np.random.default_rng(3)
    x, w = random.integers(0, 3000, (3, 500)) * 1.0, random.uniform(1, 2, 500)
    y = np.digitize(x.sum(axis=0) + random.normal(size=500) * 900, [4000, 5500][: classes - 1]).astype(str)
    table(a=x[0], b=x[1], c=x[2], y=y, w=w)
    fit("adaboost", ", weight := 'w'", n_estimators=15, max_depth=1, learning_rate=0.8)
    peer = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), n_estimators=15, learning_rate=0.8).fit(x.T, y, w)
    assert scored().tolist() == peer.predict(x.T).tolist()
