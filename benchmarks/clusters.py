"""k-means and DBSCAN beside their peers, table to table; every algorithm at scale; and the memory of the streams.

Name the parts to run: peers, algorithms, memory. All run by default. On a busy machine, add cpu to count CPU seconds.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa
from harness import extra_peak_bytes, in_fresh_process, print_table

import dbmine

STREAM_ROWS = 500_000
CLOCK = time.process_time if "cpu" in sys.argv else time.perf_counter


def seconds_of(job: Callable[[], object]) -> float:
    start = CLOCK()
    job()
    return CLOCK() - start


def load(con: Any, points: np.ndarray) -> None:
    table = pa.table({f"x{index}": column for index, column in enumerate(points.T)})
    con.from_arrow(table).query("given", "CREATE OR REPLACE TABLE t AS FROM given")


def blobs(rows: int, columns: int, k: int, spread: float) -> np.ndarray:
    random = np.random.default_rng(0)
    return random.uniform(-spread, spread, (k, columns))[random.integers(k, size=rows)] + random.normal(
        size=(rows, columns)
    )


def through(con: Any, label: Callable[[np.ndarray], np.ndarray]) -> Callable[[], None]:
    """A peer's way from table to table, by Arrow."""

    def job() -> None:
        table = con.sql("FROM t").to_arrow_table()
        points = np.column_stack([column.to_numpy() for column in table.columns])
        labelled = table.append_column("cluster", pa.array(label(points)))
        con.from_arrow(labelled).query("labelled", "CREATE OR REPLACE TABLE found AS FROM labelled")

    return job


def ours(con: Any, arguments: str) -> Callable[[], None]:
    return lambda: con.execute(f"CREATE OR REPLACE TABLE found AS FROM cluster('t', {arguments})")


def in_turns(jobs: list[Callable[[], None]], judge: Callable[[], Any], turns: int) -> tuple[list[float], list[Any]]:
    seconds, verdicts = [np.inf] * len(jobs), [None] * len(jobs)
    for _ in range(turns):
        for index, job in enumerate(jobs):
            seconds[index], verdicts[index] = min(seconds[index], seconds_of(job)), judge()
    return seconds, verdicts


def kmeans_rows(con: Any) -> Iterator[list[str]]:
    from sklearn.cluster import KMeans

    def squared_error() -> float:
        variances = " + ".join(f"var_pop(x{index})" for index in range(16))
        return con.execute(
            f"SELECT sum(e) FROM (SELECT count(*) * ({variances}) e FROM found GROUP BY cluster)"
        ).fetchall()[0][0]

    for name, spread, turns in ("32 separate groups", 10, 3), ("32 groups that overlap", 2, 2):
        load(con, blobs(1_000_000, 16, 32, spread))
        jobs = [ours(con, "k := 32, scale := false"), through(con, KMeans(32, random_state=0).fit_predict)]
        (own, peer), errors = in_turns(jobs, squared_error, turns)
        yield [name, f"{own:.2f}", f"{peer:.2f} ({peer / own:.1f}x)", f"{errors[0] / errors[1]:.3f}"]


def dbscan_rows(con: Any) -> Iterator[list[str]]:
    from sklearn.cluster import DBSCAN

    def counts() -> Any:
        return con.execute("SELECT max(cluster) + 1, count(*) FILTER (cluster >= 0) FROM found").fetchall()[0]

    load(con, blobs(500_000, 2, 20, 40))
    for eps in 0.05, 0.15:
        jobs = [ours(con, f"'dbscan', scale := false, params := {{'eps': {eps}, 'min_points': 10}}")]
        jobs.append(through(con, DBSCAN(eps, min_samples=10, n_jobs=-1).fit_predict))
        if find_spec("dbscan"):
            import dbscan

            jobs.append(through(con, lambda points, eps=eps: dbscan.DBSCAN(points, eps, 10)[0]))
        (own, *peers), found = in_turns(jobs, counts, 2)
        assert len(set(found)) == 1, found
        yield [str(eps), f"{own:.2f}", *(f"{peer:.2f} ({peer / own:.1f}x)" for peer in peers)]


def algorithm_rows(con: Any) -> Iterator[list[str]]:
    quadratic = "kmedoids", "hierarchical", "spectral"
    for name in "kmeans", "bisecting", "som", "dbscan", "grid", "bfr", "cure", "grgpf", *quadratic:
        sizes, times = (1000, 10_000) if name in quadratic else (100_000, 1_000_000), []
        for rows in sizes:
            load(con, blobs(rows, 4, 8, 10))
            times.append(min(seconds_of(ours(con, f"'{name}', k := 8")) for _ in range(1 + (rows == sizes[0]))))
        yield [f"`{name}`", f"{sizes[1]:,}", *(f"{each:.2f}" for each in times)]


def stream_memory(algorithm: str, rows: int) -> None:
    """In a process of its own. The rows arrive sorted by cluster."""
    with tempfile.TemporaryDirectory() as folder, dbmine.connect(f"{folder}/mart.duckdb") as con:
        con.execute("SET memory_limit = '100MB'")
        columns = ", ".join(
            f"hash(i * 8 // $rows, {each}) % 50 + hash(i + {each}e9) / 2e18 AS x{each}" for each in range(4)
        )

        def run(count: int) -> None:
            con.execute(
                f"CREATE OR REPLACE VIEW t AS SELECT {columns} FROM range($rows) r(i)".replace("$rows", str(count))
            )
            assert con.execute(f"SELECT count(DISTINCT cluster) FROM cluster('t', '{algorithm}', 8)").fetchall() == [
                (8,)
            ]

        run(20_000)
        print(f"{extra_peak_bytes(lambda: run(rows)) / 1e6:.0f} MB")


def main(parts: list[str]) -> None:
    with dbmine.connect() as con:
        if "peers" in parts:
            print_table(["1M rows of 16", "dbmine", "scikit-learn", "Squared error, over theirs"], kmeans_rows(con))
            print_table(["eps", "dbmine", "scikit-learn", "`dbscan` package"], dbscan_rows(con))
        if "algorithms" in parts:
            print_table(["Algorithm", "Rows", "A tenth of them", "All"], algorithm_rows(con))
    if "memory" in parts:
        sizes = STREAM_ROWS, 10 * STREAM_ROWS
        measured = (
            [f"`{name}`", *(in_fresh_process(__file__, "stream", name, rows) for rows in sizes)]
            for name in ("bfr", "cure", "grgpf")
        )
        print_table(["Algorithm", *(f"{rows:,} rows" for rows in sizes)], measured)


if __name__ == "__main__":
    if sys.argv[1:2] == ["stream"]:
        stream_memory(sys.argv[2], int(sys.argv[3]))
    else:
        main([part for part in sys.argv[1:] if part != "cpu"] or ["peers", "algorithms", "memory"])
