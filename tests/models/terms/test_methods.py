"""Discriminants, naive Bayes, GAM and MARS, each beside a library or a slow twin."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB


@pytest.mark.parametrize("algorithm", ["lda", "qda"])
def test_discriminants_are_bayes_rule_on_gaussians(homes, fit, predicted, algorithm):
    fit("grade", algorithm)
    levels = pd.get_dummies(homes[["city", "heat"]], drop_first=algorithm == "lda")
    design = np.column_stack([homes[["area", "year"]], levels]).astype(float)
    groups = [design[homes.grade == label] for label in "abc"]
    pooled = sum((len(rows) - 1) * np.cov(rows.T) for rows in groups) / (len(homes) - 3)
    widening = np.diag([0, 0, *[0.1] * levels.shape[1]])
    logs = [
        np.log(len(rows))
        + multivariate_normal(rows.mean(axis=0), pooled if algorithm == "lda" else np.cov(rows.T) + widening).logpdf(
            design
        )
        for rows in groups
    ]
    assert predicted() == pytest.approx(softmax(np.transpose(logs), axis=1), abs=1e-7)


def test_naive_bayes_agrees_with_scikit_learn(homes, fit, predicted):
    fit("grade", "naive_bayes", ", params := {'numbers': 'gaussian'}", features="['area', 'year']")
    numbers = homes[["area", "year"]]
    assert predicted() == pytest.approx(GaussianNB().fit(numbers, homes.grade).predict_proba(numbers), abs=1e-4)
    fit("grade", "naive_bayes", ", params := {'alpha': 2}", features="['city', 'heat', 'w']")
    codes = homes[["city", "heat", "w"]].apply(lambda column: pd.factorize(column)[0])
    assert predicted() == pytest.approx(CategoricalNB(alpha=2).fit(codes, homes.grade).predict_proba(codes))


@pytest.mark.parametrize("numbers", ["bins", "gaussian"])
def test_what_naive_bayes_does_not_know_is_no_evidence(homes, fit, predicted, numbers):
    fit("grade", "naive_bayes", f", params := {{'numbers': '{numbers}'}}", features="['area', 'city']")
    [found] = predicted("(SELECT NULL::DOUBLE AS area, 'Mars' AS city)")
    assert found == pytest.approx(homes.grade.value_counts(normalize=True).sort_index().to_numpy())


@pytest.fixture
def pages(con):
    random, topics = (
        np.random.default_rng(2),
        {"food": "soup bread salt", "sport": "goal team match", "law": "court act"},
    )
    labels = random.choice(list(topics), 300)
    texts = [" ".join(random.choice(f"{topics[label]} the of and team salt".split(), 14)) for label in labels]
    frame = pd.DataFrame({"text": texts, "topic": labels})
    con.from_df(frame).create("pages")
    return frame


def test_naive_bayes_counts_words_as_scikit_learn_does(pages, fit, predicted):
    fit("topic", "naive_bayes", ", text_features := ['text']", rows="pages")
    counts = CountVectorizer().fit_transform(pages.text)
    assert predicted("pages") == pytest.approx(MultinomialNB().fit(counts, pages.topic).predict_proba(counts))


@pytest.mark.parametrize("algorithm", ["logistic", "naive_bayes"])
def test_pages_are_classified_by_their_words(sql, pages, fit, predicted, algorithm):
    fit("topic", algorithm, ", text_features := ['text']", rows="(FROM pages LIMIT 200)")
    assert dict(sql("FROM evaluate('model', '(FROM pages OFFSET 200)')"))["accuracy"] > 0.95
    assert np.isfinite(predicted("(SELECT unnest([NULL, '', 'new words only']) AS text)")).all()
    [(strongest,)] = sql("SELECT arg_max(term, estimate) FROM coefficients('model') WHERE class = 'law'")
    assert strongest in ("text:court", "text:act")


@pytest.fixture
def curves(con):
    random = np.random.default_rng(3)
    frame = pd.DataFrame(random.uniform(-3, 3, (1500, 3)), columns=["a", "b", "noise"])
    frame["truth"] = 2 * np.sin(2 * frame.a) + frame.b / 2
    frame["y"] = frame.truth + random.normal(0, 0.5, len(frame))
    frame["won"] = frame.truth + random.logistic(size=len(frame)) > 0
    con.from_df(frame).create("curves")
    return frame


def test_gam_is_penalised_least_squares_on_b_splines(sql, curves, fit, predicted):
    fit("y", "gam", ", params := {'smoothing': 3, 'n_splines': 9}", rows="(SELECT a, y FROM curves)")
    [(text,)] = sql("SELECT model FROM model")
    knots = json.loads(text)["parts"][0]["shape"]["factors"][1]["points"]
    splines = BSpline.design_matrix(curves.a, np.pad(knots, 3, "edge"), 3).toarray()
    design, same = np.column_stack([np.ones(len(curves)), curves.a, splines]), np.eye(9)
    roots = np.vstack([np.diff(same, 2, axis=0), 0.1 * np.diff(same, axis=0), 1e-3**0.5 * same]) * 3**0.5
    stacked = np.vstack([design, np.pad(roots, [(0, 0), (2, 0)])])
    weights = np.linalg.lstsq(stacked, np.pad(curves.y, (0, len(roots))))[0]
    assert predicted("curves") == pytest.approx(design @ weights, abs=1e-4)


@pytest.mark.parametrize(("target", "error"), [("y", 0.07), ("won", 0.35)])
def test_gam_bends_only_where_the_data_does(curves, fit, predicted, target, error):
    def scores(rows):
        found = predicted(rows)
        return found if target == "y" else np.log(found[:, 1] / found[:, 0])

    fit(target, "gam", rows=f"(SELECT a, b, noise, {target} FROM curves)")
    assert np.sqrt(np.mean((scores("curves") - curves.truth) ** 2)) < error
    assert np.std(scores("(SELECT 0 AS a, 0 AS b, noise FROM curves)")) < error / 3


def test_mars_finds_the_hinges_and_levels_that_made_the_data(sql, fit, table):
    sql("""CREATE TABLE t AS SELECT a, b, kind, hash(a, b, kind) % 50 AS noise,
        (1 + 2 * greatest(0, a - 7) + 30 * (kind IN ('q', 's'))::INT + 3 * greatest(0, 4 - b))::DOUBLE AS y
        FROM range(20) x(a), range(10) y(b), unnest(['p', 'q', 'r', 's', 't']) z(kind)""")
    fit("y", "mars", rows="t")
    expected = {"(intercept)": 1, "max(0, a - 7)": 2, "kind in (q, s)": 30, "max(0, 4 - b)": 3}
    assert table().estimate.to_dict() == pytest.approx(expected)


def test_mars_takes_the_steps_of_a_search_that_refits_each_candidate(con, fit, predicted):
    random = np.random.default_rng(4)
    values = random.integers(0, 12, (400, 3)).astype(float)
    y = (
        np.abs(values[:, 0] - 4) * (1 + np.abs(values[:, 1] - 6))
        + 3 * np.abs(values[:, 2] - 8)
        + random.normal(size=400)
    )
    con.from_df(pd.DataFrame(values, columns=list("abc")).assign(y=y)).create("t")

    def fitted(terms):
        design = np.column_stack([column for _, column in terms])
        return design @ np.linalg.lstsq(design, y)[0]

    terms = [((), np.ones(400))]
    for _ in range(3):
        pairs = [
            [((*used, at), parent * np.maximum(sign * (values[:, at] - knot), 0)) for sign in (1, -1)]
            for used, parent in terms
            for at in range(3)
            for knot in range(11)
            if len(used) < 2 and at not in used
        ]
        terms += min(pairs, key=lambda pair: np.sum((fitted(terms + pair) - y) ** 2))
    fit("y", "mars", ", params := {'max_degree': 2, 'max_terms': 7, 'penalty': 0}", rows="t")
    assert predicted("t") == pytest.approx(fitted(terms))


def test_mars_keeps_little_of_noise(con, fit, table):
    random = np.random.default_rng(6)
    frame = pd.DataFrame(
        {"x": random.normal(size=3000), "code": random.integers(0, 300, 3000), "y": random.normal(size=3000)}
    )
    con.from_df(frame).create("t")
    fit("y", "mars", rows="(SELECT x, 'c' || code AS code, y FROM t)")
    assert len(table()) <= 5
    assert not table().index.str.contains("code").any()


@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("logistic", "{'degree': 3, 'interactions': true}"),
        ("mars", "{'max_degree': 3}"),
        ("naive_bayes", "{'numbers': 'gaussian'}"),
    ],
)
def test_products_agree_with_their_sql(con, sql, trained, algorithm, params):
    trained(algorithm, "band", f", features := ['income', 'region', 'member', 'joined'], params := {params}")
    sql("INSERT INTO odd SELECT * REPLACE (1e300 AS income) FROM new LIMIT 5")
    [(score,)] = sql("SELECT score_sql FROM model_sql('model')")
    with duckdb.connect() as plain:
        plain.register("scored", con.sql("FROM predict('model', 'odd')").to_arrow_table())
        assert plain.execute(f"SELECT max(abs({score} - score)) < 1e-9 FROM scored").fetchall() == [(True,)]


@pytest.mark.parametrize(("algorithm", "params"), [("qda", "NULL"), ("naive_bayes", "{'numbers': 'gaussian'}")])
def test_a_flag_that_one_class_never_has_does_not_decide_every_row(sql, homes, fit, algorithm, params):
    rows = "(SELECT area, year, (sold = 1 AND area > 130)::INT AS flag, sold FROM homes)"
    fit("sold", algorithm, f", params := {params}", rows=rows)
    assert dict(sql("FROM evaluate('model', ?)", rows))["accuracy"] > 0.68


@pytest.mark.parametrize("algorithm", ["logistic", "gam", "mars"])
@pytest.mark.parametrize("weight", [1e-9, 1e15])
def test_separated_collinear_rows_under_extreme_weights(sql, fit, algorithm, weight):
    sql(f"""CREATE TABLE t AS SELECT i AS x, 2 * i AS twice, 'k' || i % 3 AS kind, i > 99 AS y, {weight} AS w
        FROM range(200) r(i)""")
    fit("y", algorithm, ", weight := 'w'", rows="t")
    assert dict(sql("FROM evaluate('model', 't')"))["accuracy"] > 0.95


@pytest.mark.parametrize("algorithm", ["logistic", "gam", "mars"])
def test_too_many_classes_for_newtons_method(sql, fit, algorithm):
    sql("CREATE TABLE t AS SELECT i % 7 AS x, 'k' || i % 60 AS kind, 'c' || i % 60 AS y FROM range(600) r(i)")
    fit("y", algorithm, rows="t")
    assert dict(sql("FROM evaluate('model', 't')"))["accuracy"] > 0.9
