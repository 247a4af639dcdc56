import duckdb
import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dbmine.models import cases


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_agrees_with_scikit_learn(table, train, predicted, random, weights):
    x, new = random.normal(size=(2, 300, 3)) * [1, 50, 0.01]
    new[:10] = x[:10]
    classes, values = random.choice(["a", "b", "c"], 300), random.normal(size=300)
    table("new", new)
    table("t", x, y=classes)
    train("knn", n_neighbors=7, weights=weights)
    twin = make_pipeline(StandardScaler(), KNeighborsClassifier(7, weights=weights)).fit(x, classes)
    assert predicted("map_values(probabilities)") == pytest.approx(twin.predict_proba(new))
    table("t", x, y=values)
    train("knn", n_neighbors=7, weights=weights)
    twin = make_pipeline(StandardScaler(), KNeighborsRegressor(7, weights=weights)).fit(x, values)
    assert predicted() == pytest.approx(twin.predict(new))


def test_gower_distance_with_categories_and_row_weights(table, train, predicted, random):
    (x, new), (levels, new_levels) = random.standard_cauchy((2, 200, 2)), random.choice(["p", "q", "r"], (2, 200))
    values, weights = random.normal(size=200), random.uniform(1, 9, 200)
    new = new.clip(-3, 3)
    table("t", x, level=levels, y=values, w=weights)
    table("new", new, level=new_levels)
    train("knn", "w", n_neighbors=4, metric="gower")
    gaps = np.minimum(abs(new[:, None] - x) / (4 * x.std(axis=0)), 1)
    nearest = (gaps.sum(axis=2) + (new_levels[:, None] != levels)).argsort(axis=1)[:, :4]
    assert predicted() == pytest.approx(np.average(values[nearest], axis=1, weights=weights[nearest]))


def test_k_is_small_for_a_clean_target_and_large_for_noise(table, train, random):
    x = random.uniform(size=(1000, 1))
    table("t", x, y=np.sin(60 * x[:, 0]))
    assert train("knn")["k"] <= 5
    table("t", x, y=random.normal(size=1000))
    assert train("knn")["k"] >= 45


def test_too_many_values_are_refused(table, train, random, monkeypatch):
    monkeypatch.setattr(cases, "MAX_VALUES", 10)
    table("t", random.normal(size=(6, 2)), y=random.normal(size=6))
    with pytest.raises(duckdb.Error, match="Use 'boosting' or 'rbf'"):
        train("knn")
