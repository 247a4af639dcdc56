"""Stream trees beside a fixed tree, and their time and memory as a stream grows.

python benchmarks/streams.py recovery FILE TARGET   a CSV file whose rows are in order of time, such as Elec2
python benchmarks/streams.py growth
"""

import sys
import tempfile
import time

from harness import extra_peak_bytes, in_fresh_process, print_table

import dbmine

PARTS = 5
FLIPPING = """SELECT i AS tick, hash(5 * i + 1) % 1000 AS a, hash(5 * i + 2) % 1000 AS b,
    'c' || hash(5 * i + 3) % 5 AS c,
    (((a > 400 AND c <> 'c0') OR b > 850) = (i < {0} // 2)) = (hash(5 * i + 4) % 20 > 0) AS y
    FROM range({0}) r(i)"""


def accuracies(con, target, every):
    """Each part's accuracy. Both trees begin with the first tenth, and a row is scored before it is learned from."""
    [(count,)] = con.execute("SELECT count(*) FROM t").fetchall()
    start = count // 10
    con.execute(f"CREATE OR REPLACE VIEW first AS FROM t WHERE tick < {start}")
    fixed = "train('first', ?, 'cart', exclude := ['tick'], task := 'classification')"
    con.execute(f"CREATE OR REPLACE TABLE fixed AS FROM {fixed}", [target])
    con.execute("CREATE OR REPLACE TABLE moving AS FROM stream_trees('first', ?, 'tick')", [target])
    right = f'SELECT tick, (prediction = "{target}")::INT AS is_right FROM predict'
    con.execute(f"CREATE OR REPLACE TABLE by_fixed AS {right}('fixed', '(FROM t WHERE tick >= {start})')")
    con.execute("CREATE OR REPLACE TABLE by_moving AS FROM by_fixed LIMIT 0")
    for at in range(start, count, every):
        rows = f"'(FROM t WHERE tick >= {at} AND tick < {at + every})'"
        con.execute(f"INSERT INTO by_moving {right}('moving', {rows})")
        con.execute(f"CREATE OR REPLACE TABLE moving AS FROM update_model('moving', {rows})")
    shares = f"""SELECT avg(is_right) FROM {{}} GROUP BY ROLLUP((tick - {start}) * {PARTS} // {count - start})
        ORDER BY (tick - {start}) * {PARTS} // {count - start} NULLS LAST"""
    for name, table in ("fixed 'cart'", "by_fixed"), ("`stream_trees`", "by_moving"):
        yield [name, *(f"{share:.3f}" for (share,) in con.execute(shares.format(table)).fetchall())]


def recovery(path, target):
    con = dbmine.connect()

    def rows():
        con.execute("CREATE TABLE t AS SELECT row_number() OVER () - 1 AS tick, * FROM read_csv(?)", [path])
        yield from (["the file", *row] for row in accuracies(con, target, 200))
        con.execute(f"CREATE OR REPLACE TABLE t AS {FLIPPING.format(20_000)}")
        yield from (["flips halfway", *row] for row in accuracies(con, "y", 200))

    print_table(["Stream", "Tree", *(f"Part {part + 1}" for part in range(PARTS)), "All"], rows())


def measure(count):
    with tempfile.TemporaryDirectory() as folder:
        con = dbmine.connect(config={"memory_limit": "100MB", "temp_directory": folder})
        call = "CREATE OR REPLACE TABLE m AS FROM stream_trees('t', 'y', 'tick', params := {'min_sample': 2000})"
        con.execute(f"CREATE VIEW t AS {FLIPPING.format(10_000)}; {call}")
        con.execute(f"CREATE OR REPLACE VIEW t AS {FLIPPING.format(count)}")
        start = time.perf_counter()
        peak = extra_peak_bytes(lambda: con.execute(call))
        seconds, [(size,)] = time.perf_counter() - start, con.execute("SELECT len(model) FROM m").fetchall()
        print(f"{seconds:.1f} | {peak / 1e6:.0f} | {size / 1e3:.0f}")


def growth():
    rows = ([f"{count:,}", in_fresh_process(__file__, "measure", count)] for count in (10**5, 10**6, 10**7))
    print_table(["Rows", "Seconds", "Extra peak MB", "Model kB"], rows)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["recovery", path, target]:
            recovery(path, target)
        case ["growth"]:
            growth()
        case ["measure", count]:
            measure(int(count))
        case _:
            sys.exit(__doc__)
