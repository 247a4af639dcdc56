"""PageRank and HITS by other libraries, from the table `edges` to the table `theirs`.

Each gets the fastest glue found for it, and the loosest tolerance that keeps its L1 error near 1e-7.
"""

import igraph
import networkit
import numpy as np
import pyarrow as pa
import rustworkx
import scipy.sparse as sp
from scipy.sparse.linalg import svds


def read(con):
    """Arrow's dictionary encoding numbers the keys faster than np.unique or a join in DuckDB."""
    table = con.sql("SELECT source, target FROM edges").to_arrow_table()
    encoded = pa.chunked_array([*table["source"].chunks, *table["target"].chunks]).dictionary_encode()
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    return encoded.chunks[-1].dictionary, codes[: len(table)], codes[len(table) :]


def write(con, nodes, **columns):
    result = pa.table({"node": nodes, **{name: np.abs(v) / np.abs(v).sum() for name, v in columns.items()}})
    con.from_arrow(result).create_view("result")
    con.execute("CREATE OR REPLACE TABLE theirs AS FROM result")


def adjacency(rows, columns, count):
    matrix = sp.csr_array((np.ones(len(rows)), (rows, columns)), shape=(count, count))
    matrix.data[:] = 1
    return matrix


def distinct(con):
    nodes, sources, targets = read(con)
    return nodes, *adjacency(sources, targets, len(nodes)).tocoo().coords


def scipy_pagerank(con, tolerance=1e-7):
    nodes, sources, targets = read(con)
    count = len(nodes)
    incoming = adjacency(targets, sources, count)
    share = 0.85 / np.maximum(np.bincount(incoming.indices, minlength=count), 1)
    scores, change = np.full(count, 1 / count), 1.0
    while change * 0.85 / 0.15 > tolerance:
        previous, scores = scores, incoming @ (scores * share)
        scores += (1 - scores.sum()) / count
        change = np.abs(scores - previous).sum()
    write(con, nodes, score=scores)


def scipy_hits(con, tolerance=1e-4):
    nodes, sources, targets = read(con)
    start = np.ones(len(nodes))
    hubs, _, authorities = svds(adjacency(sources, targets, len(nodes)), k=1, v0=start, tol=tolerance)
    write(con, nodes, hub=hubs[:, 0], authority=authorities[0])


def igraph_graph(con):
    nodes, sources, targets = distinct(con)
    return nodes, igraph.Graph(len(nodes), np.column_stack([sources, targets]), directed=True)


def igraph_pagerank(con):
    nodes, graph = igraph_graph(con)
    write(con, nodes, score=graph.pagerank())


def igraph_hits(con):
    nodes, graph = igraph_graph(con)
    write(con, nodes, hub=graph.hub_score(), authority=graph.authority_score())


def networkit_pagerank(con):
    nodes, sources, targets = distinct(con)
    graph = networkit.Graph(len(nodes), directed=True)
    graph.addEdges((sources.astype(np.uint64), targets.astype(np.uint64)))
    ranker = networkit.centrality.PageRank(graph, 0.85, 2e-8, False, networkit.centrality.SinkHandling.DistributeSinks)
    ranker.norm = networkit.centrality.Norm.L1_NORM
    write(con, nodes, score=ranker.run().scores())


def rustworkx_graph(con):
    nodes, sources, targets = distinct(con)
    graph = rustworkx.PyDiGraph()
    graph.extend_from_edge_list(list(zip(sources.tolist(), targets.tolist(), strict=True)))
    return nodes, graph


def by_node(scores):
    return np.fromiter((score for _, score in sorted(scores.items())), float)


def rustworkx_pagerank(con):
    nodes, graph = rustworkx_graph(con)
    write(con, nodes, score=by_node(rustworkx.pagerank(graph, tol=2e-8 / len(nodes), max_iter=1000)))


def rustworkx_hits(con):
    nodes, graph = rustworkx_graph(con)
    hubs, authorities = rustworkx.hits(graph, tol=1e-8, max_iter=10000)
    write(con, nodes, hub=by_node(hubs), authority=by_node(authorities))


PEERS = {
    "pagerank": {
        "SciPy": scipy_pagerank,
        "igraph": igraph_pagerank,
        "NetworKit": networkit_pagerank,
        "rustworkx": rustworkx_pagerank,
    },
    "hits": {"SciPy": scipy_hits, "igraph": igraph_hits, "rustworkx": rustworkx_hits},
}
