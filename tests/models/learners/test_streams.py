import json
import math
import tracemalloc
from statistics import NormalDist

import duckdb
import numpy as np
import pytest

FLIPPING = """SELECT i AS tick, (hash(5 * i + 1) % 1000)::INT AS a, 'c' || hash(5 * i + 2) % 4 AS c,
    ((a > 400 AND c <> 'c0') = (i < {0} // 2)) = (hash(5 * i + 3) % 20 > 0) AS y FROM range({0}) r(i)"""
AWKWARD = """SELECT TIMESTAMP '2024-01-01' + INTERVAL (i // 3) HOUR AS "the time",
    CASE WHEN i > 1500 AND i % 5 = 0 THEN 'late' WHEN i % 2 = 0 THEN 'even' END AS shop,
    CASE i % 11 WHEN 0 THEN NULL WHEN 1 THEN 'inf' ELSE hash(i) % 100 / 7 END AS x,
    nullif('it''s ' || hash(5 * i + 1) % 4, 'it''s 3') AS kind, ['s', 'm', 'l'][i % 3 + 1]::ENUM('s', 'm', 'l') AS size,
    DATE '2020-01-01' + (i % 40)::INT AS born, 'id' || i AS id,
    (CASE WHEN i > 2000 AND size = 'l' THEN 2 WHEN x > 6 OR kind IS NULL THEN 10 ELSE 9 END)::SMALLINT AS y
    FROM range(3000) r(i)"""


def history(sql, column, model="m"):
    return [value for (value,) in sql(f"SELECT unnest(history).{column} FROM {model}")]


def test_recovers_from_a_flip_where_a_fixed_tree_does_not(sql):
    sql(f"CREATE TABLE t AS {FLIPPING.format(6000)}")
    sql("CREATE TABLE fixed AS FROM train('(FROM t WHERE tick < 3000)', 'y', 'cart', exclude := ['tick'])")
    sql("CREATE TABLE m AS FROM stream_trees('(FROM t WHERE tick < 3000)', 'y', 'tick')")

    def accuracy(model, rows):
        return sql(f"SELECT avg((prediction = y)::INT) FROM predict('{model}', '(FROM t WHERE tick {rows})')")[0][0]

    assert accuracy("m", "< 3000") > 0.9
    assert accuracy("m", ">= 3800") < 0.1
    sql("CREATE OR REPLACE TABLE m AS FROM update_model('m', '(FROM t WHERE tick BETWEEN 3000 AND 3799)')")
    assert accuracy("m", ">= 3800") > 0.85
    assert accuracy("fixed", ">= 3800") < 0.1
    old, new = history(sql, "old_error"), history(sql, "new_error")
    assert history(sql, "replaced") == [True, *(after < before for before, after in zip(old[1:], new[1:], strict=True))]
    assert 2 <= sum(history(sql, "replaced")) < len(old)
    assert min(history(sql, "accuracy")[1:]) < 0.2


@pytest.mark.parametrize("hours", [[500], [1, 40, 41, 333, 700, 999]])
def test_several_calls_give_the_model_of_one(sql, tmp_path, hours):
    sql(f"CREATE TABLE t AS FROM ({AWKWARD}) ORDER BY hash(id)")
    start = "stream_trees('part', 'Y', 'the time', 'shop', params := {'min_sample': 90, 'max_history': 5})"
    for first, end in zip([0, *hours], [*hours, 1000], strict=True):
        within = f"""date_diff('hour', TIMESTAMP '2024-01-01', "the time") BETWEEN {first} AND {end - 1}"""
        sql(f"CREATE OR REPLACE TABLE part AS FROM t WHERE {within}")
        sql(
            "CREATE OR REPLACE TABLE m AS FROM " + (f"update_model('{tmp_path}/m.parquet', 'part')" if first else start)
        )
        sql(f"COPY m TO '{tmp_path}/m.parquet'")
    sql("CREATE OR REPLACE TABLE part AS FROM t ORDER BY id")
    assert sql("FROM m") == sql(f"FROM {start}")
    assert sql("SELECT shop, classes, len(history), typeof(classes), typeof(history[1].time) FROM m") == [
        (shop, [2, 9, 10], count, "SMALLINT[]", "TIMESTAMP") for shop, count in [("even", 5), ("late", 3), (None, 5)]
    ]
    assert sql("SELECT sum(rows) FROM m") == [(3000,)]


def test_the_result_is_a_model_like_any_other(sql):
    sql(f"CREATE TABLE t AS {AWKWARD}; CREATE TABLE m AS FROM stream_trees('t', 'y', 'the time', exclude := ['shop'])")
    [(prediction, _)] = sql("FROM model_sql('m')")
    assert sql(f"SELECT bool_and(prediction = {prediction}) FROM predict('m', 't')") == [(True,)]
    for condition, label in sql("SELECT condition, prediction FROM model_rules('m')"):
        assert set(sql(f"SELECT prediction FROM predict('m', 't') WHERE {condition}")) <= {(label,)}
    assert {"x", "size"} <= {name for (name,) in sql("SELECT feature FROM drift('m', 't')")}


def test_sample_size_comes_from_the_normal_limit(sql):
    sql("""CREATE TABLE t AS SELECT i AS tick, hash(5 * i + 1) % 2 = 0 AS a, hash(5 * i + 2) % 2 = 0 AS b,
        a = (hash(5 * i + 3) % 10 > 3) AS y FROM range(6000) r(i)""")
    sql("CREATE TABLE m AS FROM stream_trees('t', 'y', 'tick', params := {'min_sample': 90, 'confidence': 0.8})")
    *features, y = np.array(sql("SELECT a, b, y FROM t WHERE tick < 60")).T
    bits = [
        np.array(
            [math.log2((y[x == own] == label).mean() / (y == label).mean()) for own, label in zip(x, y, strict=True)]
        )
        for x in features
    ]
    least, best = sorted(bits, key=np.mean)
    needed = NormalDist().inv_cdf(0.9) ** 2 * best.var() / (best.mean() - least.mean()) ** 2
    assert 90 < needed < 180
    assert history(sql, "rows")[:2] == [90, math.ceil(needed)]


