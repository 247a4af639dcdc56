"""Graphs large enough for buckets, blocks, in-place sweeps and several threads."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import svds

from dbmine.cli.serving import serve
from tests.links import twins

NODES = 60_000
PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")


@pytest.fixture(params=[None, "weight"])
def graph(request, con):
    """Sites of 20 pages, a tenth of them closed, with repeated links and dead ends."""
    random = np.random.default_rng(1)
    sources = random.integers(0, NODES, 900_000)
    sources = sources[sources % 17 > 0]
    stays = (random.random(len(sources)) < 0.8) | (sources // 20 % 10 == 0)
    near, far = sources // 20 * 20 + random.integers(0, 20, len(sources)), NODES * random.random(len(sources)) ** 3
    targets, weights = np.where(stays, near, far.astype(int)), random.random(len(sources))
    twins.load(con, zip(sources.tolist(), targets.tolist(), weights.tolist(), strict=True))
    matrix = sp.csr_array((weights, (sources, targets)), shape=(NODES, NODES))
    arguments = f"'links', weight := {'NULL' if request.param is None else repr(request.param)}"
    return f"{arguments}, nodes := '(FROM range({NODES}) t(node))'", matrix if request.param else matrix.sign()


def test_pagerank_is_within_tolerance_whatever_the_threads(sql, graph):
    arguments, matrix = graph
    share = 0.85 / np.where(matrix.sum(axis=1) > 0, matrix.sum(axis=1), 1)
    expected = np.full(NODES, 1 / NODES)
    for _ in range(160):
        expected = matrix.T @ (expected * share)
        expected += (1 - expected.sum()) / NODES
    one, four = (np.ravel(sql(f"SET threads = {n}; SELECT score FROM pagerank({arguments})")) for n in (1, 4))
    assert twins.distance(one, expected) < 1e-7
    assert twins.distance(one, four) < 1e-9


def test_hits_matches_the_singular_vectors(sql, graph):
    arguments, matrix = graph
    hubs, _, authorities = svds(matrix, k=1, v0=np.ones(NODES))
    found = np.array(sql(f"SET threads = 3; SELECT hub, authority FROM hits({arguments})"))
    for column, vector in zip(found.T, (hubs[:, 0], authorities[0]), strict=True):
        assert twins.distance(column, vector / vector.sum()) < 1e-7


@pytest.mark.skipif(not PYTHON_DOCS.exists(), reason="needs Debian's python3.11-doc")
def test_a_real_site_is_crawled_and_ranked_as_networkx_ranks_it(sql):
    with serve(PYTHON_DOCS) as url:
        sql("CALL crawl(?)", url)
    found = dict(sql("SELECT url, score FROM pagerank('web.graph') JOIN web.pages ON url = node"))
    site = nx.DiGraph(sql("FROM web.graph"))
    expected = nx.pagerank(site, tol=1e-10 / len(site), max_iter=1000)
    assert len(found) == len(site) > 500
    assert sum(abs(found[url] - score) for url, score in expected.items()) < 1e-7
