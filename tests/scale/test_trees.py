"""Trees grown from rows on disk are the trees grown in memory."""

import json
import re
from collections import Counter

import duckdb
import numpy as np
import pytest

from dbmine.models.algorithms import ALGORITHMS
from dbmine.models.trees import growing
from dbmine.models.trees.piles import Pile
from dbmine.runtime import Work, disk

TABLE = """CREATE OR REPLACE TABLE t AS SELECT *, (amount > 60)::TEXT AS y, 'k' || (amount // 30)::INT AS kind FROM (
    SELECT * EXCLUDE (i),
        coalesce(x, 70) / 2 + z / 50 + if(c < 'c3', 20, 0) + hash(wide) % 20 + hash(i, 6) % 15 AS amount
    FROM (SELECT i, if(i % 11 > 0, hash(i, 1) % 10000 / 100, NULL) AS x, (hash(i, 2) % 1000)::DOUBLE AS z,
        'c' || nullif(hash(i, 3) % 7, 0) AS c, 'w' || hash(i, 4) % 40 AS wide, i % 3 = 0 AS b, hash(i, 5) % 5 / 3 AS w
        FROM range({rows}) r(i)))"""


@pytest.fixture
def shape(sql):
    def train(target, algorithm, more="", **params):
        call = f"train('t', ?, ?, features := ['x', 'z', 'c', 'wide', 'b'], params := ?{more})"
        models = sql(f"SELECT model FROM {call} ORDER BY rows", target, algorithm, json.dumps(params))
        return [json.loads(text)["parts"][0]["shape"] for (text,) in models]

    return train


@pytest.fixture
def spill(monkeypatch):
    """From now on, anything past these bytes waits on disk. Counts the nodes that are divided there."""

    def start(size):
        calls, divided = Counter(), Pile.divided
        monkeypatch.setattr(Work, "spill_bytes", size)
        monkeypatch.setattr(disk, "BLOCK_ROWS", 7_000)
        monkeypatch.setattr(Pile, "divided", lambda *given: calls.update(["divided"]) or divided(*given))
        return calls

    return start


def assert_same(found, expected):
    for own, other in zip(found, expected, strict=True):
        assert len(other["branches"]) > 10
        for key, value in other.items():
            if key in ("values", "rows"):
                np.testing.assert_allclose(own[key], value, rtol=1e-9, atol=1e-12)
            else:
                assert own[key] == value, key


@pytest.mark.parametrize(
    ("rows", "target", "algorithm", "more", "params"),
    [
        (110_000, "y", "cart", "", {}),
        (110_000, "amount", "cart", "", {"max_depth": 8}),
        (70_000, "amount", "cart", ", weight := 'w'", {"max_depth": 8}),
        (10_000, "kind", "cart", "", {"max_depth": 6}),
        (30_000, "kind", "id3", ", weight := 'w'", {}),
        (30_000, "kind", "c45", "", {}),
        (30_000, "y", "c45", "", {"trials": 3, "max_depth": 4}),
        (30_000, "kind", "chaid", "", {}),
        (30_000, "y", "quest", "", {"ccp_alpha": 1e-4}),
    ],
)
def test_the_tree_is_the_same(sql, shape, spill, spill_files, rows, target, algorithm, more, params):
    sql(TABLE.format(rows=rows))
    expected = shape(target, algorithm, more, **params)
    calls = spill(8 * rows)
    assert_same(shape(target, algorithm, more, **params), expected)
    assert calls["divided"]
    assert spill_files() == []


def test_each_group_has_the_same_tree(sql, shape, spill):
    sql(TABLE.format(rows=30_000))
    expected = shape("kind", "id3", ", group_by := ['y']")
    spill(200_000)
    assert_same(shape("kind", "id3", ", group_by := ['y']"), expected)


def test_targets_that_differ_only_between_chunks_are_split(sql, spill):
    sql("CREATE TABLE t AS SELECT i // 5000 AS x, (i // 5000)::DOUBLE AS y FROM range(20000) r(i)")
    spill(10_000)
    sql("CREATE TABLE model AS FROM train('t', 'y', 'cart', params := {ccp_alpha: 0})")
    rules = sql("SELECT prediction, rows FROM model_rules('model')")
    assert sorted((float(value), rows) for value, rows in rules) == [(value, 5000) for value in range(4)]


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_a_wide_level_is_searched_in_runs(sql, shape, monkeypatch, algorithm):
    sql(TABLE.format(rows=5_000))
    widths, children = [], growing._children
    monkeypatch.setattr(
        growing, "_children", lambda run, *rest: widths.append(run.level.node_count) or children(run, *rest)
    )
    expected, widest = shape("kind", algorithm), max(widths)
    widths.clear()
    monkeypatch.setattr(growing, "_SEARCH_SHARE", 10**6)
    assert_same(shape("kind", algorithm), expected)
    assert max(widths) < widest


def test_no_file_is_left_after_an_error(sql, shape, spill, spill_files, monkeypatch):
    sql(TABLE.format(rows=30_000))
    spill(200_000)
    monkeypatch.setattr(growing, "_loaded", lambda run: run.ground.work.need(2**62) if run.depth == 2 else run)
    with pytest.raises(duckdb.Error, match="needs at least"):
        shape("y", "cart")
    assert spill_files() == []


@pytest.mark.parametrize("algorithm", [name for name, each in ALGORITHMS.items() if not each.spills])
def test_any_other_algorithm_refuses_while_rows_arrive(sql, algorithm):
    sql("SET memory_limit = '30MB'")
    sql("CREATE VIEW t AS SELECT i % 100 AS x, (i % 2)::DOUBLE AS y FROM range(10000000000) r(i)")
    with pytest.raises(duckdb.Error, match=r"pass fewer than about \d+0,000 rows, or choose 'cart'"):
        sql("FROM train('t', 'y', ?)", algorithm)


def test_the_rows_that_a_refusal_names_do_fit(sql):
    sql("SET memory_limit = '30MB'")
    call = "train('(SELECT i % 100 AS x, i % 100 > 9 AS y FROM range({}) r(i))', 'y', params := {{n_estimators: 1}})"
    with pytest.raises(duckdb.Error) as refusal:
        sql(f"FROM {call.format(10**7)}")
    rows = int(re.search(r"about ([\d,]+) rows", str(refusal.value))[1].replace(",", "")) * 9 // 10
    assert sql(f"SELECT rows FROM {call.format(rows)}") == [(rows,)]
