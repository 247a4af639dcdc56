"""`CALL crawl` on this machine and on two Dask workers: time, the caller's CPU time and bytes moved. Needs nginx."""

import argparse
import tempfile
import time
from pathlib import Path

import crawl_sites
from harness import print_table
from scaling import cluster_of, two_workers

import dbmine

PAGES, SLOW_PAGES = 4000, 10


def measure(arguments, address):
    """Seconds, then for each page the caller's milliseconds of CPU, and the KB that it sent and received."""
    with tempfile.TemporaryDirectory() as folder, dbmine.connect(f"{folder}/mart.duckdb", scheduler=address) as con:
        cluster = cluster_of(con)
        began, cpu = time.perf_counter(), time.process_time()
        pages = con.execute(f"CALL crawl({arguments})").fetchall()[0][0]
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
        moved = (cluster.sent_bytes, cluster.received_bytes) if cluster else (0, 0)
        if cluster:
            cluster.close()
    return seconds, 1000 * cpu / pages, *(each / 1000 / pages for each in moved)


def compare(name, arguments, address, repeats):
    runs = [[measure(arguments, where) for where in (None, address)] for _ in range(repeats)]
    local, remote = (min(side) for side in zip(*runs, strict=True))
    return (
        name,
        *(f"{each:.2f}" for each in (local[0], remote[0], local[1], remote[1])),
        *(f"{each:.1f}" for each in remote[2:]),
    )


def crawls(parts):
    with tempfile.TemporaryDirectory() as scratch, two_workers() as address:
        with crawl_sites.nginx(crawl_sites.write_site(Path(scratch, "site"), PAGES), scratch) as port:
            seed = f"'http://127.0.0.1:{port}/0.html'"
            yield compare("1 page", f"{seed}, max_pages := 1", address, 2)
            if "fast" in parts:
                yield compare(f"{PAGES:,} pages, 1 host", seed, address, 2)
        for name, hosts, wait, count, more in (
            ("broad", 20, 0, PAGES // 20, ""),
            ("polite", crawl_sites.SLOW_HOSTS, 0.1, SLOW_PAGES, ", delay := 1"),
        ):
            if name in parts:
                with crawl_sites.endless_server(hosts, wait, count) as port:
                    seeds = [f"http://127.0.0.{host}:{port}/0.html" for host in range(1, hosts + 1)]
                    title = f"{hosts * count:,} pages, {hosts} hosts{more}"
                    yield compare(title, f"{seeds}{more}", address, 1 if more else 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["fast", "broad", "polite"])
    header = ["Crawl", "Local seconds", "Two workers", "Caller's CPU ms a page, local", "With workers"]
    print_table([*header, "KB sent a page", "KB received"], crawls(parser.parse_args().parts))
