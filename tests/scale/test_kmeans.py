"""k-means with its rows on disk."""

import duckdb
import pytest

from dbmine.clusters import reading
from dbmine.runtime import disk

TABLE = """CREATE TABLE t AS SELECT i, i % 5 * 2 + hash(i, 1) / 2 ^ 62 AS x, nullif(i % 3 + hash(i, 2) % 2, 3) AS y,
    'c' || i % 2 AS c FROM range(150000) r(i)"""


@pytest.mark.parametrize("arguments", ["k := 6", "params := {'tolerance': 0}"])
def test_the_clusters_are_the_same(sql, spill_files, monkeypatch, arguments):
    query = (
        f"SELECT cluster, count(*), sum(i) FROM cluster('t', exclude := ['i'], {arguments}) GROUP BY ALL ORDER BY ALL"
    )
    sql(TABLE)
    expected, on_disk, read = sql(query), [], reading.read
    monkeypatch.setattr(
        reading, "read", lambda *given, **more: on_disk.append(given[1].is_on_disk) or read(*given, **more)
    )
    monkeypatch.setattr(disk, "BLOCK_ROWS", 40_000)
    monkeypatch.setattr("dbmine.runtime.work._INPUT_SHARE", 10_000)
    sql("SET memory_limit = '10GB'")
    assert sql(query) == expected
    assert on_disk == [True]
    assert spill_files() == []


def test_too_few_distinct_rows_are_counted_on_disk(sql, monkeypatch):
    monkeypatch.setattr("dbmine.runtime.work._INPUT_SHARE", 10_000)
    sql(f"{TABLE}; SET memory_limit = '10GB'")
    with pytest.raises(duckdb.InvalidInputException, match="k is 9, but t has only 8 distinct rows"):
        sql("FROM cluster('t', k := 9, features := ['y', 'c'])")
