from hypothesis import given

from tests.links import twins


@given(rows=twins.links)
def test_agrees_with_reachability(con, rows):
    twins.load(con, rows)
    names, dense = twins.matrix(rows)
    dead_ends, traps = twins.traps(dense)
    numbered = enumerate(sorted(traps, key=lambda trap: (-len(trap), min(trap))), 1)
    expected = [(names[node], "dead end", None) for node in dead_ends]
    expected += [(names[node], "spider trap", number) for number, trap in numbered for node in trap]
    assert con.execute("FROM link_traps('links') ORDER BY node").fetchall() == sorted(expected)


def test_a_whole_graph_is_no_trap_until_a_node_is_outside(sql):
    sql("CREATE TABLE e AS FROM (VALUES (1, 2), (2, 1)) t(source, target)")
    assert sql("FROM link_traps('e')") == []
    assert sql("FROM link_traps('e', nodes := '(SELECT 3 AS node)')") == [
        (1, "spider trap", 1),
        (2, "spider trap", 1),
        (3, "dead end", None),
    ]
