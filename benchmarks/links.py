"""pagerank and hits beside their peers, from table to table. With --quick, beside SciPy alone."""

import sys
import time
from functools import partial

import numpy as np
import pyarrow as pa
from harness import best_seconds, extra_peak_bytes, in_fresh_process, print_table

import dbmine

URL = "'https://www.site' || {0}_site || '.example.org/articles/' || {0} || '.html'"
URL_EDGES = f"SELECT {URL.format('source')} source, {URL.format('target')} target FROM made"
GRAPHS = {
    "10M edges, BIGINT": (10_000_000, "SELECT source, target FROM made"),
    "2M edges, URL": (2_000_000, URL_EDGES),
    "10M edges, URL": (10_000_000, URL_EDGES),
    "10M edges, hashed BIGINT, shuffled": (
        10_000_000,
        "SELECT (hash(source) >> 1)::BIGINT source, (hash(target) >> 1)::BIGINT target FROM made "
        "ORDER BY hash(source, target)",
    ),
}
ALL_PEERS = list(GRAPHS)[:2]  # the others are for SciPy alone, which is the fastest by far
SCORES = {"pagerank": ["score"], "hits": ["hub", "authority"]}


def web_graph(edge_count, seed=0):
    """Ten links a page, in sites of about 100 pages. 85% of links stay in their site, and 5% of sites are closed."""
    random = np.random.default_rng(seed)
    count = edge_count // 10
    sites = np.cumsum(random.random(count) < 0.01)
    sizes = np.bincount(sites)
    starts = np.cumsum(sizes) - sizes
    activity = random.lognormal(0, 1, count) * (random.random(count) > 0.1)  # a tenth are dead ends
    sources = np.repeat(np.arange(count), random.multinomial(edge_count, activity / activity.sum()))
    own = sites[sources]
    stays = (random.random(edge_count) < 0.85) | (random.random(len(sizes)) < 0.05)[own]
    to = np.where(stays, own, random.permutation(len(sizes))[(len(sizes) * random.random(edge_count) ** 3).astype(int)])
    targets = np.minimum(starts[to] + (sizes[to] * random.random(edge_count) ** 2).astype(int), count - 1)
    return pa.table({"source": sources, "target": targets, "source_site": own, "target_site": sites[targets]})


def connect(edge_count, query):
    con = dbmine.connect()
    con.register("made", web_graph(edge_count))
    con.execute(f"CREATE TABLE edges AS {query}")
    con.unregister("made")
    return con


def ours(con, function):
    con.execute(f"CREATE OR REPLACE TABLE ours AS FROM {function}('edges')")


def error(con, table, function):
    worst = ", ".join(f"sum(abs(a.{column} - b.{column}))" for column in SCORES[function])
    query = (
        f"SELECT greatest({worst}), count(*) = (SELECT count(*) FROM exact) FROM {table} a JOIN exact b USING (node)"
    )
    [(distance, complete)] = con.execute(query).fetchall()
    assert complete
    return f"{distance:.0e}"


def best_in_turns(*jobs, rounds=7):
    """Taking turns gives each job the same share of a shared machine's slow spells."""
    times = [[time.sleep(0.15) or best_seconds(job, 1) for job in jobs] for _ in range(rounds)]  # lets BLAS go idle
    return np.min(times, axis=0)


def speeds(quick):
    from link_peers import PEERS

    for graph, recipe in GRAPHS.items():
        con = connect(*recipe)
        for function, peers in PEERS.items():
            peers["SciPy"](con, 1e-12)
            con.execute("CREATE OR REPLACE TABLE exact AS FROM theirs")
            seconds, scipy_seconds = best_in_turns(partial(ours, con, function), partial(peers["SciPy"], con))
            yield graph, function, "dbmine", f"{seconds:.3f}", "", error(con, "ours", function)
            for name, peer in list(peers.items())[: None if graph in ALL_PEERS and not quick else 1]:
                theirs = scipy_seconds if name == "SciPy" else best_seconds(partial(peer, con), 1)
                yield graph, function, name, f"{theirs:.3f}", f"{theirs / seconds:.1f}x", error(con, "theirs", function)


def bytes_an_edge(graph, function):
    edge_count, query = GRAPHS[graph]
    with connect(300_000, query) as small:
        ours(small, function)
    con = connect(edge_count, query)
    key_size = "8" if "BIGINT" in graph else "strlen(source)"
    peak = extra_peak_bytes(partial(ours, con, function))
    [(key_bytes,)] = con.execute(f"SELECT sum({key_size}) FROM (SELECT node AS source FROM ours)").fetchall()
    return (peak - key_bytes) / edge_count


if __name__ == "__main__":
    if sys.argv[1:2] == ["--memory"]:
        print(f"{bytes_an_edge(*sys.argv[2:]):.0f}")
    else:
        print_table(["Graph", "Function", "Tool", "Seconds", "Ratio", "L1 error"], speeds("--quick" in sys.argv))
        sizes = ([graph, *(in_fresh_process(__file__, "--memory", graph, name) for name in SCORES)] for graph in GRAPHS)
        print_table(["Bytes an edge, beyond one copy of each key", *SCORES], sizes)
