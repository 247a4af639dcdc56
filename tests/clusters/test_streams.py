"""BFR, CURE and GRGPF on more rows than they hold."""

import json

import duckdb
import numpy as np
import pytest

import dbmine
from dbmine.clusters import grgpf

SORTED = """CREATE VIEW t AS SELECT i * 4 // 800000 AS truth, truth * 9 + hash(i) / 4e18 AS x,
    truth % 2 * 9 + i % 5 AS y, i % 2 AS g FROM range(800000) r(i)"""


@pytest.fixture
def con():
    """Its own, since a temp_directory that was used cannot be changed."""
    with dbmine.connect() as connection:
        yield connection


@pytest.fixture
def little_memory(sql, tmp_path):
    sql(f"SET threads = 1; SET temp_directory = '{tmp_path}'; SET memory_limit = '40MB'; {SORTED}")


@pytest.mark.parametrize("name", ["bfr", "cure", "grgpf"])
def test_sorted_rows_that_outgrow_memory(name, little_memory, sql):
    call = f"cluster('t', '{name}', 4, features := ['x', 'y'], scale := false)"
    found = sql(f"SELECT DISTINCT truth, cluster FROM {call}")
    assert sorted(cluster for _, cluster in found) == [0, 1, 2, 3]


def test_bisecting_does_not_fit_there(little_memory, sql):
    with pytest.raises(duckdb.InvalidInputException, match="memory_limit"):
        sql("FROM train_clusters('t', 'bisecting', k := 4, features := ['x', 'y'])")


def test_memory_and_row_order_do_not_change_a_model(little_memory, sql):
    call = "FROM train_clusters(?, 'bfr', 4, features := ['x', 'y', 'c'], group_by := ['g'])"
    rows = "(SELECT *, ['a', 'b'][truth // 2 + 1] AS c FROM t {})"
    expected = sql(call, rows.format(""))
    sql("SET memory_limit = '1GB'; SET threads = 3")
    assert sql(call, rows.format("ORDER BY y, x DESC")) == expected


def test_shuffling_on_disk_is_sorting_in_memory(sql, monkeypatch):
    rows = "(SELECT if(i % 2 = 0, 0, i % 1000) AS x, nullif(i % 3, 0) || 'a' AS c FROM range(40000) r(i))"
    expected = sql("FROM train_clusters(?, 'bfr', 3)", rows)
    monkeypatch.setattr("dbmine.clusters.shuffled.HELD_BYTES", 20000)
    assert sql("FROM train_clusters(?, 'bfr', 3)", rows) == expected


def test_bfr_accounts_for_every_row(load, sql):
    """With a tiny radius nearly all rows pass through the compressed and retained sets."""
    load(points := np.random.default_rng(0).lognormal(size=(40000, 2)) + 1e7)
    call = "train_clusters('t', 'bfr', 1, exclude := ['id'], scale := false, params := {'radius': 0.1})"
    [(model,)] = sql(f"SELECT model FROM {call}")
    assert json.loads(model)["parts"][0]["shape"]["points"] == [pytest.approx(points.mean(axis=0), abs=1e-6)]


def test_grgpf_splits_and_merges_within_its_room(blobs, labels, sql, monkeypatch):
    truth = blobs(*[1000] * 6)
    sql("UPDATE t SET x0 = x0 + 12 * (hash(id) % 40 = 0)::INT, x1 = x1 - 12 * (hash(id) % 40 = 1)::INT")
    sizes, merged = [], grgpf._merged
    monkeypatch.setattr(grgpf, "_FIRST_ROWS", 1)
    monkeypatch.setattr("dbmine.clusters.streaming.BATCH_ROWS", 300)
    monkeypatch.setattr(grgpf, "_merged", lambda own, *rest: sizes.append(len(own)) or merged(own, *rest))
    found = labels("'grgpf', 6, params := {'max_clusters': 16}")
    assert len(set(zip(found, truth, strict=True))) == len(set(found)) == 6
    assert sizes and max(sizes) <= 32


def test_grgpf_splits_off_a_small_distant_group(blobs, labels, sql):
    blobs(60000, 50000, 12)
    sql("UPDATE t SET x0 = x0 + 5000 WHERE id >= 110000")
    assert np.bincount(labels("'grgpf', 3, scale := false")).tolist() == [60000, 50000, 12]


def test_grgpf_descends_a_tree_of_many_clusters(blobs, labels):
    truth = blobs(*[200] * 40)
    assert len(set(zip(labels("'grgpf', 40"), truth, strict=True))) == 40
