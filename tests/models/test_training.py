"""What `train` makes of targets and columns, and what `predict` gives back."""

import duckdb
import pytest

import dbmine
from dbmine.bridge import identifier


def types_of(con, query):
    relation = con.sql(query)
    return dict(zip(relation.columns, map(str, relation.types), strict=True))


@pytest.fixture
def steps(sql):
    sql("CREATE TABLE t AS SELECT i AS x, i >= 20 AS high FROM range(40) r(i)")


@pytest.mark.parametrize(
    ("low", "high", "kind"),
    [
        ("false", "true", "BOOLEAN"),
        ("'No'", "'it''s Yes'", "VARCHAR"),
        ("9", "10", "TINYINT"),
        ("'z'", "'a'", "ENUM('z', 'a')"),
        ("'2020-01-01'", "'2021-01-01'", "DATE"),
        ("0.1", "0.25", "DECIMAL(3,2)"),
        ("0.1", "0.3", "DOUBLE"),
    ],
)
def test_classes_come_back_in_their_own_type(con, sql, steps, low, high, kind):
    sql(f"CREATE TABLE labelled AS SELECT x, if(high, {high}, {low})::{kind} AS y FROM t")
    sql("CREATE TABLE model AS FROM train('labelled', 'y', 'logistic')")
    found = types_of(con, "FROM predict('model', 'labelled')")
    assert found == {
        "x": "BIGINT",
        "y": kind,
        "prediction": kind,
        "score": "DOUBLE",
        "probabilities": f"MAP({kind}, DOUBLE)",
    }
    check = "bool_and(prediction = y AND (score > 0.5) = (x >= 20) AND probabilities[y] > 0.5)"
    assert sql(f"SELECT {check} FROM predict('model', 'labelled')") == [(True,)]
    assert dict(sql("FROM evaluate('model', 'labelled')"))["accuracy"] == 1
    [(exported,)] = sql("SELECT sql FROM model_sql('model')")
    assert sql(f"SELECT bool_and({exported} = y), any_value(typeof({exported})) FROM labelled") == [(True, kind)]


def test_float_classes_still_equal_their_target(sql, steps):
    sql("CREATE TABLE labelled AS SELECT x, if(high, 0.3, 0.1)::FLOAT AS y FROM t")
    sql("CREATE TABLE model AS FROM train('labelled', 'y', 'logistic')")
    assert sql("SELECT bool_and(prediction = y) FROM predict('model', 'labelled')") == [(True,)]
    assert dict(sql("FROM evaluate('model', 'labelled')"))["accuracy"] == 1


def test_an_integer_target_is_read_by_its_values(con, sql, steps):
    sql("CREATE TABLE two AS FROM train('(SELECT x, high::INT AS y FROM t)', 'y', 'baseline', weight := NULL)")
    assert sql("SELECT task, classes FROM two") == [("classification", [0, 1])]
    assert sql("SELECT prediction, score FROM predict('two', 't') LIMIT 1") == [(0, 0.5)]
    sql("CREATE TABLE many AS FROM train('(SELECT high, x AS score FROM t)', 'score', 'baseline')")
    assert sql("FROM predict('many', '(SELECT true AS high, 7 AS score)')") == [(True, 7, 19.5, None)]
    with pytest.raises(duckdb.InvalidInputException, match=r"train: target 'y' is an integer with 3 values.*task :="):
        sql("FROM train('(SELECT x, x % 3 AS y FROM t)', 'y')")
    sql("CREATE TABLE amounts AS FROM train('(SELECT x, x % 3 AS y FROM t)', 'y', 'linear')")
    assert types_of(con, "FROM predict('amounts', 't')") == {"x": "BIGINT", "high": "BOOLEAN", "prediction": "DOUBLE"}


def test_default_features(sql, customers):
    sql("CREATE TABLE t AS SELECT *, [1, band] AS list, uuid() AS token, NULL AS nothing FROM past")
    [(features,)] = sql("SELECT features FROM train('t', 'CHURNED', 'baseline', exclude := ['amount', 'BAND'])")
    assert features == ["income", 'the "debt" due', "region", "member", "joined", "seen", "tier", "charges", "share"]


