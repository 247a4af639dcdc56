"""Word sets and DIPRE on more text than memory_limit holds, and on a Dask cluster."""

import tempfile
from functools import partial
from pathlib import Path

from harness import best_seconds, print_table
from scaling import UNCAPPED, capped, cluster_of, two_workers
from word_sets import corpus

import dbmine

CAP = 1_800_000_000
WORD_SETS = "CREATE OR REPLACE TABLE found AS FROM unusual_word_sets('web.pages')"
DIPRE = "CREATE OR REPLACE TABLE found AS FROM dipre('pages', 'seeds')"


def listings(folder, count):
    """Pages of 50 books each, in 50 kB of prose, on 20 sites with two layouts."""
    path = folder / f"listings-{count}.duckdb"
    with dbmine.connect(path) as con:
        con.execute(f"""
            CREATE MACRO title(i) AS 'Tale of ' || md5(i::TEXT)[:7];
            CREATE MACRO author(i) AS 'Ann Mc' || md5(i::TEXT)[8:13];
            CREATE TABLE seeds AS SELECT title(i) AS title, author(i) AS author FROM range(0, 100000, 50) r(i);
            CREATE TABLE pages AS SELECT format('https://site{{}}.example/books/{{}}', p % 20, p) AS url,
                repeat('<p>Some prose about page ' || p || ', with <a href="/more">a link</a> in it.</p>', 700)
                || array_to_string(list_transform(list_transform(range(50), lambda j: hash(p, j) % 100000),
                lambda i: format(
                    if(p % 2 = 0, '<li><i>{{0}}</i> by {{1}}</li>', '<tr><td>{{1}}</td><td>{{0}}</td></tr>'),
                    title(i), author(i))), '') AS html
            FROM range({count}) r(p)""")
    return path


def past_memory(folder):
    jobs = {
        "exact word sets, 1M documents": (corpus(folder, "topics", 1_000_000), WORD_SETS),
        "`dipre`, 20,000 pages, 1 GB": (listings(folder, 20_000), DIPRE),
    }
    for name, (database, query) in jobs.items():
        (fast, large), (slow, small) = capped(database, query, "16GB", UNCAPPED), capped(database, query, "600MB", CAP)
        yield name, f"{fast:.1f}", f"{large / 1e6:,.0f}", f"{slow:.1f}", f"{small / 1e6:,.0f}"


def on_a_cluster(folder):
    jobs = {
        "exact word sets, 100,000 documents": (corpus(folder, "topics", 100_000), WORD_SETS),
        "`dipre`, 4,000 pages, 200 MB": (listings(folder, 4_000), DIPRE),
    }
    with two_workers() as address:
        for name, (database, query) in jobs.items():
            with dbmine.connect(database) as con:
                local = best_seconds(partial(con.execute, query), 2)
                cluster = cluster_of(dbmine.register(con, address))
                remote = best_seconds(partial(con.execute, query), 2)
                yield (
                    name,
                    f"{local:.1f}",
                    f"{remote:.1f}",
                    *(f"{each / 2e6:.0f}" for each in (cluster.sent_bytes, cluster.received_bytes)),
                )
                cluster.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_table(["Job", "Seconds with 16GB", "Peak MB", "Seconds with 600MB", "Peak MB"], past_memory(Path(name)))
        print_table(["Job", "Local seconds", "Two workers", "MB sent", "MB returned"], on_a_cluster(Path(name)))
