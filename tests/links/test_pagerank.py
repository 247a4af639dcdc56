import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.links import twins


@pytest.mark.parametrize(
    ("from_m", "tax", "expected"),
    [
        (", ('m', 'a')", 0, [2 / 5, 1 / 5, 2 / 5]),
        (", ('m', 'm')", 0.2, [7 / 33, 21 / 33, 5 / 33]),
        ("", 0.2, [35 / 81, 21 / 81, 25 / 81]),
        (", ('m', 'm')", 0, [0, 1, 0]),
        ("", 1, [1 / 3, 1 / 3, 1 / 3]),
    ],
)
def test_three_pages(sql, from_m, tax, expected):
    sql(f"CREATE TABLE e AS FROM (VALUES ('n', 'n'), ('n', 'a'), ('a', 'n'), ('a', 'm'){from_m}) t(source, target)")
    scores = dict(sql("FROM pagerank('e', tax := ?)", tax))
    assert twins.distance([scores[page] for page in "nma"], expected) < 1e-7


@given(
    rows=twins.links,
    weighted=st.booleans(),
    tax=st.sampled_from([0.03, 0.15, 0.5, 1]),
    favoured=st.none() | st.dictionaries(twins.nodes, st.integers(1, 4)),
    isolated=st.sets(st.integers(6, 10)),
)
def test_agrees_with_the_linear_system(con, rows, weighted, tax, favoured, isolated):
    twins.load(con, rows)
    names, dense = twins.matrix(rows, weighted, isolated)
    arguments = {"tax": tax, "weight": "weight" if weighted else None, "teleport": None}
    if favoured is not None:
        favoured = {**favoured, rows[0][0]: 1}
        arguments["teleport"] = f"(FROM (VALUES {str(list(favoured.items()))[1:-1]}) t(node, weight))"
    found = con.execute(
        "FROM pagerank('links', tax := $tax, weight := $weight, teleport := $teleport, nodes := $nodes) ORDER BY node",
        {**arguments, "nodes": f"(SELECT unnest({list(isolated)}::INT[]) AS node)"},
    ).fetchall()
    assert [node for node, _ in found] == names
    expected = twins.pagerank(dense, tax, favoured and [favoured.get(name, 0) for name in names])
    assert twins.distance([score for _, score in found], expected) < 1e-7


@given(rows=twins.links)
def test_no_tax_is_the_limit_of_a_small_one(con, rows):
    twins.load(con, rows)
    found = con.execute(
        "SELECT score FROM pagerank('links', tax := 0, max_iterations := 9999) ORDER BY node"
    ).fetchall()
    assert twins.distance(np.ravel(found), twins.pagerank(twins.matrix(rows)[1], 1e-9)) < 1e-6


def test_like_nodes_tie_exactly(sql):
    star = "(SELECT 0 AS source, range AS target FROM range(1, 50) UNION ALL SELECT range, 0 FROM range(1, 50))"
    assert sql("SELECT count(DISTINCT score) FROM pagerank(?)", star) == [(2,)]


def test_a_long_chain_settles(sql):
    chain = "(SELECT range + 1 AS source, range AS target FROM range(3000))"
    scores = np.ravel(sql("SELECT score FROM pagerank(?, tax := 0.05) ORDER BY node DESC", chain))
    expected = np.cumsum(0.95 ** np.arange(3001))
    assert twins.distance(scores, expected / expected.sum()) < 1e-7


def test_without_tax_a_chain_drains_into_its_end(sql):
    chain = "(SELECT range AS source, least(range + 1, 30) AS target FROM range(31))"
    assert sql("SELECT score FROM pagerank(?, tax := 0) WHERE node = 30", chain) == [(pytest.approx(1, abs=1e-7),)]


def test_nodes_alone_share_the_score(sql):
    no_links = "(SELECT 1 AS source, 1 AS target LIMIT 0)"
    assert sql("FROM pagerank(?, nodes := '(FROM range(2) t(node))')", no_links) == [(0, 0.5), (1, 0.5)]


def test_null_and_huge_weights(sql):
    links = "(FROM (VALUES (1, 2, 1e308), (1, 2, 1e308), (1, 3, NULL)) t(source, target, w))"
    scores = np.ravel(sql("SELECT score FROM pagerank(?, weight := 'w') ORDER BY node", links))
    assert twins.distance(scores, np.array([1, 1.85, 1]) / 3.85) < 1e-7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("weight := 'minus'", "weight column 'minus' holds -1.0"),
        ("weight := 'nan'", "weight column 'nan' holds nan"),
        ("weight := 'word'", "'word' must be numeric, not VARCHAR"),
        ("tax := 1.5", "tax must be a number, at least 0 and at most 1, not 1.5"),
        ("max_iterations := 1", "did not settle in 1 passes. Raise max_iterations"),
        ("teleport := '(SELECT 9 AS node)'", "no node of teleport is in the graph"),
        ("teleport := '(SELECT 1 AS node, 0 AS weight)'", "no node of teleport has a weight above 0"),
        ("teleport := '(SELECT 1 AS page)'", "teleport has no column 'node'; it has page"),
    ],
)
def test_errors_name_the_mend(sql, arguments, message):
    sql("CREATE TABLE e AS SELECT 1 AS source, 2 AS target, -1 AS minus, 'nan'::DOUBLE AS nan, 'x' AS word")
    with pytest.raises(duckdb.InvalidInputException, match=f"pagerank: .*{message}"):
        sql(f"FROM pagerank('e', {arguments})")


@given(rows=twins.links)
def test_spam_mass_compares_the_two_ranks(con, rows):
    twins.load(con, rows)
    names, dense = twins.matrix(rows)
    trusted = f"(SELECT {rows[0][0]} AS node)"
    found = np.array(con.execute("FROM spam_mass('links', ?) ORDER BY node", [trusted]).fetchall())
    rank, trust = twins.pagerank(dense, 0.15), twins.pagerank(dense, 0.15, [name == rows[0][0] for name in names])
    assert found == pytest.approx(np.column_stack([names, rank, trust, (rank - trust) / rank]), abs=1e-4)