def test_scoring_matches_columns_by_name_and_reads_other_types(sql, trained):
    trained("logistic")
    expected = sql("SELECT id, round(score, 6) FROM predict('model', 'new') ORDER BY id")
    names = [name for name, *_ in sql("DESCRIBE new")][::-1]
    as_text = ", ".join(f"{identifier(name)}::VARCHAR AS {identifier(name.upper())}" for name in names)
    sql(f"CREATE TABLE texts AS SELECT {as_text} FROM new")
    sql("UPDATE texts SET member = if(member = 'true', 'Yes', 'No') WHERE member IS NOT NULL")
    sql(
        """CREATE TABLE retyped AS
        SELECT * REPLACE (TRY_CAST(charges AS DOUBLE) AS charges, joined::TIMESTAMP AS joined) FROM new"""
    )
    for table in "texts", "retyped":
        found = sql(f"SELECT id, round(score, 6) FROM predict('model', '{table}') ORDER BY id")
        assert [score for _, score in found] == pytest.approx([score for _, score in expected], abs=2e-6)


def test_levels_match_a_column_that_was_read_as_another_type(sql):
    sql("""CREATE TABLE t AS SELECT ['Yes', 'No', 'No line'][i % 3 + 1] AS online,
        ['01', '02', 'x'][i // 3 % 3 + 1] AS zip,
        (i % 3 * 10 + i // 3 % 3)::DOUBLE AS y FROM range(90) r(i)""")
    sql("CREATE TABLE model AS FROM train('t', 'y', 'linear')")
    rows = "(FROM (VALUES (true, 2), (false, 1)) t(online, zip))"
    assert sql("SELECT round(prediction, 3) FROM predict('model', ?)", rows) == [(1,), (10,)]


def test_a_model_survives_parquet_and_a_file(sql, trained, tmp_path):
    for target in "churned", "amount":
        trained("boosting", target)
        sql(f"COPY model TO '{tmp_path}/model.parquet'; COPY new TO '{tmp_path}/new.parquet'")
        with dbmine.connect() as other:
            found = other.sql(f"FROM predict('{tmp_path}/model.parquet', '{tmp_path}/new.parquet')").fetchall()
        assert found == sql("FROM predict('model', 'new')")


def test_each_row_takes_its_own_groups_model(sql):
    sql("""CREATE TABLE t AS SELECT nullif(i % 3, 0) AS shop, i AS x,
        CASE i % 3 WHEN 0 THEN i < 3000 WHEN 1 THEN i >= 3000 ELSE false END AS y FROM range(6000) r(i)""")
    sql("CREATE TABLE model AS SELECT *, 5 AS x FROM train('t', 'y', 'cart', group_by := ['shop'])")
    sql("INSERT INTO t VALUES (9, 1, true)")
    found = sql("""SELECT shop, count(*), avg((prediction = y)::INT) > 0.99, bool_and(score = probabilities[true])
        FROM predict('model', 't') GROUP BY ALL ORDER BY ALL""")
    assert found == [(1, 2000, True, True), (2, 2000, True, True), (9, 1, None, None), (None, 2000, True, True)]
    assert sql("SELECT shop FROM evaluate('model', 't') WHERE metric = 'accuracy' AND value > 0.99") == [
        (1,),
        (2,),
        (None,),
    ]
    for call in "predict('model', '(SELECT x FROM t)')", "evaluate('model', '(SELECT x, y FROM t)')":
        with pytest.raises(duckdb.InvalidInputException, match="model has a row for each 'shop', which t lacks"):
            sql(f"FROM {call}")


def test_costs_choose_the_best_expected_value(sql, trained):
    trained("logistic")
    sql("CREATE TABLE costs AS FROM (VALUES ('yes', 'no', -4), ('no', 'yes', -1)) t(actual, predicted, value)")
    found = sql("FROM predict('model', 'new', costs := 'costs')")
    assert found == sql("FROM predict('model', 'new', threshold := 0.2)") != sql("FROM predict('model', 'new')")


