"""PageRank and HITS of more edges than memory_limit holds, and on a Dask cluster."""

import tempfile
from functools import partial
from pathlib import Path

from harness import best_seconds, print_table
from scaling import UNCAPPED, capped, cluster_of, two_workers

import dbmine

CAP = 1_800_000_000  # also counts what allocators reserve and never touch


def edges(count, nodes):
    """Sites of 100 pages, with 85% of links inside their site, in no order."""
    return f"""CREATE OR REPLACE TABLE edges AS SELECT source,
        if(hash(i, 1) % 100 < 85, source // 100 * 100 + hash(i, 2) % 100,
            floor({nodes} * (hash(i, 2) / 2 ^ 64) ^ 3))::BIGINT AS target
        FROM (SELECT i, (hash(i) % {nodes})::BIGINT AS source FROM range({count}) r(i))"""


def past_memory():
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "edges.duckdb")
        with dbmine.connect(database) as con:
            con.execute(edges(200_000_000, 2_000_000))
        for function in "pagerank", "hits":
            for name, limit, cap in ("in memory", "16GB", UNCAPPED), ("on disk", "600MB", CAP):
                query = f"CREATE OR REPLACE TABLE scores AS FROM {function}('edges')"
                seconds, peak = capped(database, query, limit, cap)
                yield f"`{function}`, {name}", limit, f"{seconds:.1f}", f"{seconds * 5:.0f}", f"{peak / 1e6:,.0f}"


def on_a_cluster():
    with two_workers() as address, dbmine.connect() as local, dbmine.connect(scheduler=address) as remote:
        cluster = cluster_of(remote)
        for con in local, remote:
            con.execute(edges(20_000_000, 2_000_000))
        for function in "pagerank", "hits":
            query = f"CREATE OR REPLACE TABLE scores AS FROM {function}('edges')"
            times = [best_seconds(partial(con.execute, query), 2) for con in (local, remote)]
            passes, spread = [], cluster.spread

            def counted(*arguments, spread=spread, passes=passes):
                passes.append(cluster.sent_bytes + cluster.received_bytes)
                return spread(*arguments)

            cluster.spread = counted
            remote.execute(query)
            cluster.spread = spread
            moved = [passes[1] - passes[0], passes[-1] - passes[-2]]
            yield (
                f"`{function}`",
                *(f"{each:.2f}" for each in times),
                len(passes),
                *(f"{each / 1e6:.0f}" for each in moved),
            )
        cluster.close()


if __name__ == "__main__":
    print_table(["200M edges, 2M nodes", "memory_limit", "Seconds", "ns an edge", "Peak MB"], past_memory())
    header = [
        "20M edges, 2M nodes",
        "Local seconds",
        "Two workers",
        "Passes",
        "MB moved, first pass",
        "Each later pass",
    ]
    print_table(header, on_a_cluster())
