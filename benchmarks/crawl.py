"""`CALL crawl` beside Scrapy and Crawlee, on many slow hosts, and at two sizes. Needs nginx and python3.11-doc."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import crawl_sites
import duckdb
from harness import extra_peak_bytes, in_fresh_process, print_table

import dbmine

PACKAGED = {
    "docs": ("/usr/share/doc/python3.11/html", "index.html"),
    "handbook": ("/usr/share/doc/debian-handbook/html", "en-US/index.html"),
}
PEERS = ["scrapy+parsel", "crawlee+parsel", "scrapy+selectolax", "crawlee+selectolax"]
SIDES = ("ours", "peer")
TITLES = "SELECT url, regexp_replace(title, '[\\s\\p{{Z}}]', '', 'g') FROM {}.web.pages WHERE text IS NOT NULL"
EDGES = "SELECT source, target FROM {}.web.links WHERE target LIKE 'http://127.%'"


def call_crawl(path, arguments, memory_limit=None):
    """Prints the pages, the seconds and the bytes of memory of one call. Like the peers' time, it has no imports."""
    import dbmine_crawler.api  # noqa: F401

    con, rows = dbmine.connect(path, config={"memory_limit": memory_limit} if memory_limit else {}), []
    con.execute("FROM dbmine_functions()").fetchall()  # pyarrow imports pandas on first use, if it is installed
    began = time.perf_counter()
    peak = extra_peak_bytes(lambda: rows.extend(con.execute(f"CALL crawl({arguments})").fetchall()))
    print(rows[0][0], time.perf_counter() - began, peak)


def ours(path, *arguments):
    Path(path).unlink(missing_ok=True)
    return [float(word) for word in in_fresh_process(__file__, "--call", path, *arguments).split()]


def theirs(python, name, seed, path):
    Path(path).unlink(missing_ok=True)
    command = [python, Path(__file__).with_name("crawl_peers.py"), *name.split("+"), seed, path]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])


def differences(scratch, peer):
    """Pages, titles and links within the site that one crawler has and the other lacks."""
    with duckdb.connect() as con:
        con.execute(f"ATTACH '{scratch}/dbmine.duckdb' AS ours; ATTACH '{scratch}/{peer}.duckdb' AS peer")
        pairs = [(query.format(a), query.format(b)) for query in (TITLES, EDGES) for a, b in (SIDES, SIDES[::-1])]
        return sum(len(con.execute(f"{one} EXCEPT ALL {other}").fetchall()) for one, other in pairs)


def race(site, scratch, python, repeats):
    root, start = PACKAGED.get(site) or (crawl_sites.write_site(Path(scratch, "site"), 5000), "0.html")
    with crawl_sites.nginx(root, scratch) as port:
        seed = f"http://127.0.0.1:{port}/{start}"
        pages, seconds, _ = min(ours(f"{scratch}/dbmine.duckdb", f"'{seed}'") for _ in range(repeats))
        yield site, "dbmine", f"{pages:,.0f}", f"{seconds:.2f}", f"{pages / seconds:,.0f}", "", ""
        for peer in PEERS if python else ():
            took = min(theirs(python, peer, seed, f"{scratch}/{peer}.duckdb") for _ in range(repeats))
            yield (
                site,
                peer,
                "",
                f"{took:.2f}",
                f"{pages / took:,.0f}",
                f"{took / seconds:.1f}x",
                differences(scratch, peer),
            )


def slow_hosts(scratch, pages_a_host=20):
    hosts, wait = crawl_sites.SLOW_HOSTS, 0.1
    with crawl_sites.endless_server(hosts, wait, pages_a_host) as port:
        seeds = [f"http://127.0.0.{host}:{port}/0.html" for host in range(1, hosts + 1)]
        pages, seconds, _ = ours(f"{scratch}/dbmine.duckdb", f"{seeds}, delay := 1")
    least = pages_a_host + 1 + wait  # robots.txt, the sitemap and the pages are a second apart
    yield hosts, f"{pages:,.0f}", f"{seconds:.1f}", f"{least:.1f}", f"{least / seconds:.0%}"


def memory(scratch, sizes, limit):
    for count in sizes:
        with crawl_sites.endless_server(1, 0, count) as port:
            path = f"{scratch}/dbmine.duckdb"
            pages, seconds, peak = ours(path, f"'http://127.0.0.1:{port}/0.html', max_pages := {count}", limit)
        yield f"{pages:,.0f}", f"{seconds:.1f}", f"{peak / 1e6:,.0f}", f"{Path(path).stat().st_size / 1e6:,.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["made", *PACKAGED, "hosts", "memory"])
    parser.add_argument(
        "--peers", help="a Python that has scrapy, crawlee, uvloop, selectolax, can-ada, duckdb, pyarrow"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--memory-limit", default="", help="DuckDB's, for the memory part")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if sites := [part for part in chosen.parts if part == "made" or part in PACKAGED]:
            rows = (row for site in sites for row in race(site, scratch, chosen.peers, chosen.repeats))
            print_table(["Site", "Crawler", "Pages", "Seconds", "Pages a second", "dbmine's lead", "Differences"], rows)
        if "hosts" in chosen.parts:
            print_table(["Hosts", "Pages", "Seconds", "Least that politeness allows", "Share"], slow_hosts(scratch))
        if "memory" in chosen.parts:
            print_table(
                ["Pages", "Seconds", "Extra peak memory, MB", "File, MB"],
                memory(scratch, chosen.sizes, chosen.memory_limit),
            )


if __name__ == "__main__":
    call_crawl(*sys.argv[2:]) if sys.argv[1:2] == ["--call"] else main()