def test_combined_models_average_and_vote(sql, trained):
    sql("CREATE TABLE scores (id VARCHAR, w INT, score DOUBLE)")
    for weight, (name, features) in enumerate([("logistic", "income"), ("cart", "region"), ("logistic", "tier")], 2):
        trained(name, more=f", features := ['{features}']")
        sql(f"{'CREATE TABLE members AS' if weight == 2 else 'INSERT INTO members'} SELECT *, {weight} AS w FROM model")
        sql(f"INSERT INTO scores SELECT id, {weight}, score FROM predict('model', 'new')")
    for method, each in ("average", "score"), ("vote", "(score > 0.5)::INT"):
        sql(f"CREATE OR REPLACE TABLE model AS FROM combine_models('members', '{method}', weight := 'w')")
        [(prediction, score)] = sql("FROM model_sql('model')")
        assert sql(f"""SELECT count(*), max(abs(score - expected)) < 1e-12, max(abs({score} - expected)) < 1e-12,
            bool_and({prediction} = prediction) FROM predict('model', 'new')
            JOIN (SELECT id, sum(w * {each}) / 9 AS expected FROM scores GROUP BY id) USING (id)""") == [
            (300, True, True, True)
        ]


def test_importance_finds_the_columns_that_matter(sql, trained):
    trained("linear", "amount")
    found = sql("FROM feature_importance('model', 'new')")
    assert [name for name, _ in found[:3]] == ["income", "region", 'the "debt" due']
    assert all(abs(importance) < 0.02 for _, importance in found[3:])


def test_drift_finds_what_moved(sql, trained):
    trained("logistic")
    assert {psi for (psi,) in sql("SELECT psi FROM drift('model', 'past')")} == {0}
    rows = (
        "(SELECT * REPLACE (income + 40 AS income, if(id < 'c6', 'mars', 'north') AS region, NULL AS joined) FROM new)"
    )
    found = {name: rest for name, *rest in sql("FROM drift('model', ?)", rows)}
    assert {name for name, (psi, _, _) in found.items() if psi > 0.25} == {"income", "region", "joined", "prediction"}
    assert (found["region"][1:], found["joined"][1:]) == (pytest.approx([1 / 3, 0]), [0, 1])


def test_drift_sees_scores_move_while_the_class_stays(sql):
    sql("CREATE TABLE t AS SELECT i % 100 AS x, hash(i) % 1000 < x AS y FROM range(5000) r(i)")
    sql("CREATE TABLE model AS FROM train('t', 'y', 'logistic'); CREATE TABLE later AS SELECT x + 30 AS x FROM t")
    assert sql("SELECT DISTINCT prediction FROM predict('model', 'later')") == [(False,)]
    assert sql("SELECT psi > 1 FROM drift('model', 'later') WHERE feature = 'prediction'") == [(True,)]


def test_a_stray_mark_among_many_amounts_is_missing(sql):
    sql("CREATE TABLE t AS SELECT if(i = 7, '-', (i / 2)::TEXT) AS x, i::DOUBLE AS y FROM range(300) r(i)")
    sql("CREATE TABLE model AS FROM train('t', 'y', 'linear')")
    assert dict(sql("FROM evaluate('model', 't')"))["r2"] > 0.98


def test_stability_index_of_a_category(sql):
    sql(
        """CREATE TABLE t AS SELECT i % 2 = 0 AS c, i::DOUBLE AS y FROM range(100) r(i);
        CREATE TABLE model AS FROM train('t', 'y', 'baseline')"""
    )
    found = sql("SELECT psi FROM drift('model', '(SELECT i % 4 = 0 AS c FROM range(100) r(i))') WHERE feature = 'c'")
    assert found == [(pytest.approx(0.25 * 0.4054651 + 0.25 * 0.6931472),)]


