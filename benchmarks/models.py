"""Scoring speed and memory, and folds and groups on one thread and on all."""

import os
import sys
from functools import partial

from harness import best_seconds, extra_peak_bytes, in_fresh_process, print_table

import dbmine

MODELS = {"cart": "{'max_depth': 10}", "logistic": "NULL", "boosting": "NULL"}
TARGETS = {"BOOLEAN": "y", "text": "if(y, 'yes', 'no')"}


def rows(count):
    numbers = ", ".join(f"hash(i, {column}) / 2 ^ 64 AS x{column}" for column in range(20))
    return f"SELECT *, x0 + x1 * x2 + hash(x3) / 2 ^ 65 > 1 AS y FROM (SELECT {numbers} FROM range({count}) r(i))"


def train(con, algorithm, target="y"):
    labelled = f"(SELECT * REPLACE ({target} AS y) FROM t LIMIT 200000)"
    call = f"train(?, 'y', '{algorithm}', params := {MODELS[algorithm]})"
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM {call}", [labelled])


def scoring(con):
    for algorithm in MODELS:
        for name, target in TARGETS.items():
            train(con, algorithm, target)
            queries = [f"SELECT {columns} FROM predict('model', 't')" for columns in ("prediction, score", "*")]
            seconds = [
                best_seconds(partial(con.execute, f"CREATE OR REPLACE TABLE o AS {each}"), 5) for each in queries
            ]
            yield f"`{algorithm}`, {name} classes", *(f"{1 / each:.1f}" for each in seconds)


def streaming_bytes(count):
    con = dbmine.connect()
    con.execute(f"CREATE TABLE t AS {rows(200_000)}; CREATE VIEW many AS {rows(count)}")
    train(con, "cart")
    con.execute("SELECT sum(score) FROM predict('model', 't')")
    return extra_peak_bytes(lambda: con.execute("SELECT sum(score) FROM predict('model', 'many')").fetchall())


def in_parallel(con):
    sample = "'(SELECT *, rowid % 100 AS g FROM t LIMIT 100000)', 'y'"
    calls = {
        "10 folds of `cart`": f"cross_validate({sample}, 'cart', exclude := ['g'])",
        "10 folds of `boosting`": f"cross_validate({sample}, exclude := ['g'])",
        "100 groups of `boosting`": f"train({sample}, group_by := ['g'])",
    }
    for name, call in calls.items():
        queries = [
            f"SET threads = {threads}; CREATE OR REPLACE TABLE o AS FROM {call}" for threads in (1, os.cpu_count())
        ]
        yield name, *(f"{best_seconds(partial(con.execute, query), 2):.2f}" for query in queries)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(print(streaming_bytes(int(sys.argv[1]))))
    connection = dbmine.connect()
    connection.execute(f"CREATE TABLE t AS {rows(1_000_000)}")
    header = ["Million rows a second", "`prediction` and `score`", "All 24 columns"]
    print_table(header, scoring(connection))
    sizes = [(f"{count:,}", f"{int(in_fresh_process(__file__, count)) / 1e6:.0f}") for count in (10**6, 10**7)]
    print_table(["Rows scored", "Extra MB"], sizes)
    print_table(["100,000 rows", "Seconds on one thread", "On all"], in_parallel(connection))
