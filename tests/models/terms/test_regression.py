"""Linear and logistic regression, beside statsmodels and scikit-learn."""

import re

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from statsmodels.stats.stattools import durbin_watson

from dbmine.models.terms import likelihood

PLAIN = "area + year + city + heat"


def our_name(name):
    name = re.sub(r"\[T\.(.*?)\]", r"=\1", re.sub(r"I\((\w+) \*\* (\d)\)", r"\1^\2", name))
    return name.replace(":", " * ").replace("Intercept", "(intercept)")


def assert_same(ours, theirs):
    names = [our_name(name) for name in theirs.model.exog_names]
    assert sorted(ours.index) == sorted(names)
    for column, values in {"estimate": theirs.params, "std_error": theirs.bse, "p_value": theirs.pvalues}.items():
        assert ours.loc[names, column].to_numpy() == pytest.approx(np.asarray(values), rel=2e-5, abs=1e-12)
    design = theirs.model.exog
    vifs = np.diag(np.linalg.inv(np.corrcoef(design[:, 1:].T)))
    return names, vifs


@pytest.mark.parametrize(
    ("params", "formula"),
    [
        ("NULL", PLAIN),
        ("{'degree': 2}", f"{PLAIN} + I(area ** 2) + I(year ** 2)"),
        ("{'interactions': true}", f"({PLAIN}) ** 2"),
        ("{'interactions': ['heat*City * area', 'area * area']}", "area * city * heat + year + I(area ** 2)"),
    ],
)
@pytest.mark.parametrize(
    ("algorithm", "target", "peer"), [("linear", "price", smf.ols), ("logistic", "sold", smf.logit)]
)
def test_agrees_with_statsmodels(homes, fit, table, predicted, algorithm, target, peer, params, formula):
    fit(target, algorithm, f", params := {params}")
    theirs, ours = peer(f"{target} ~ {formula}", homes).fit(), table()
    names, vifs = assert_same(ours, theirs)
    assert ours.loc[names[1:], "vif"].to_numpy() == pytest.approx(vifs, rel=1e-6)
    assert np.isnan(ours.loc["(intercept)", "vif"])
    assert predicted().reshape(len(homes), -1)[:, -1] == pytest.approx(theirs.predict(), rel=1e-6)


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_weights(sql, homes, fit, table, unit):
    sql(f"UPDATE homes SET w = w * {unit}")
    fit("price", "linear", ", weight := 'w'")
    assert_same(table(), smf.wls(f"price ~ {PLAIN}", homes, weights=homes.w).fit())
    fit("sold", "logistic", ", weight := 'w'")
    theirs = smf.glm(f"sold ~ {PLAIN}", homes, family=sm.families.Binomial(), freq_weights=homes.w * unit)
    assert_same(table(), theirs.fit(tol=1e-14))


def test_three_classes_are_each_set_against_the_first(homes, fit, table):
    fit("grade", "logistic")
    theirs = smf.mnlogit(f"code ~ {PLAIN}", homes.assign(code=homes.grade.map("abc".index))).fit()
    for place, label in enumerate("bc"):
        ours = table().query(f"`class` == '{label}'").loc[[our_name(name) for name in theirs.params.index]]
        assert ours.estimate.to_numpy() == pytest.approx(theirs.params[place].to_numpy(), rel=1e-6)
        assert ours.std_error.to_numpy() == pytest.approx(theirs.bse[place].to_numpy(), rel=1e-5)


def test_log_odds_are_of_the_positive_class(sql, homes, fit, table):
    fit("sold", "logistic")
    usual = table()
    fit("sold", "logistic", ", positive := 0")
    assert table().estimate.to_numpy() == pytest.approx(-usual.estimate.to_numpy())
    assert sql("SELECT DISTINCT class FROM coefficients('model')") == [(0,)]


def test_many_rows_start_from_a_sample_and_end_exact(con, fit, table):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=120_000), "z": random.exponential(size=120_000)})
    frame["y"] = (frame.x - frame.z + random.logistic(size=len(frame)) > 0).astype(int)
    con.from_df(frame).create("t")
    fit("y", "logistic", rows="t")
    assert_same(table(), smf.logit("y ~ x + z", frame).fit())


