"""`CALL chart` from table to file, beside Matplotlib where it has the same picture. Usage: charts.py [ROWS]"""

import sys
import tempfile
import time
import timeit
from pathlib import Path

import matplotlib
from harness import print_table
from matplotlib.figure import Figure

import dbmine

POINTS = """
    SELECT i, sqrt(-2 * ln((hash(i) % 1000003 + 1) / 1000004)) * cos(hash(-i) % 6283 / 1000) AS x,
        x / 2 + hash(i + 1) % 1000 / 500 + i % 3 AS y, i % 3 AS k, hash(i + 2) % 1000003 / 1000003 AS score,
        hash(i + 3) % 1000 < 1000 * score AS bought,
        (hash(i) % 100000)::INTEGER AS source, floor(pow(100000, score))::INTEGER AS target
    FROM range({rows}) r(i)"""


def histogram(axes, columns):
    axes.hist(columns["x"], bins=60)


def scatter(axes, columns):
    axes.hist2d(columns["x"], columns["y"], bins=(100, 64), norm="log")


def line(axes, columns):
    axes.plot(columns["i"], columns["x"])


def roc(axes, columns):
    axes.plot(columns["false_positive_rate"], columns["true_positive_rate"])


CASES = {
    "histogram": ("(SELECT x FROM points)", "", histogram),
    "scatter": ("(SELECT x, y FROM points)", "", scatter),
    "scatter in colours": ("(SELECT x, y, k FROM points)", ", color := 'k'", None),
    "line": ("(SELECT i, x FROM points)", ", 'line'", line),
    "ROC": ("curve", "", roc),
    "residuals": ("(SELECT y, x, x / 2 + k + 1 AS prediction FROM points)", "", None),
    "confusion": ("(SELECT bought AS actual, score > 0.5 AS prediction FROM points)", ", 'confusion'", None),
    "network": ("(SELECT source, target FROM points)", "", None),
}


def cpu_seconds(job):
    return min(timeit.repeat(job, timer=time.process_time, repeat=3, number=1))


def timings(con, folder, relation, options, peer):
    def ours(suffix):
        return cpu_seconds(
            lambda: con.execute(f"CALL chart(?, ?{options})", [relation, f"{folder}/a.{suffix}"]).fetchall()
        )

    def theirs():
        figure = Figure((6.4, 4.6), dpi=200)  # as many pixels as dbmine's
        peer(figure.subplots(), con.sql(f"FROM {relation}").fetchnumpy())
        figure.savefig(Path(folder, "b.png"))

    return [f"{ours('svg'):.2f}", f"{ours('png'):.2f}", f"{cpu_seconds(theirs):.2f}" if peer else ""]


def main(rows):
    con = dbmine.connect()
    con.execute(f"SET enable_progress_bar = false; CREATE TABLE points AS {POINTS.format(rows=rows)}")
    con.execute("CREATE TABLE curve AS FROM roc_curve('points', 'bought')")
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            [f"CPU seconds for {rows:,} rows", "SVG", "PNG", f"Matplotlib {matplotlib.__version__}, PNG"],
            ([name, *timings(con, folder, *case)] for name, case in CASES.items()),
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
