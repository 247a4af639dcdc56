"""Rough sets from table to table: the published reduct counts, then made tables of many sizes.

python benchmarks/rough.py published FOLDER    # FOLDER has the UCI files that PUBLISHED names
python benchmarks/rough.py made [NAME...]
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb
from harness import best_seconds, print_table

import dbmine

# File, first and last attribute, decision (columns count from 1), missing, reducts, and the published times.
PUBLISHED = {
    "house": ("house-votes-84.data", 2, 17, 1, "drop", 4, "1 s", "0.187 s"),
    "breast cancer": ("breast-cancer-wisconsin.data", 2, 10, 11, "any", 27, "", "0.823 s"),
    "trains": ("trains-transformed.data", 1, 32, 33, "any", 689, "out of memory", "0.006 s"),
    "mushroom": ("agaricus-lepiota.data", 2, 23, 1, "any", 507, "", "4 min 47 s"),
    "audiology": ("audiology.standardized.data", 1, 70, 71, "any", 37_367, "out of memory", "14.5 s"),
    "dermatology": ("dermatology.data", 1, 34, 35, "any", 143_093, "out of memory", "3 min 32 s"),
    "lung cancer": ("lung-cancer.data", 1, 56, 57, "any", 3_604_887, "out of memory", "111 h 57 min"),
}

PLANTED = "(a03 + a07 > 3 OR a11 = 0 AND a12 < a15)::INTEGER"
NOISE = "(hash(rowid, 'noise') % 2)::INTEGER"
ONE, SHORTEST = "reducts('t', 'd', kind := 'one')", "reducts('t', 'd', kind := 'shortest')"
ALL, RULES = "reducts('t', 'd')", "decision_rules('t', 'd')"
CORE, APPROXIMATIONS = "core_attributes('t', 'd')", "approximations('t', 'd')"

# Rows, attributes, values of each, percent NULL, decision, and the calls to time.
MADE = {
    "100,000 x 100, planted": (100_000, 100, 4, 0, PLANTED, [ONE, SHORTEST, CORE, APPROXIMATIONS, RULES, ALL]),
    "1,000,000 x 100, planted": (1_000_000, 100, 4, 0, PLANTED, [ONE, SHORTEST, CORE, APPROXIMATIONS, RULES]),
    "1,000,000 x 100, noise": (1_000_000, 100, 4, 0, NOISE, [ONE]),
    "1,000,000 x 100, noise, 5% NULL": (1_000_000, 100, 4, 5, NOISE, [ONE]),
    "100,000 x 16, noise": (100_000, 16, 8, 0, NOISE, [ALL, RULES]),
    "1,000,000 x 16, noise": (1_000_000, 16, 8, 0, NOISE, [ALL]),
    "2,000 x 30, noise": (2_000, 30, 3, 0, NOISE, [ALL, SHORTEST]),
    "2,000 x 100, noise": (2_000, 100, 3, 0, NOISE, [ALL]),
    "100 x 100, noise": (100, 100, 2, 0, NOISE, [ALL]),
}


def store(con, call):
    con.execute(f"CREATE OR REPLACE TABLE result AS FROM {call}")


def published(folder):
    for name, (file, first, last, decision, missing, count, *theirs) in PUBLISHED.items():
        con = dbmine.connect()
        columns = ", ".join(f"#{number} AS a{number}" for number in range(first, last + 1))
        dialect = "delim = ' ', nullstr = '-'" if name == "trains" else "delim = ',', nullstr = '?'"
        source = f"read_csv(?, header = false, all_varchar = true, {dialect})"
        con.execute(f"CREATE TABLE t AS SELECT {columns}, #{decision} AS d FROM {source}", [str(folder / file)])
        call = f"reducts('t', 'd', missing := '{missing}')"
        seconds = best_seconds(partial(store, con, call), 5)
        assert con.execute("SELECT count(*), count(DISTINCT attributes) FROM result").fetchall() == [(count, count)]
        with tempfile.TemporaryDirectory() as scratch:
            con.execute(f"COPY result TO '{scratch}/result.parquet'")
            loading = best_seconds(partial(store, con, f"'{scratch}/result.parquet'"), 5)
        yield name, f"{count:,}", *theirs, f"{seconds:.3f} s", f"{loading:.3f} s"


def make(con, rows, attributes, values, nulls, decision):
    cell = "CASE WHEN hash(i, {0}, 0) % 100 >= {1} THEN (hash(i || ' {0}') % {2})::INTEGER END AS a{0:02}"
    columns = ", ".join(cell.format(number, nulls, values) for number in range(attributes))
    con.execute(f"CREATE TABLE cells AS SELECT {columns} FROM range({rows}) r(i)")
    con.execute(f"CREATE TABLE t AS SELECT *, {decision} AS d FROM cells; DROP TABLE cells")


def outcome(con, call):
    try:
        store(con, call)
    except duckdb.InvalidInputException:
        return "refused"
    return f"{con.execute('SELECT count(*) FROM result').fetchall()[0][0]:,}"


def made(names):
    for name in names or MADE:
        *recipe, calls = MADE[name]
        with dbmine.connect() as con:
            make(con, *recipe)
            for call in calls:
                outcome(con, call.replace("'t'", "'(FROM t LIMIT 12)'"))  # loads the kernels
                start = time.perf_counter()
                rows = outcome(con, call)
                yield name, f"`{call}`", rows, f"{time.perf_counter() - start:.2f}"


if __name__ == "__main__":
    if sys.argv[1:2] == ["published"]:
        header = ["Data", "Reducts", "RSES or ROSETTA", "Complement method", "dbmine", "Loading it from Parquet"]
        print_table(header, published(Path(sys.argv[2])))
    elif sys.argv[1:2] == ["made"]:
        print_table(["Table", "Call", "Rows", "Seconds"], made(sys.argv[2:]))
    else:
        sys.exit(__doc__)