def test_an_exact_fit_keeps_its_digits(sql, fit, table):
    sql("CREATE TABLE t AS SELECT i::DOUBLE AS x, 1 + x + x^2 + x^3 + x^4 + x^5 AS y FROM range(21) r(i)")
    fit("y", "linear", ", params := {'degree': 5}", rows="t")
    assert table().estimate.to_numpy() == pytest.approx(np.ones(6), abs=1e-7)
    assert table().std_error.max() < 1e-7


def test_durbin_watson(sql, homes, fit):
    fit("price", "linear")
    residuals = smf.ols(f"price ~ {PLAIN}", homes.sort_values("area")).fit().resid
    found = dict(sql("FROM evaluate('model', 'homes', time := 'area')"))["durbin_watson"]
    assert found == pytest.approx(durbin_watson(residuals))


@pytest.mark.parametrize(("algorithm", "target"), [("linear", "price"), ("logistic", "sold")])
def test_a_sum_of_earlier_terms_is_left_out(sql, homes, fit, table, algorithm, target):
    fit(target, algorithm)
    plain = table()
    sql(
        "CREATE TABLE t AS SELECT area, year, city, heat, 2 * area - year AS mix, city AS town, "
        + target
        + " FROM homes"
    )
    fit(target, algorithm, rows="t")
    assert table().loc[plain.index].to_numpy(float) == pytest.approx(plain.to_numpy(float), rel=1e-6, nan_ok=True)
    assert sql("SELECT term, estimate, std_error, vif FROM coefficients('model') WHERE p_value IS NULL") == [
        (term, 0, None, np.inf) for term in ("mix", "town=Oslo", "town=Tromsø")
    ]


@pytest.mark.parametrize("cut", ["i > 20", "i > 20 OR (i = 20 AND copy = 1)"])
def test_separated_classes_get_finite_weights(sql, fit, table, cut):
    sql(f"CREATE TABLE t AS SELECT i AS x, {cut} AS y FROM range(40) a(i), range(2) b(copy)")
    fit("y", "logistic", rows="t")
    estimate, error, p_value = table().loc["x", ["estimate", "std_error", "p_value"]]
    assert 0 < error < estimate < 2
    assert p_value < 0.001
    assert sql("SELECT count(*) FROM predict('model', 't') WHERE prediction <> y AND x <> 20") == [(0,)]


@pytest.mark.parametrize("level", ["Alta", "Voss"])
def test_a_level_of_one_class_hardly_moves_the_other_weights(sql, homes, fit, table, level):
    fit("sold", "logistic")
    before = table()
    sql(f"INSERT INTO homes SELECT * REPLACE ('{level}' AS city, 1 AS sold) FROM homes LIMIT 4")
    fit("sold", "logistic")
    assert table().std_error.max() < 2 * before.std_error.max()
    assert table().loc[["area", "year"], "estimate"].to_numpy() == pytest.approx(before.estimate[1:3], rel=0.02)


def test_one_far_value_is_no_separation(con, homes, fit, table):
    homes.loc[homes.sold.idxmax(), "area"] = 1e6
    con.from_df(homes[["area", "year", "sold"]]).create("t")
    fit("sold", "logistic", rows="t")
    assert_same(table(), smf.logit("sold ~ area + year", homes).fit(maxiter=100))


@pytest.mark.parametrize("algorithm", ["linear", "logistic", "lda", "qda", "gam", "mars"])
def test_more_columns_than_rows(con, sql, fit, algorithm):
    random = np.random.default_rng(1)
    cause = random.normal(size=(230, 1))
    frame = pd.DataFrame(cause + random.normal(size=(230, 40))).add_prefix("x")
    frame["y"] = cause[:, 0] if algorithm in ("linear", "gam", "mars") else cause[:, 0] > 0
    con.from_df(frame).create("t")
    fit("y", algorithm, rows="(FROM t LIMIT 30)")
    metrics = dict(sql("FROM evaluate('model', '(FROM t OFFSET 30)')"))
    assert metrics.get("r2", 1) > 0.4
    assert metrics.get("accuracy", 1) > 0.8
    assert sql("SELECT bool_and(isfinite(estimate)) FROM coefficients('model')") == [(True,)]


