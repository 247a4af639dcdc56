"""Itemsets and rules of more order lines than memory_limit holds, and on a Dask cluster."""

import os
import tempfile
from functools import partial
from pathlib import Path

from harness import best_seconds, print_table
from scaling import capped, cluster_of, two_workers

import dbmine

CAP = 1_800_000_000  # also counts what allocators reserve and never touch, about 350 MB
LINES = 100_000_000
ITEMSETS = "frequent_itemsets('lines', min_support := 0.0001)"
RULES = "association_rules('lines', min_support := 0.0001)"
KEYS = {"integer": "basket", "text": "'order-' || (basket + 1000000000)"}
CASES = [(10, key, order, ITEMSETS) for key in KEYS for order in ("sorted", "shuffled")]
CASES += [(10, "integer", "sorted", RULES), (3, "text", "shuffled", RULES)]


def order_lines(count, size, key, order):
    """Baskets of `size` lines, of 50,000 products with a long tail. A third of the lines come from 5,000 bundles."""
    line = "i" if order == "sorted" else f"i * 61803403 % {count}"

    def popular(count, *seed):
        return f"floor(10 * ({count} / 10 + 1) ^ (hash({', '.join(seed)}) / 2 ^ 64) - 10)::BIGINT"

    bundled = popular(50_000, f"6 * {popular(5000, 'basket')} + line % {size} + 1e12")
    return f"""CREATE OR REPLACE TABLE lines AS SELECT {KEYS[key]} AS basket,
        if(line % {size} < 4 AND hash(line + 1e12) % 5 > 0, {bundled}, {popular(50_000, "-line")})::INT AS item
        FROM (SELECT {line} AS line, line // {size} AS basket FROM range({count}) r(i))"""


def measured(database, query, memory_limit, cap):
    """Seconds, CPU seconds with those of starting Python, and peak bytes."""
    before = os.times()
    seconds, peak = capped(database, query, memory_limit, cap)
    return seconds, sum(os.times()[2:4]) - sum(before[2:4]), peak


def past_memory():
    for size, key, order, call in CASES:
        with tempfile.TemporaryDirectory() as folder:
            database = Path(folder, "lines.duckdb")
            with dbmine.connect(database) as con:
                con.execute(order_lines(LINES, size, key, order))
            whole = measured(database, f"CREATE TABLE whole AS FROM {call}", "20GB", 10 * CAP)
            parted = measured(database, f"CREATE TABLE parted AS FROM {call}", "600MB", CAP)
            with dbmine.connect(database) as con:
                count = con.table("whole").shape[0]
                assert con.table("parted").shape[0] == con.sql("FROM whole INTERSECT FROM parted").shape[0] == count
        result = f"{count:,} {'rules' if call == RULES else 'itemsets'}"
        times = f"{whole[0]:.1f}", f"{parted[0]:.1f}", *(f"{parted[at] / whole[at]:.1f}x" for at in (0, 1))
        yield f"{LINES // size / 1e6:.0f}M, {key}, {order}", result, *times, f"{parted[2] / 1e6:,.0f}"


def on_a_cluster():
    with two_workers() as address, dbmine.connect() as local, dbmine.connect(scheduler=address) as remote:
        cluster = cluster_of(remote)
        for con in local, remote:
            con.execute(order_lines(LINES // 5, 10, "integer", "sorted"))
        for call in ITEMSETS, RULES:
            query = f"CREATE OR REPLACE TABLE found AS FROM {call}"
            before = cluster.sent_bytes, cluster.received_bytes
            times = [best_seconds(partial(con.execute, query), 2) for con in (local, remote)]
            moved = (cluster.sent_bytes - before[0]) / 2, (cluster.received_bytes - before[1]) / 2
            name = call.partition("(")[0]
            yield f"`{name}`", *(f"{each:.2f}" for each in times), *(f"{each / 1e6:.0f}" for each in moved)
        cluster.close()


if __name__ == "__main__":
    header = ["Baskets and keys", "Result", "Seconds in memory", "In 600MB", "Ratio", "CPU ratio", "Peak MB"]
    print_table(header, past_memory())
    print_table(["20M lines", "Local seconds", "Two workers", "MB sent", "MB received"], on_a_cluster())