@pytest.mark.parametrize("algorithm", ["cart", "naive_bayes"])
def test_words_classify_pages(sql, algorithm):
    sql("""CREATE TABLE t AS SELECT i, i % 3 AS topic,
        concat('Page ', i, ' about the ', ['GOAL', 'Éclair', '東京に行く'][i % 3 + 1], E'\\n and more') AS text
        FROM range(60) r(i)""")
    sql(
        f"""CREATE TABLE model AS
        FROM train('t', 'topic', '{algorithm}', [], task := 'classification', text_features := 'text')"""
    )
    rows = "(SELECT unnest(['one goal!', 'an éclair', '東京', NULL]) AS text)"
    assert sql("SELECT prediction FROM predict('model', ?)", rows)[:3] == [(0,), (1,), (2,)]
    with pytest.raises(duckdb.InvalidInputException, match="needs dbmine to cut text"):
        sql("FROM model_sql('model')")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("train('(FROM t WHERE high)', 'high')", "train: target 'high' is 'true' in every row"),
        ("train('(SELECT x, NULL::INT AS y FROM t)', 'y')", "nothing to learn from"),
        ("train('(SELECT high FROM t)', 'high')", "no column to learn from"),
        ("train('t', 'high', features := ['high'])", "'high' is the target. Take it out of features"),
        (
            "train('(SELECT [x] AS l, high FROM t)', 'high', features := ['l'])",
            r"features cannot hold 'l', a BIGINT\[\]",
        ),
        ("train('t', 'high', 'logistic', task := 'regression')", "'logistic' does only classification"),
        ("train('(SELECT x, ''a'' || x AS y FROM t)', 'y', 'linear')", "needs numbers, but target 'y' holds 'a0'"),
        ("train('(SELECT high, 1 / x AS y FROM t)', 'y')", "target 'y' holds an infinite"),
        ("train('(SELECT i, md5(i::TEXT) AS y FROM range(2000) r(i))', 'y')", "has 2,000 classes"),
        (
            "train('(SELECT *, x - 1 AS w FROM t)', 'high', weight := 'w')",
            "weight 'w' must be a finite number of 0 or more",
        ),
        ("train('t', 'high', 'cart', params := {'maxdepth': 2})", "Did you mean 'max_depth'"),
        ("train('t', 'high', 'tree')", "algorithm must be one of 'boosting'"),
        ("predict('model', '(SELECT 1 AS y)')", "predict: t lacks the model's column 'x'"),
        ("predict('model', '(SELECT current_date AS x)')", "predict: column 'x' is DATE, but was BIGINT in training"),
        ("predict('model', '(SELECT ''$7'' AS x)')", r"column 'x' holds '\$7', which is no number"),
        ("train('(SELECT high, x::TEXT AS y FROM t)', 'y')", "is text that holds 40 numbers.*task :="),
        ("predict('t', 'model')", "predict: model is no model table"),
        ("predict('(FROM model LIMIT 0)', 't')", "predict: model has no rows"),
        ("predict('(FROM model UNION ALL FROM model)', 't')", "predict: model has several rows"),
        ("predict('(SELECT model FROM model)', 't')", "the model's columns do not fit its JSON"),
        ("predict('(SELECT * REPLACE (left(model, 50) AS model) FROM model)', 't')", "the model is damaged"),
        (
            "predict('(SELECT classes, json_merge_patch(model, {format: 2}::JSON) model FROM model)', 't')",
            "Upgrade dbmine",
        ),
        ("predict('model', 't', costs := '(SELECT true actual, false predicted, 5 AS value)')", "negative value"),
        ("evaluate('model', '(SELECT x FROM t)')", "evaluate: t lacks the model's column 'high'"),
        ("evaluate('model', '(SELECT x, ''maybe'' AS high FROM t)')", "holds none of the model's classes"),
    ],
)
def test_bad_input_is_named(sql, steps, call, message):
    sql("CREATE TABLE model AS FROM train('t', 'high', 'logistic')")
    with pytest.raises(duckdb.InvalidInputException, match=message):
        sql(f"FROM {call}")
