"""What the benchmarks of large inputs share: a query under an operating-system memory cap, and a Dask cluster."""

import json
import os
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
from harness import in_fresh_process, peak_bytes

import dbmine
from dbmine.bridge.database import Database

UNCAPPED = resource.RLIM_INFINITY


def capped(database: object, query: str, memory_limit: str, cap_bytes: int, refusal: str = "") -> tuple[float, int]:
    """Seconds and peak resident bytes of a query in a new process, whose allocations fail past `cap_bytes`.

    With a `refusal`, the query must end in an error that holds that text.
    """
    os.environ["MIMALLOC_ARENA_RESERVE"] = "64MiB"  # Arrow would reserve a gigabyte at once, which the cap counts
    seconds, peak = json.loads(in_fresh_process(__file__, database, query, memory_limit, cap_bytes, refusal))
    return seconds, peak


def cluster_of(con):
    return Database.of(con.execute("SELECT __dbmine.token()").fetchall()[0][0]).cluster


@contextmanager
def two_workers() -> Iterator[str]:
    """The address of a scheduler with two worker processes of one thread each, on loopback."""
    from distributed import LocalCluster

    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
        yield cluster.scheduler_address


if __name__ == "__main__":
    database, query, memory_limit, cap, refusal = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_DATA, (int(cap), int(cap)))
    with dbmine.connect(database, config={"memory_limit": memory_limit}) as con:
        start = time.perf_counter()
        try:
            con.execute(query)
            assert not refusal, "the query was not refused"
        except duckdb.Error as error:
            if not refusal or refusal not in str(error):
                raise
        print(json.dumps([time.perf_counter() - start, peak_bytes()]))
