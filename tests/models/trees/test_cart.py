"""CART and the grower, against scikit-learn and against trying every split."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def impurity(y, w, criterion):
    """Times the weight."""
    if not len(y):
        return 0.0
    if y.dtype == float:
        return np.sum(w * (y - np.average(y, weights=w)) ** 2)
    shares = np.array([w[y == label].sum() for label in set(y)]) / w.sum()
    each = {"gini": 1 - np.sum(shares**2), "entropy": -np.sum(shares * np.log2(shares)), "error": 1 - shares.max()}
    return w.sum() * each[criterion]


def gain(groups, y, w, criterion):
    after = sum(impurity(y[groups == each], w[groups == each], criterion) for each in set(groups))
    return (impurity(y, w, criterion) - after) / w.sum()


def number_splits(x):
    return [(x <= cut) | (np.isnan(x) & goes) for cut in set(x[~np.isnan(x)]) for goes in (True, False)]


def level_splits(c):
    return [np.isin(c, chosen) for size in range(1, len(set(c))) for chosen in combinations(set(c), size)]


def random_rows(seed):
    random = np.random.default_rng(seed)
    count = random.integers(12, 90)
    x = np.where(random.random(count) < 0.2, np.nan, random.integers(0, random.choice([3, 200]), count))
    c = random.choice(list("abcdef")[: random.integers(2, 7)], count)
    y = (
        random.normal(size=count)
        if seed % 3 == 0
        else random.permutation(np.resize(list("pqrs")[: seed % 3 * 2], count))
    )
    return x, c, y, random.choice([0.5, 1.0, 3.0], count) if seed % 2 else np.ones(count)


@pytest.mark.parametrize("seed", range(18))
def test_the_first_split_is_the_best_of_all(sql, table, fit, scored, seed):
    (x, c, y, w), criterion = random_rows(seed), "entropy" if seed % 4 == 1 else "gini"
    table(x=x, c=c, y=y, w=w)
    for feature, splits in ("x", number_splits(x)), ("c", level_splits(c)):
        fit("cart", f", features := ['{feature}'], weight := 'w'", max_depth=1, ccp_alpha=0, criterion=criterion)
        [(condition,)] = sql("SELECT condition FROM model_rules('model') LIMIT 1")
        found = gain(scored(f"({condition}) IS TRUE"), y, w, criterion)
        assert found == pytest.approx(max(gain(each, y, w, criterion) for each in splits))


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("criterion", ["entropy", "gini", "error"])
def test_split_gains_are_the_best_of_all(sql, table, seed, criterion):
    x, c, y, w = random_rows(seed)
    table(x=x, c=c, y=y, w=w)
    task = "regression" if y.dtype == float else "classification"
    found = dict(sql(f"FROM split_gains('t', 'y', '{criterion}', weight := 'w', task := '{task}')"))
    best = max(gain(each, y, w, criterion) for each in number_splits(x))
    assert found == pytest.approx({"x": best, "c": gain(c, y, w, criterion)}, abs=1e-12)


@pytest.mark.parametrize("alpha", [0, 0.003, 0.02, 0.2])
def test_regression_and_its_pruning_equal_scikit_learn(table, fit, scored, alpha):
    random = np.random.default_rng(1)
    x, new = random.integers(0, 900, (2, 3, 600)) * 1.0
    y = np.sin(x[0] / 100) + (x[1] > 300) * x[2] / 400 + random.normal(size=600) / 3
    table(a=x[0], b=x[1], c=x[2], y=y)
    table("new", a=new[0], b=new[1], c=new[2])
    fit("cart", ccp_alpha=alpha, min_samples_leaf=12)
    peer = DecisionTreeRegressor(ccp_alpha=alpha, min_samples_leaf=12).fit(x.T, y)
    assert scored(rows="new") == pytest.approx(peer.predict(new.T))


@pytest.mark.parametrize(("criterion", "alpha"), [("gini", 0), ("gini", 0.01), ("entropy", 0)])
def test_classes_equal_scikit_learn(table, fit, scored, criterion, alpha):
    random = np.random.default_rng(2)
    x, w = random.integers(0, 5000, (2, 900)) * 1.0, random.uniform(0.5, 2, 900)
    y = np.digitize(x[0] + x[1] + random.normal(size=900) * 1500, [4000, 6000])
    table(a=x[0], b=x[1], y=y, w=w)
    settings = {"criterion": criterion, "ccp_alpha": alpha, "max_depth": 4}
    fit("cart", ", weight := 'w', task := 'classification'", min_samples_leaf=1, **settings)
    peer = DecisionTreeClassifier(**settings).fit(x.T, y, w)
    assert scored("map_values(probabilities)") == pytest.approx(peer.predict_proba(x.T))


@pytest.mark.parametrize("count", [3000, 60_000])
def test_pruning_keeps_the_signal_and_drops_the_noise(sql, table, fit, count):
    random = np.random.default_rng(3)
    a, b, noise = random.integers(0, 100, (3, count))
    table(a=a, b=b, noise=noise, y=((a > 30) & (b > 60)) ^ (random.random(count) < 0.15))
    assert sorted(fit("cart")["cuts"]) == [30.5, 60.5]
    assert sql("SELECT sum(rows) FROM model_rules('model')") == [(count,)]


def test_a_split_that_gains_nothing_can_lead_to_one_that_does(sql, fit, scored):
    sql("CREATE TABLE t AS SELECT a, b, a <> b AS y FROM range(2) r(a), range(2) s(b)")
    fit("cart")
    assert scored("prediction = y").all()


@pytest.mark.parametrize(
    "values",
    [
        ["'-inf'", "-1e308", "0", "5e-324", "1.7976931348623157e308", "'inf'", "NULL"],
        ["1", "1.0000000000000002e0", "1.0000000000000004e0", "1e17", "100000000000000016"],
        ["'-inf'", "0", "'inf'"],
        ["3", "NULL"],
    ],
)
def test_any_two_values_are_told_apart(sql, fit, scored, values):
    rows = ", ".join(f"({value}::DOUBLE, 'class {place}')" for place, value in enumerate(values))
    sql(f"CREATE TABLE t AS FROM (VALUES {rows}) v(x, y)")
    fit("cart")
    [(exported, _)] = sql("FROM model_sql('model')")
    assert scored(f"prediction = y AND {exported} = y").all()


def test_an_unseen_missing_value_takes_the_larger_branch(sql, fit, scored):
    sql("CREATE TABLE t AS SELECT i AS x, i < 70 AS y, i < 30 AS z FROM range(100) r(i)")
    for rows, expected in ("(SELECT x, y FROM t)", True), ("(SELECT x, z AS y FROM t)", False):
        fit("cart", rows=rows)
        assert scored(rows="(SELECT NULL::INT AS x)").tolist() == [expected]


def test_a_category_of_many_levels_does_not_crowd_out_a_weak_signal(sql, table, fit):
    random = np.random.default_rng(4)
    x = random.normal(size=3000)
    table(x=x, c=[f"level {n}" for n in random.integers(0, 900, 3000)], y=x + 2 * random.normal(size=3000) > 0)
    assert set(fit("cart")["features"]) == {0}


@pytest.mark.parametrize("algorithm", ["cart", "boosting"])
def test_a_large_table_in_any_order_on_any_threads(sql, fit, algorithm):
    sql("""CREATE TABLE t AS SELECT a, b, c, hash(i, 4) % 100 + log(b) * 9 + a % 2 * 20 > 90 OR c IS NULL AS y
        FROM (SELECT i, hash(i) % 7 AS a, exp(hash(i, 2) % 9999 / 999) AS b, nullif(hash(i, 3) % 900, 5) AS c
              FROM range(210000) r(i))""")
    shapes, params = [], {"max_depth": 5} if algorithm == "cart" else {"n_estimators": 4}
    for threads in 1, 3:
        sql(f"SET threads = {threads}")
        shapes.append(fit(algorithm, rows=f"(FROM t ORDER BY hash(b, {threads}))", **params))
    assert shapes[0] == shapes[1]
    if algorithm == "cart":  # rows were binned as they are now scored
        for condition, rows in sql("SELECT condition, rows FROM model_rules('model')"):
            assert sql(f"SELECT count(*) FROM t WHERE {condition}") == [(rows,)]
