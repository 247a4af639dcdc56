"""Trees of more rows than memory_limit holds, and how the algorithms that need memory refuse them.

python benchmarks/scale_trees.py [--rows N] [algorithm ...]
"""

import argparse
import tempfile
from pathlib import Path

from harness import print_table
from scaling import capped

import dbmine

CAP = 1_500_000_000  # also counts what allocators reserve and never touch
JOBS = {
    "cart": "'y', 'cart', exclude := ['amount']",
    "regression": "'amount', 'cart', exclude := ['y']",
    **{name: f"'y', '{name}', exclude := ['amount']" for name in ("id3", "c45", "chaid", "quest")},
}
REFUSED = "boosting", "forest"


def cases(rows):
    """Twenty even features, of which seven decide the amount, with a product, a wave and noise."""
    features = ", ".join(f"hash(hash(i) + {index}) / 2 ^ 62 - 2 AS x{index}" for index in range(21))
    return f"""CREATE TABLE t AS SELECT * EXCLUDE (x20), amount > 0 AS y FROM (
        SELECT *, x0 + x1 * x2 + sin(2 * x3) + 0.5 * abs(x4) + 0.4 * (x5 - x6) + 0.5 * x20 - 0.5 AS amount
        FROM (SELECT {features} FROM range({rows}) r(i)))"""


def trained(database, jobs):
    for job in jobs:
        figures, splits = [], []
        for limit, cap in ("20GB", 30 * CAP), ("600MB", CAP):
            query = f"CREATE OR REPLACE TABLE model AS FROM train('t', {JOBS[job]})"
            seconds, peak = capped(database, query, limit, cap)
            figures += f"{seconds:.1f}", f"{peak / 1e6:,.0f}"
            with dbmine.connect(database) as con:
                splits.append(con.execute("SELECT condition FROM model_tree('model') ORDER BY node").fetchall())
        name = "`cart`, numbers" if job == "regression" else f"`{job}`"
        yield name, *figures, f"{len(splits[1]):,}", "yes" if splits[0] == splits[1] else "no"


def refused(database):
    for name in REFUSED:
        query = f"FROM train('t', 'y', '{name}', exclude := ['amount'])"
        seconds, peak = capped(database, query, "600MB", CAP, refusal="choose 'cart'")
        yield f"`{name}`", f"{seconds:.1f}", f"{peak / 1e6:,.0f}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="*", help=", ".join(JOBS))
    parser.add_argument("--rows", type=int, default=20_000_000)
    given = parser.parse_args()
    jobs = given.jobs or list(JOBS)[:2]
    with dbmine.connect() as con:  # compiles the kernels
        con.execute(cases(210_000))
        for job in jobs:
            con.execute(f"FROM train('t', {JOBS[job]})")
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "cases.duckdb")
        with dbmine.connect(database) as con:
            con.execute(cases(given.rows))
        header = ["Seconds in memory", "Peak MB", "Seconds under '600MB'", "Peak MB", "Nodes", "Same splits"]
        print_table([f"{given.rows:,} rows", *header], trained(database, jobs))
        if given.rows >= 2_000_000:  # fewer may fit
            print_table(["Refused under '600MB'", "Seconds", "Peak MB"], refused(database))


if __name__ == "__main__":
    main()
