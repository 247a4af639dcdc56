import duckdb
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.links import twins


def test_three_pages(sql):
    pairs = ", ".join(str(tuple(pair)) for pair in ["nn", "nm", "na", "ma", "an", "am", "am"])
    found = sql("SELECT hub, authority FROM hits(?) ORDER BY node DESC", f"(FROM (VALUES {pairs}) t(source, target))")
    assert np.ravel(found) == pytest.approx([0.5, 0.366025, 0.133975, 0.366025, 0.366025, 0.267949], abs=1e-6)


@given(rows=twins.links, weighted=st.booleans(), copies=st.integers(1, 2))
def test_agrees_with_iterating_from_all_ones(con, rows, weighted, copies):
    """With two copies of a graph the leading eigenvector is not unique, and the start decides."""
    rows = [(source + 8 * copy, target + 8 * copy, w) for source, target, w in rows for copy in range(copies)]
    twins.load(con, rows)
    _, dense = twins.matrix(rows, weighted)
    assume(dense.any())
    query = "SELECT hub, authority FROM hits('links', weight := ?) ORDER BY node"
    found = np.array(con.execute(query, ["weight" if weighted else None]).fetchall())
    for column, expected in zip(found.T, twins.hits(dense), strict=True):
        assert twins.distance(column, expected) < 1e-6


def test_a_path_with_close_eigenvalues(con):
    rows = [(node, node + step, 1) for node in range(300) for step in (0, 1)]
    twins.load(con, rows)
    found = np.ravel(con.execute("SELECT authority FROM hits('links') ORDER BY node").fetchall())
    assert twins.distance(found, twins.hits(twins.matrix(rows)[1])[1]) < 1e-6
    with pytest.raises(duckdb.InvalidInputException, match=r"hits: .*Raise max_iterations"):
        con.execute("FROM hits('links', max_iterations := 5)").fetchall()


def test_pages_that_link_only_to_the_previous_and_the_next(sql):
    chain = "(SELECT unnest([range, range + 1]) AS source, unnest([range + 1, range]) AS target FROM range(999))"
    expected = np.sin(np.arange(1, 1001) * np.pi / 1001)
    found = np.ravel(sql("SELECT authority FROM hits(?) ORDER BY node", chain))
    assert twins.distance(found, expected / expected.sum()) < 1e-7


def test_without_links_all_scores_are_0(sql):
    assert sql("FROM hits('(SELECT 1 source, 1 target LIMIT 0)', nodes := '(SELECT 5 AS node)')") == [(5, 0, 0)]
