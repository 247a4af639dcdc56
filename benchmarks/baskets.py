"""frequent_itemsets and association_rules beside pyfim and rusket, from table to table, with text items.

python benchmarks/baskets.py                          10M made-up order lines
python benchmarks/baskets.py chess.dat:1598 ...       FIMI files, each with its min_count
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import best_seconds, extra_peak_bytes, in_fresh_process, print_table

import dbmine

LINES = 10_000_000
SUPPORT = 0.0001
CONFIDENCE = 0.5
CALLS = {
    "itemsets": "frequent_itemsets('lines', min_count := ?)",
    "rules": f"association_rules('lines', min_count := ?, min_confidence := {CONFIDENCE})",
}
COMPARED = {"itemsets": "list_sort(items), count", "rules": "list_sort(antecedent), consequent, count"}


def order_lines(line_count, seed=0):
    """About ten lines an order, of 50,000 products with a long tail. A third come from 5,000 bundles of 2 to 6."""
    random = np.random.default_rng(seed)
    basket_count = line_count // 10

    def popular(count, size):
        weights = 1 / (np.arange(count) + 10)
        return random.choice(count, size, p=weights / weights.sum())

    bundles = np.where(np.arange(6) < random.integers(2, 7, (5000, 1)), popular(50_000, (5000, 6)), -1)
    bought = bundles[popular(5000, line_count // 10)]
    is_line = (bought >= 0) & (random.random(bought.shape) < 0.8)
    owners = random.integers(basket_count, size=len(bought)).repeat(is_line.sum(axis=1))
    loose = line_count - len(owners) + line_count // 50
    baskets = np.concatenate([owners, random.integers(basket_count, size=loose)])
    pairs = np.sort(baskets << 32 | np.concatenate([bought[is_line], popular(50_000, loose)]))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0][:line_count]
    return pa.table({"basket": pairs >> 32, "item": random.permutation(50_000)[pairs & 0xFFFFFFFF]})


def connect(source):
    """A connection with the table `lines`, and the min_count for it."""
    con = dbmine.connect()
    copy = "CREATE TABLE lines AS SELECT basket, 'sku-' || item AS item FROM "
    if isinstance(source, int):
        con.register("made", order_lines(source))
        con.execute(copy + "made")
        con.unregister("made")
        return con, max(round(source // 10 * SUPPORT), 5)
    path, _, min_count = source.rpartition(":")
    con.execute(copy + "(SELECT DISTINCT * FROM read_baskets(?)) ORDER BY basket", [path])
    return con, int(min_count)


def ours(con, job, min_count):
    con.execute(f"CREATE OR REPLACE TABLE ours AS FROM {CALLS[job]}", [min_count])


def agreement(con, job):
    mine, theirs = (f"SELECT {COMPARED[job]} FROM {table}" for table in ("ours", "theirs"))
    missing, extra = (con.sql(f"{one} EXCEPT ALL {other}").shape[0] for one, other in [(mine, theirs), (theirs, mine)])
    return f"{missing:,} missing, {extra:,} extra" if missing or extra else "the same"


def speeds(source, jobs):
    import basket_peers

    con, min_count = connect(source)
    name, repeats = (f"{source:,} lines", 1) if isinstance(source, int) else (Path(source).name, 3)
    for job in jobs:
        seconds = best_seconds(partial(ours, con, job, min_count), 5)
        yield name, job, "dbmine", f"{seconds:.3f}", "", f"{con.table('ours').shape[0]:,} rows"
        thresholds = (min_count,) if job == "itemsets" else (min_count, CONFIDENCE)
        # rusket's Eclat is slower than its FP-growth on dense data, and far slower on sparse data.
        for tool, method in ("pyfim", "fpgrowth"), ("pyfim", "eclat"), ("rusket", "fpgrowth"):
            theirs = best_seconds(partial(getattr(basket_peers, f"{tool}_{job}"), con, *thresholds, method), repeats)
            yield name, job, f"{tool} {method}", f"{theirs:.3f}", f"{theirs / seconds:.1f}x", agreement(con, job)


def bytes_a_line(job):
    small, min_count = connect(300_000)
    ours(small, job, min_count)
    con, min_count = connect(LINES)
    return extra_peak_bytes(partial(ours, con, job, min_count)) / LINES


if __name__ == "__main__":
    header = ["Data", "Job", "Tool", "Seconds", "Ratio", "Result"]
    if sys.argv[1:2] == ["--memory"]:
        print(f"{bytes_a_line(sys.argv[2]):.0f}")
    elif sys.argv[1:]:
        print_table(header, (row for source in sys.argv[1:] for row in speeds(source, ["itemsets"])))
    else:
        print_table(header, speeds(LINES, CALLS))
        print_table(["Job", "Bytes a line"], ([job, in_fresh_process(__file__, "--memory", job)] for job in CALLS))
