"""Every kind on rows that its function would never return, and on text that looks like code."""

import duckdb
import pytest

from dbmine.bridge import identifier, literal

# Columns made of a row number i, a number v and a text s.
SHAPES = {
    "network": "s AS source, lead(s, 1, s) OVER (ORDER BY i) AS target, v AS weight",
    "network of rules": "[s] AS antecedent, [s, 'b'][:i % 3] AS consequent, v AS lift",
    "histogram": "v",
    "histogram of text": "s",
    "bars": "s, v",
    "scatter": "v AS a, v AS b, s AS cluster",
    "line": "i, v",
    "tree": "i AS node, nullif(i - 1, -1) AS parent, s AS condition, s AS prediction, v AS rows, v AS confidence",
    "dendrogram": "i + 1 AS step, i AS first, count(*) OVER () + i AS second, v AS distance, i AS rows, s first_label",
    "elbow": "i AS k, v AS sse, v AS silhouette",
    "elbow of distances": "i AS position, v AS distance",
    "gains": "i AS bin, i AS rows, v AS gain, v AS lift, v AS cumulative_lift, v AS profit, v AS roi",
    "roc": "v AS threshold, v AS true_positive_rate, v AS false_positive_rate",
    "confusion": "s AS actual, s AS predicted, v AS count, v AS value",
    "residuals": "v AS actual, i / 2 AS prediction",
    "drift": "s AS feature, v AS psi, v AS unseen",
    "forecast": "i AS time, v AS forecast, v AS lower, v AS upper",
    "polano": "s AS name, v, {'v': s, 'a \"b\", c VARCHAR': 'good'} AS grades",
    "profile": "s AS column_name, MAP {coalesce(s, ''): i} AS histogram",
}
HOSTILE = [
    "</svg></script><script>window.broken=1</script>",
    '"><img src=x onerror=window.broken=1>',
    "__proto__",
    "constructor",
    "a'b\\\"c.d[0] {{x}} ${y} &amp; ]]>",
    "\x1b[31m\x00\x07\u202e\uffff\u2028 é 日本",
    "",
]
ROWS = {
    "one": "VALUES (0, 0.0, 'a')",
    "alike": "SELECT i, 2.5, 'a' FROM range(3) r(i)",
    "nulls": "VALUES (0, NULL, NULL), (1, 1.5, NULL), (2, NULL, 'a'), (3, 'nan'::DOUBLE, 'b'), (4, -1e140, 'c')",
    "hostile": f"SELECT i, i / 7, {literal(HOSTILE)}[i + 1] FROM range({len(HOSTILE)}) r(i)",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_odd_rows_are_drawn_or_refused_clearly(draw, shape):
    refused = []
    for name, rows in ROWS.items():
        try:
            drawn = draw(f"(SELECT {SHAPES[shape]} FROM ({rows}) t(i, v, s))", kind=shape.split()[0])
        except duckdb.InvalidInputException as error:
            assert str(error).startswith("Invalid Input Error: chart: ")
            refused.append(name)
        else:
            assert len(drawn.texts) > 1
            assert "<script" not in drawn.svg
    assert set(refused) <= {"one"}


@pytest.mark.parametrize("name", HOSTILE[:5])
def test_column_names_stay_names(draw, con, name):
    columns = [identifier(name + end) for end in ("", " y", " c", " g")]
    con.execute(f"CREATE TABLE t AS FROM (VALUES (1, 2, 'a', 0), (3, 4, 'b', 0)) t({', '.join(columns)})")
    for kind in "scatter", "histogram", "bars", "line":
        drawn = draw("t", kind=kind, x=name, y=name + " y", color=name + " c", group_by=[name + " g"])
        assert any(name in text for text in drawn.texts)


@pytest.mark.parametrize("shape", ["network", "bars", "scatter", "confusion", "tree"])
def test_a_page_needs_no_network_and_shows_text_as_text(con, tmp_path, open_page, shape):
    rows = f"(SELECT {SHAPES[shape]} FROM ({ROWS['hostile']}) t(i, v, s))"
    title = "</title>" + HOSTILE[0]
    con.execute("CALL chart(?, ?, ?, title := ?)", [rows, str(tmp_path / "chart.html"), shape, title])
    page = open_page(tmp_path / "chart.html")
    assert page.title() == title
    assert page.locator("svg").bounding_box()["width"] > 300
    words = page.locator("svg").text_content()
    assert all(text in words for text in (title, "__proto__", "constructor", '"><img src=x', "\\u001b[31m\\u0000"))
