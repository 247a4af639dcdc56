"""Groups, folds and tuning on a real Dask cluster, and what happens when parts of it go."""

import socket
import subprocess
import sys
import threading
import time

import duckdb
import pytest

import dbmine
from dbmine.runtime import cluster

TABLE = """CREATE TABLE t AS SELECT i % 40 AS shop, i // 200 AS basket, (hash(i) % 9)::INT AS item, i % 7 AS source,
    (hash(i, 1) % 7)::BIGINT AS target, 'word' || item || ' word' || source AS text,
    item + source > 7 AS y FROM range(4000) r(i)"""
FEATURES = "features := ['item', 'source']"


@pytest.mark.parametrize(
    "call",
    [
        "pagerank('t', group_by := ['shop'])",
        "association_rules('t', min_support := 0.1, group_by := ['shop'])",
        "unusual_word_sets('t', min_docs := 2, boilerplate := 'keep', group_by := ['y'])",
        f"train('t', 'y', 'knn', {FEATURES}, group_by := ['basket'])",
        f"cross_predict('t', 'y', 'knn', {FEATURES}, folds := 3, group_by := ['basket'])",
        f"cross_validate('t', 'y', 'knn', {FEATURES}, folds := 6)",
        f"tune('t', 'y', 'knn', {{'n_neighbors': [1, 3, 9]}}, {FEATURES}, folds := 3)",
    ],
)
def test_answers_equal_the_local_ones(sql, remote, dask, call):
    for run in sql, remote:
        run(TABLE)
    before = sum(dask.tasks_run().values())
    assert remote(f"FROM {call} ORDER BY ALL") == sql(f"FROM {call} ORDER BY ALL") != []
    assert sum(dask.tasks_run().values()) > before + 1


def test_streams_stay_with_their_rows(sql, remote):
    query = f"{TABLE}; FROM stream_trees('t', 'y', 'basket', 'shop', {FEATURES})"
    assert remote(query) == sql(query) != []


def test_the_command_line_takes_a_scheduler(sql, dask):
    query, before = "SELECT count(*) FROM pagerank('t', group_by := ['shop'])", sum(dask.tasks_run().values())
    command = [sys.executable, "-m", "dbmine", "query", ":memory:", f"{TABLE}; {query}", "--scheduler", dask.address]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stdout.split()[-1], done.stderr) == (str(sql(f"{TABLE}; {query}")[0][0]), "")
    assert sum(dask.tasks_run().values()) > before


def test_a_workers_error_names_its_group(remote):
    remote(TABLE)
    with pytest.raises(duckdb.InvalidInputException, match=r"pagerank: where shop = 3: weight column 'w' holds -1"):
        remote("FROM pagerank('(SELECT *, if(shop = 3, -1, 1) AS w FROM t)', weight := 'w', group_by := ['shop'])")


def test_losing_a_worker_loses_no_fold(sql, remote, dask):
    call = f"FROM cross_validate('(FROM t WHERE basket < 2)', 'y', 'baseline', {FEATURES}, method := 'leave_one_out')"
    for run in sql, remote:
        run(TABLE)

    def kill_soon():
        while remote.cluster.received_bytes < 10_000:
            time.sleep(0.01)
        dask.kill_worker()

    (killer := threading.Thread(target=kill_soon, daemon=True)).start()
    assert remote(call) == sql(call)
    assert not killer.is_alive()


def test_an_unreachable_scheduler_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "WAIT_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(duckdb.ConnectionException, match=f"no Dask scheduler answers at {address}"):
            dbmine.connect(tmp_path / "mart.duckdb", scheduler=address)


def test_a_cluster_without_workers_and_a_scheduler_that_goes(own_dask, monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_SECONDS", 1.0)
    with dbmine.connect(scheduler=own_dask.address) as con:
        con.execute(TABLE)
        with pytest.raises(duckdb.InvalidInputException, match=r"pagerank: the scheduler at .* has no workers"):
            con.execute("FROM pagerank('t', group_by := ['shop'])").fetchall()
        own_dask.client.close()
        own_dask.scheduler.kill()
        with pytest.raises(duckdb.InvalidInputException, match="pagerank: no Dask scheduler answers"):
            con.execute("FROM pagerank('t', group_by := ['shop'])").fetchall()


def test_a_worker_with_other_code_is_refused(remote, monkeypatch):
    monkeypatch.setattr(cluster, "code_version", lambda: "another")
    remote(TABLE)
    with pytest.raises(duckdb.InvalidInputException, match="lacks this version of dbmine"):
        remote("FROM pagerank('t', group_by := ['shop'])")


def test_without_external_access_nothing_is_sent(remote, dask):
    with pytest.raises(duckdb.PermissionException, match="enable_external_access"):
        dbmine.connect(config={"enable_external_access": False}, scheduler=dask.address)
    remote(f"{TABLE}; SET enable_external_access = false")
    assert remote("FROM pagerank('t', group_by := ['shop'])")
    assert remote.cluster.sent_bytes == 0