def test_pruning_stays_within_its_limit(sql):
    sql(f"CREATE TABLE t AS FROM ({FLIPPING.format(4000)}) WHERE tick < 2000")
    found = {}
    for limit in 0, 0.2, 1:
        params = f"{{'prune': {limit}, 'min_sample': 3000, 'min_samples_leaf': 1}}"
        sql(f"CREATE OR REPLACE TABLE m AS FROM stream_trees('t', 'y', 'tick', params := {params})")
        [found[limit]] = sql("SELECT count(*), sum(rows * (1 - confidence)) FROM model_rules('m')")
    assert found[0][0] > found[0.2][0] > found[1][0] >= 3
    assert found[0][1] < found[0.2][1] <= 1.2 * found[0][1] + 1e-6


def test_a_stream_may_start_with_one_row_and_change_its_types(sql):
    sql("CREATE TABLE m AS FROM stream_trees('(SELECT 1 AS tick, 1.5 AS x, ''7'' AS code, 1 AS y)', 'y', 'tick')")
    assert sql("SELECT condition, prediction FROM model_rules('m')") == [("true", 1)]
    sql(
        """CREATE TABLE t AS SELECT (i + 2)::VARCHAR AS TICK, i::VARCHAR AS x, 7 AS code, (i < 9)::TINYINT AS y
        FROM range(20) r(i)"""
    )
    sql("CREATE OR REPLACE TABLE m AS FROM update_model('m', 't')")
    assert sql("SELECT classes, rows, last_time, history FROM m") == [([0, 1], 21, 21, [])]
    assert sql("SELECT bool_and(prediction = y) FROM predict('m', 't')") == [(True,)]
    assert sql("FROM update_model('m', '(FROM t LIMIT 0)')") == sql("FROM m")


def test_classes_are_as_spelt_in_every_call(sql):
    sql("CREATE TABLE t (tick INT, x INT, y VARCHAR COLLATE NOCASE)")
    sql("INSERT INTO t SELECT i, i % 2, ['no', 'Yes', 'NO', 'Yes'][i % 4 + 1] FROM range(40) r(i)")
    sql("CREATE TABLE m AS FROM stream_trees('(FROM t WHERE tick < 2)', 'y', 'tick')")
    assert sql("SELECT classes FROM update_model('m', '(FROM t WHERE tick >= 2)')") == [(["NO", "Yes", "no"],)]


def test_neither_the_model_nor_memory_grows(sql, tmp_path):
    sql(f"SET temp_directory = '{tmp_path}'")
    found = []
    for count in 5000, 40_000, 400_000:
        sql(f"CREATE OR REPLACE VIEW t AS {FLIPPING.format(count)}")
        tracemalloc.start()
        params = "{'min_sample': 5000, 'max_depth': 2, 'max_history': 5}"
        [(size,)] = sql(f"SELECT len(model) FROM stream_trees('t', 'y', 'tick', params := {params})")
        found.append((size, tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    assert (np.array(found[2]) < 1.5 * np.array(found[1])).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("update_model('m', 't')", "has a row at 0, and the stream has got to 299"),
        ("update_model('m', '(SELECT * EXCLUDE a FROM t)')", "lacks the model's column 'a'"),
        ("update_model('m', '(SELECT * EXCLUDE y FROM t)')", "lacks the model's column 'y'"),
        ("update_model('m', '(SELECT * REPLACE (c AS y) FROM t)')", "target 'y' holds c., which does not fit"),
        ("update_model('(FROM m UNION ALL FROM m)', 't')", "several rows for one stream"),
        ("update_model('(FROM train(''t'', ''y'', ''baseline''))', 't')", "only what stream_trees returned"),
        ("stream_trees('t', 'y', 'c')", "must be a number, date or time"),
        ("stream_trees('t', 'y', 'tick', params := {'max_sample': 10})", "min_sample is above"),
        ("stream_trees('(SELECT * REPLACE (1 / tick AS tick) FROM t)', 'y', 'tick')", "infinite"),
        ("stream_trees('(FROM t LIMIT 0)', 'y', 'tick')", "nothing to learn from"),
    ],
)
def test_mistakes_are_named(sql, call, message):
    sql(f"CREATE TABLE t AS {FLIPPING.format(300)}; CREATE TABLE m AS FROM stream_trees('t', 'y', 'tick')")
    with pytest.raises(duckdb.InvalidInputException, match=f"{call[:12]}: .*{message}"):
        sql(f"FROM {call}")


def test_damaged_state_is_refused(sql):
    sql(f"CREATE TABLE t AS {FLIPPING.format(300)}; CREATE TABLE m AS FROM stream_trees('t', 'y', 'tick')")
    [(text,)] = sql("SELECT model FROM m")
    for field, value in ("size", 0), ("pending", {"columns": [], "target": [5]}), ("history", [{"rows": "x"}]):
        model = json.loads(text)
        model["stream"][field] = value
        sql("UPDATE m SET model = ?", json.dumps(model))
        with pytest.raises(duckdb.InvalidInputException, match="damaged"):
            sql("FROM update_model('m', '(FROM t LIMIT 0)')")
