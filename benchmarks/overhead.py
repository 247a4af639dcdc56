"""What a call costs apart from its work: starting up, compiling, small inputs, many groups, and stopping."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial

from harness import best_seconds, print_table

import dbmine

FIRST_CALL = """
import sys, time, dbmine
con = dbmine.connect()
con.execute("SET enable_progress_bar = false")
con.execute(sys.argv[1])
start = time.perf_counter()
con.execute("FROM pagerank('edges')").fetchall()
print(time.perf_counter() - start)
"""
ENDLESS = """FROM pagerank('(SELECT range AS source, (range + 1) % 3000000 AS target FROM range(3000000))',
    teleport := '(SELECT 0 AS node)', tax := 0, max_iterations := 1000000)"""


def edges(count):
    nodes = count // 10
    columns = f"range % {nodes} AS source, (hash(range) % {nodes})::BIGINT AS target"
    return f"CREATE TABLE edges AS SELECT {columns} FROM range({count})"


def python(*arguments, **environment):
    command = [sys.executable, "-c", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | environment).stdout


def seconds_to_stop(con, after):
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    start = time.perf_counter()
    with suppress(BaseException):
        con.execute(ENDLESS).fetchall()
    return time.perf_counter() - start - after


def measurements():
    for script in "import duckdb, pyarrow, numpy; duckdb.connect()", "import dbmine; dbmine.connect()":
        yield f"`{script}`", best_seconds(partial(python, script), 9)
    for count in 1_000, 1_000_000:
        with tempfile.TemporaryDirectory() as cache:
            for label in "first `pagerank` ever", "first `pagerank` of a later process":
                yield f"{label}, {count:,} edges", float(python(FIRST_CALL, edges(count), NUMBA_CACHE_DIR=cache))
    con = dbmine.connect()
    con.execute(edges(1000))
    for function in "pagerank", "hits", "link_traps":
        yield (
            f"`{function}` once warm, 1,000 edges",
            best_seconds(lambda f=function: con.execute(f"FROM {f}('edges')").fetchall(), 20),
        )
    con.execute("CREATE TABLE many AS SELECT * FROM range(10000) t(site), (FROM edges LIMIT 100)")
    grouped = "CREATE OR REPLACE TABLE ranks AS FROM pagerank('many', group_by := ['site'])"
    yield "`pagerank` of 10,000 groups of 100 edges", best_seconds(partial(con.execute, grouped), 1)
    yield (
        "from Ctrl-C to the prompt, worst of 4 moments",
        max(seconds_to_stop(con, after) for after in (0.05, 0.15, 0.4, 1)),
    )


if __name__ == "__main__":
    print_table(["Step", "Seconds"], ((step, f"{seconds:.3f}") for step, seconds in measurements()))
