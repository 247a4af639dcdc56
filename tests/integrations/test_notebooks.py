"""Jupyter, JupySQL and Ibis, each in a real kernel. tests/bridge has the progress bar and the stop button."""

from ast import literal_eval

import pytest

from dbmine.cli.serving import serve


def test_jupyter(cell, examples):
    shown = cell(*examples("Jupyter"))
    assert shown.index("│ a ") < shown.index("│ b ") < shown.index("│ c ")
    assert "edges has no column 'nope'" in cell("""con.sql("FROM pagerank('links', 'nope')")""", "error")
    with serve() as url:
        assert cell(f"""con.sql("CALL crawl('{url}', max_pages := 3)").fetchall()[0][0]""") == "3"


def test_jupysql(cell, examples):
    for example in examples("JupySQL"):
        cell(example)
    scores = literal_eval(cell("dict(ranks.DataFrame().values)"))
    assert scores == pytest.approx({"a": 37 / 81, "b": 35 / 81, "c": 9 / 81})
    cell("%%sql --save from_c --no-execute\nSELECT * FROM links WHERE source = 'c'")
    assert "|  a   | dead end |" in cell("%%sql --with from_c\nSELECT * FROM dbmine.link_traps('from_c')")
    assert "edges has no column 'nope'" in cell("%sql SELECT * FROM dbmine.pagerank('links', 'nope')", "error")
    with serve() as url:
        cell(f"%sql CALL dbmine.crawl('{url}', max_pages := 3)")
    assert cell("con.sql('SELECT count(*) FROM web.pages').fetchall()") == "[(3,)]"


def test_ibis(cell, examples):
    assert cell(*examples("Ibis")) == ""
    assert literal_eval(cell("dict(best.values)")) == pytest.approx({"a": 18 / 37, "b": 343 / 740, "c": 1 / 20})
    assert cell("ranks.to_pyarrow_batches().read_all().num_rows") == "3"
    cell("""backend.create_table("lines", ibis.memtable({"basket": [1, 1, 2], "item": ["x", "y", "x"]}))""")
    cell("""found = backend.sql("FROM frequent_itemsets('lines', min_count := 2)")""")
    assert cell("backend.create_table('common', found).select('items', 'count').to_polars().rows()") == "[(['x'], 2)]"