@pytest.mark.parametrize(
    ("algorithm", "target", "params", "peer"),
    [
        ("linear", "price", "{'alpha': 40}", Ridge(40)),
        ("linear", "price", "{'penalty': 'lasso', 'alpha': 4}", Lasso(4, tol=1e-12)),
        ("logistic", "sold", "{'penalty': 'ridge'}", LogisticRegression(tol=1e-10)),
        ("logistic", "grade", "{'alpha': 20}", LogisticRegression(C=1 / 20, tol=1e-10)),
    ],
)
def test_penalties_agree_with_scikit_learn(homes, fit, predicted, monkeypatch, algorithm, target, params, peer):
    numbers = homes[["area", "year"]]
    design = np.column_stack(
        [(numbers - numbers.mean()) / numbers.std(ddof=0), pd.get_dummies(homes[["city", "heat"]])]
    )
    peer.fit(design, homes[target])
    expected = peer.predict(design) if algorithm == "linear" else peer.predict_proba(design)
    fit(target, algorithm, f", params := {params}")
    assert predicted() == pytest.approx(expected, rel=1e-5)
    if "lasso" not in params:
        monkeypatch.setattr(likelihood, "MAX_UNKNOWNS", 0)
        fit(target, algorithm, f", params := {params}")
        assert predicted() == pytest.approx(expected, rel=2e-3)


def test_logistic_lasso_agrees_with_statsmodels(homes, fit, table):
    fit("sold", "logistic", ", params := {'penalty': 'lasso', 'alpha': 0.02}", features="['area', 'year', 'w']")
    numbers = homes[["area", "year", "w"]]
    design = sm.add_constant((numbers - numbers.mean()) / numbers.std(ddof=0))
    theirs = sm.Logit(homes.sold, design).fit_regularized(alpha=[0, 14, 14, 14], acc=1e-12, disp=0).params
    assert table().estimate[1:].to_numpy() == pytest.approx((theirs[1:] / numbers.std(ddof=0)).to_numpy(), rel=1e-4)
    assert table().loc["w", "estimate"] == 0


@pytest.mark.parametrize("algorithm", ["linear", "gam", "mars"])
def test_an_unseen_level_is_the_average_one_and_a_null_number_the_mean(homes, fit, predicted, algorithm):
    fit("price", algorithm, ", params := {'interactions': true}" * (algorithm == "linear"))
    rows = "(SELECT {} AS area, 1990 AS year, 'gas' AS heat, unnest(['Bergen', 'Oslo', 'Tromsø', 'Mars']) AS city)"
    *seen, unseen = found = predicted(rows.format("NULL::DOUBLE"))
    assert unseen == pytest.approx(seen @ homes.city.value_counts(normalize=True).sort_index().to_numpy())
    assert found == pytest.approx(predicted(rows.format(homes.area.mean())))


def test_each_group_has_its_coefficients(sql):
    sql("CREATE TABLE t AS SELECT i % 3 AS shop, i AS x, (5 + shop * i)::DOUBLE AS y FROM range(30) r(i)")
    sql("CREATE TABLE model AS FROM train('t', 'y', 'linear', group_by := ['shop'])")
    assert sql("SELECT shop, term, round(estimate, 9) FROM coefficients('model') ORDER BY ALL") == [
        (0, "(intercept)", 5), (1, "(intercept)", 5), (1, "x", 1), (2, "(intercept)", 5), (2, "x", 2),
    ]  # fmt: skip


def test_an_integer_target_that_turns_out_to_be_a_number(sql, fit):
    fit("y", "mars", rows="(SELECT i AS x, 3 * i AS y FROM range(100) r(i))")
    assert sql("SELECT DISTINCT class FROM coefficients('model')") == [(None,)]


def test_mistakes_are_named(homes, fit, table):
    with pytest.raises(duckdb.InvalidInputException, match="has 'aera', which is no feature"):
        fit("price", "linear", ", params := {'interactions': ['aera * city']}")
    with pytest.raises(duckdb.InvalidInputException, match="a category once"):
        fit("price", "linear", ", params := {'interactions': ['city * city']}")
    fit("price", "cart")
    with pytest.raises(duckdb.InvalidInputException, match="'cart' has no coefficients"):
        table()


def test_many_separable_classes_are_not_underfitted(sql):
    sql("""CREATE TABLE t AS SELECT 'c' || i % 60 AS y, i % 60 % 20 + i % 7 / 14 AS a, i % 60 // 20 + i % 11 / 22 AS b
        FROM range(900) r(i)""")
    sql("CREATE TABLE model AS FROM train('t', 'y', 'logistic')")
    assert sql("SELECT avg((prediction = y)::INTEGER) FROM predict('model', 't')")[0][0] > 0.9
