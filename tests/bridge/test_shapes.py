"""Row functions, SQL functions, steps and streaming, through small functions declared for the purpose."""

import threading
from typing import Annotated, Any

import duckdb
import numpy as np
import pytest

from dbmine.bridge import (
    Call,
    Context,
    Key,
    KeyOf,
    Number,
    Range,
    Reads,
    Rows,
    Source,
    row_function,
    sql_function,
    table_function,
)
from dbmine.bridge.declare import FUNCTIONS
from dbmine.bridge.mapping import mapped, succeeded
from dbmine.runtime import InputError, Lists
from dbmine.runtime.arguments import check_options

Pairs = Annotated[Rows, Reads(key=Key("key"), x=Number())]


def scaling(*, factor: Annotated[float, Range(above=0)] = 1.0):
    return factor


@pytest.fixture(scope="module", autouse=True)
def declared():
    before = dict(FUNCTIONS)

    @row_function({"share": "DOUBLE", "least": KeyOf("key"), "twice": KeyOf("key", 1)}, parallel=True)
    def shares(context: Context, t: Pairs):
        if t["x"].sum() == 0:
            raise InputError("x sums to 0")
        twice = Lists(2 * np.arange(len(t) + 1), t["key"].repeat(2))
        return {"share": t["x"] / t["x"].sum(), "least": np.zeros(len(t), int), "twice": twice}

    @table_function({"handle": "BIGINT"})
    def _load_factor(context: Context, params: dict[str, Any] | str | None):
        factor = scaling(**check_options(scaling, "scaling", params))

        def scale(count, columns):
            x = columns[0].to_numpy(zero_copy_only=False)
            if (x < 0).any():
                raise InputError("x is negative")
            return x * factor, x, np.column_stack([x, x])

        return {"handle": [context.publish(scale)]}

    @sql_function(grouped=False)
    def scaled(call: Call, t: Annotated[Source, Reads(x=Number())], params: dict[str, Any] | str | None = None):
        loaded = call.step(_load_factor, params=params)
        rows = f"SELECT t.*, {mapped('loaded.handle', t['x'])} AS answer FROM {t.sql}, {loaded} loaded"
        own = t.with_columns({"x": "answer.first", "pair": "answer.rest"})
        return f"SELECT {own} FROM ({rows}) t WHERE {succeeded('answer')}"

    @table_function({"inner_threads": "INTEGER", "strayed": "BOOLEAN"}, parallel=True)
    def nesting(context: Context, t: Pairs):
        threads = context.work.map(lambda _: threading.get_ident(), range(50))
        return {"inner_threads": [context.work.threads], "strayed": [set(threads) != {threading.get_ident()}]}

    yield
    for name in FUNCTIONS.keys() - before:
        del FUNCTIONS[name]


def test_a_row_function_keeps_each_row_with_its_own_answer(sql):
    sql("CREATE TABLE t AS SELECT i, i % 3 AS g, nullif(i % 7, 0)::TINYINT AS key, i AS x FROM range(300000) r(i)")
    expected = """SELECT *, CASE WHEN key > 0 THEN x / sum(x) FILTER (key > 0) OVER (PARTITION BY g) END,
        CASE WHEN key > 0 THEN 1 END, CASE WHEN key > 0 THEN [key, key] END FROM t"""
    sql("CREATE TABLE got AS FROM shares('t', group_by := ['g'])")
    assert sql(f"SELECT count(*) FROM (FROM got EXCEPT ALL {expected})") == [(0,)]
    assert sql("SELECT count(*), typeof(any_value(twice)) FROM got") == [(300000, "TINYINT[]")]


def test_a_row_function_reads_volatile_rows_once(sql):
    call = "shares('(SELECT 1 AS key, random() AS x FROM range(5000))')"
    assert sql(f"SELECT stddev(share / x) < 1e-12 FROM {call}") == [(True,)]


def test_a_row_function_replaces_a_column_of_the_same_name(con):
    found = con.sql("""FROM shares('(SELECT ''old'' AS "SHARE", 4 AS key, 2 AS x, 0 AS handle)')""")
    assert found.columns == ["share", "key", "x", "handle", "least", "twice"]
    assert found.fetchall() == [(1.0, 4, 2, 0, 4, [4, 4])]


def test_a_row_function_with_nothing_to_work_on(sql):
    assert sql("FROM shares('(SELECT 1 AS key, 1 AS x LIMIT 0)')") == []
    assert sql("FROM shares('(SELECT NULL::INT AS key, 1 AS x)')") == [(None, 1, None, None, None)]


def test_a_row_function_fails_even_if_its_columns_are_unused(sql):
    with pytest.raises(duckdb.InvalidInputException, match="shares: where g = 2: x sums to 0"):
        sql("SELECT count(*) FROM shares('(FROM (VALUES (1, 1, 1), (2, 1, 0)) t(g, key, x))', group_by := ['g'])")


def test_rows_stream_through_a_published_mapper(sql):
    rows = "(FROM (VALUES (1, 2), (2, NULL)) t(id, x))"
    assert sql("FROM scaled(?, params := {'Factor': 1.5})", rows) == [(1, 3.0, [2.0, 2.0]), (2, None, None)]
    assert sql("""SELECT sum(x) FROM scaled('(FROM range(100000) t(x))', '{"factor": 2}')""") == [(9999900000,)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'(SELECT -1 AS x)'", "x is negative"),
        ("'(SELECT 1 AS x)', {'factr': 1}", "params has 'factr', but 'scaling' takes factor. Did you mean 'factor'"),
        ("'(SELECT 1 AS x)', {'factor': 0}", "params.factor must be a number, above 0"),
        ("'(SELECT 1 AS x)', '[1'", "params must be a struct"),
        ("'(SELECT ''a'' AS x)'", "column 'x' must be numeric"),
    ],
)
def test_an_error_in_a_step_names_the_function_that_was_called(sql, arguments, message):
    with pytest.raises(duckdb.InvalidInputException, match=f"scaled: {message}"):
        sql(f"FROM scaled({arguments})")


def test_parallel_groups_each_keep_to_one_thread(sql):
    sql("SET threads = 3")
    call = "nesting('(SELECT i AS g, 1 AS key, 1 AS x FROM range(20) r(i))', group_by := ['g'])"
    assert sql(f"FROM {call}") == [(group, 1, False) for group in range(20)]
