"""frequent_sequences beside the prefixspan package, from table to table, with text items.

python benchmarks/sequences.py                        made-up clicks
python benchmarks/sequences.py sign.spmf:219 ...      SPMF files with one item a step, each with its min_count
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import best_seconds, print_table
from prefixspan import PrefixSpan

import dbmine


def clicks(seed=0):
    """50,000 visits of about ten clicks on 500 pages. Half of the clicks follow a page's usual link."""
    random = np.random.default_rng(seed)
    pages = (500 * random.random(500_000) ** 2).astype(int)
    usual = random.permutation(500)
    for at in np.flatnonzero(random.random(len(pages)) < 0.5):
        pages[at] = usual[pages[at - 1]]
    visits = np.cumsum(random.random(len(pages)) < 0.1)
    return pa.table({"sequence": visits, "time": np.arange(len(pages)), "item": pages})


def ours(con, min_count):
    con.execute("CREATE OR REPLACE TABLE ours AS FROM frequent_sequences('events', min_count := ?)", [min_count])


def theirs(con, min_count):
    rows = con.execute("SELECT list(item ORDER BY time) FROM events GROUP BY sequence").fetchall()
    counts, patterns = zip(*PrefixSpan([items for (items,) in rows]).frequent(min_count), strict=True)
    con.register("answer", pa.table({"items": patterns, "count": counts}))
    con.execute("CREATE OR REPLACE TABLE theirs AS FROM answer")


def compare(source):
    con = dbmine.connect()
    copy = "CREATE TABLE events AS SELECT sequence, time, 'page-' || item AS item FROM "
    path, _, min_count = source.rpartition(":")
    if path == "clicks":
        con.register("made", clicks())
        con.execute(copy + "made")
    else:
        con.execute(copy + "read_sequences(?)", [path])
    seconds = best_seconds(partial(ours, con, int(min_count)), 5)
    slower = best_seconds(partial(theirs, con, int(min_count)), 1)
    found = con.execute("SELECT flatten(steps), count FROM ours ORDER BY ALL").fetchall()
    assert found == con.execute("FROM theirs ORDER BY ALL").fetchall()
    return Path(source).name, f"{len(found):,}", f"{seconds:.3f}", f"{slower:.2f}", f"{slower / seconds:.0f}x"


if __name__ == "__main__":
    print_table(["Data", "Patterns", "dbmine", "prefixspan", "Ratio"], map(compare, sys.argv[1:] or ["clicks:100"]))
