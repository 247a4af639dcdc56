"""k-means of more rows than memory_limit holds."""

import tempfile
from pathlib import Path

from harness import print_table
from scaling import UNCAPPED, capped

import dbmine

CAP = 1_800_000_000
COLUMNS = ", ".join(f"(hash(i % 32, {at}) / 2 ^ 60 + hash(i, {at}) / 2 ^ 62)::FLOAT AS x{at}" for at in range(16))
QUERY = "CREATE OR REPLACE TABLE found AS SELECT i, cluster FROM cluster('t', k := 32, exclude := ['i'])"


def runs(database):
    for limit, cap in ("16GB", UNCAPPED), ("600MB", CAP):
        seconds, peak = capped(database, QUERY, limit, cap)
        with dbmine.connect(database) as con:
            [(digest,)] = con.execute("SELECT bit_xor(hash(i, cluster)) % 1000000 FROM found").fetchall()
        yield limit, f"{seconds:.1f}", f"{peak / 1e6:,.0f}", digest


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "points.duckdb")
        with dbmine.connect(path) as connection:
            connection.execute(f"CREATE TABLE t AS SELECT i, {COLUMNS} FROM range(20000000) r(i)")
        print_table(["memory_limit", "Seconds", "Peak MB", "Digest of the labels"], runs(path))
