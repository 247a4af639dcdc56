import duckdb
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.svm import SVC, SVR

from dbmine.models.kernels import primal, svm


def standard(random, rows, columns=2):
    x = random.normal(size=(rows, columns))
    return (x - x.mean(axis=0)) / x.std(axis=0)


def units(shape, x):
    return np.exp(-np.array(shape["gammas"]) * cdist(x, shape["vectors"], "sqeuclidean"))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_exact_solver_is_libsvm(table, train, predicted, random, kernel):
    x, new = standard(random, 200), standard(random, 50)
    y = x[:, 0] ** 2 + x[:, 1] + random.normal(size=200) / 3
    table("new", new)
    settings = {"kernel": kernel, "C": 2, "gamma": 0.5, "coef0": 1}
    table("t", x, y=y)
    train("svm", kernel=kernel, c=2)
    twin = SVR(**settings).fit(x, (y - y.mean()) / y.std())
    assert predicted() == pytest.approx(twin.predict(new) * y.std() + y.mean(), abs=0.05)
    table("t", x, y=y > 1)
    train("svm", kernel=kernel, c=2)
    scores, margins = predicted("score"), SVC(**settings).fit(x, y > 1).decision_function(new)
    is_soft = (scores > 1e-9) & (scores < 1 - 1e-9)
    assert np.corrcoef(np.log(scores[is_soft] / (1 - scores[is_soft])), margins[is_soft])[0, 1] > 0.9999


@pytest.mark.parametrize("is_class", [False, True])
def test_nystroem_solver_minimises_the_loss_of_every_row(table, train, predicted, random, monkeypatch, is_class):
    monkeypatch.setattr(primal, "_FIRST_ROWS", 100)
    x, weights = standard(random, 3000), random.uniform(0.5, 2, 3000)
    y = np.sin(2 * x[:, 0]) + x[:, 1] + random.normal(size=3000) / 2
    table("t", x, y=y > 0 if is_class else y, w=weights)
    shape = train("svm", "w", solver="nystroem", n_components=12, c=0.1, epsilon=0.3)
    values, penalty = units(shape, x), units(shape, shape["vectors"])
    mean = np.average(y, weights=weights)
    scale = np.average((y - mean) ** 2, weights=weights) ** 0.5

    def objective(guess):
        sums = values @ guess[1:] + guess[0]
        errors = 1 - np.sign(y) * sums if is_class else abs(sums - (y - mean) / scale) - 0.3
        return guess[1:] @ penalty @ guess[1:] / 2 + 0.1 * weights @ errors.clip(0) ** 2 / weights.mean()

    best = minimize(objective, np.zeros(13)).x
    sums = values @ best[1:] + best[0]
    if is_class:
        assert np.corrcoef(predicted("ln(score / (1 - score))", "t"), sums)[0, 1] > 0.9999
    else:
        assert predicted(rows="t") == pytest.approx(sums * scale + mean, abs=0.02)


@pytest.mark.parametrize(("algorithm", "rows"), [("svm", 900), ("svm", 6000), ("rbf", 3000), ("mlp", 3000)])
def test_probabilities_of_three_rings_are_calibrated(table, train, predicted, random, algorithm, rows):
    def rings(count):
        classes, angles = random.integers(3, size=count), random.uniform(0, 7, count)
        radii = 1 + classes + random.normal(size=count) * 0.4
        return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]), classes.astype(str)

    (x, y), (new, truth) = rings(rows), rings(4000)
    table("t", x, y=y)
    table("new", new)
    train(algorithm)
    accuracy = (predicted() == truth).mean()
    assert accuracy > 0.82
    assert predicted("score").mean() == pytest.approx(accuracy, abs=0.04)


def test_output_layer_is_ridge_regression_on_gaussian_units(table, train, predicted, random):
    x, weights = standard(random, 400), random.uniform(1, 3, 400)
    y = np.sin(2 * x[:, 0]) * x[:, 1] + random.normal(size=400) / 4
    table("t", x, y=y, w=weights)
    values = units(train("rbf", "w", n_centers=20, alpha=0.5), x)
    assert values.shape == (400, 20)
    assert predicted(rows="t") == pytest.approx(Ridge(0.5).fit(values, y, weights / weights.mean()).predict(values))
    table("t", x, y=y)
    values = units(train("rbf"), x)
    twin = RidgeCV(10 ** np.arange(-6, 3.5, 0.5)).fit(values, y)
    assert predicted(rows="t") == pytest.approx(twin.predict(values), abs=1e-5)


def test_what_cannot_be_solved_is_refused(table, train, random, monkeypatch):
    table("t", standard(random, 200), y=random.choice(["a", "b", "c"], 200))
    with pytest.raises(duckdb.Error, match="too large to solve"):
        train("svm", kernel="poly", degree=10, gamma=1e6)
    for limit, message in [
        ("_MAX_ITERATIONS", r"did not converge\. Lower params\.c"),
        ("MAX_ROWS_BY_CLASSES", "Use 'mlp' or 'lda'"),
        ("MAX_EXACT_ROWS", "solver to 'nystroem'"),
    ]:
        monkeypatch.setattr(svm, limit, 5)
        with pytest.raises(duckdb.Error, match=message):
            train("svm")


def test_huge_kernel_values_of_rows_that_are_taken_away(sql, train, predicted):
    sql("CREATE TABLE t AS SELECT i AS id, i AS x, i > 20000 AS y FROM range(40000) r(i)")
    train("svm", kernel="poly", degree=7, coef0=0, n_components=50)
    assert predicted("prediction = y", "t").mean() > 0.9
