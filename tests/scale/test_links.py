"""PageRank and HITS with their edges on disk and on workers."""

import os
import signal
import threading
import time

import duckdb
import numpy as np
import pytest

from dbmine.links import pagerank

# Sites of 20 pages, with repeated links, dead ends, weights of 0, and one page that a fifth of all links point to.
EDGES = """CREATE VIEW edges AS SELECT source, (hash(i, 3) % 4)::DOUBLE AS w, i % 2 AS half,
        CASE hash(i, 1) % 5 WHEN 0 THEN 7 WHEN 1 THEN hash(i, 2) % 40000
        ELSE source // 20 * 20 + hash(i, 2) % 20 END::INT AS target
    FROM (SELECT i, (hash(i) % 39000)::INT AS source FROM range(1200000) r(i))"""
CALLS = [
    "pagerank('edges')",
    "pagerank('edges', weight := 'w', teleport := '(FROM range(99) t(node))')",
    "hits('edges')",
    "hits('edges', weight := 'w', group_by := ['half'])",
]
SMALL_LIMIT = "SET memory_limit = '44MB'"


def distance(one, other):
    return np.abs(np.array(one) - np.array(other)).sum(axis=0).max()


@pytest.mark.parametrize("call", CALLS)
def test_on_disk_and_on_workers_the_scores_are_the_same(sql, remote, dask, spill_files, monkeypatch, call):
    monkeypatch.setattr("dbmine.links.hits._BASIS_BYTES", 1)
    sql(EDGES)
    expected = sql(f"FROM {call}")
    sql(SMALL_LIMIT)
    assert distance(sql(f"FROM {call}"), expected) < 4e-7
    assert spill_files() == []
    before = dask.tasks_run()
    remote(f"{EDGES}; {SMALL_LIMIT}")
    assert distance(remote(f"FROM {call}"), expected) < 4e-7
    assert all(count > before[worker] for worker, count in dask.tasks_run().items())


def test_edges_go_to_the_workers_once(remote):
    remote(EDGES)
    sent = []
    for tolerance in 1e-2, 1e-9:
        before = remote.cluster.sent_bytes, remote.cluster.received_bytes
        remote(f"FROM pagerank('edges', tolerance := {tolerance})")
        sent.append((remote.cluster.sent_bytes - before[0], remote.cluster.received_bytes - before[1]))
    more_sent, more_received = np.subtract(sent[1], sent[0])
    assert more_sent / more_received == pytest.approx(2, rel=0.05)  # only scores: out to two workers, and back


def test_losing_a_worker_loses_nothing(sql, remote, dask):
    def kill_after_three_passes():
        while remote.cluster.received_bytes < 3 * 8 * 40000:
            time.sleep(0.005)
        dask.kill_worker()

    sql(EDGES)
    remote(EDGES)
    (killer := threading.Thread(target=kill_after_three_passes, daemon=True)).start()
    assert remote("FROM pagerank('edges')") == sql("FROM pagerank('edges')")
    assert not killer.is_alive()


def test_ctrl_c_leaves_no_file(sql, spill_files, monkeypatch):
    during = []

    def interrupt(*_):
        during.extend(spill_files())
        os.kill(os.getpid(), signal.SIGINT)
        return np.inf

    monkeypatch.setattr(pagerank, "_error", lambda *_: np.inf if during else interrupt())
    sql(f"{EDGES}; {SMALL_LIMIT}")
    with pytest.raises((KeyboardInterrupt, RuntimeError, duckdb.Error)):
        sql("FROM pagerank('edges')")
    deadline = time.monotonic() + 5
    while spill_files() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert during
    assert spill_files() == []


def test_what_cannot_spill_says_so(sql):
    sql(f"{EDGES}; SET memory_limit = '24MB'")
    with pytest.raises(duckdb.InvalidInputException, match=r"link_traps: needs at least \d+ MB"):
        sql("FROM link_traps('edges')")
