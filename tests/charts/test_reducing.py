"""What SQL leaves of many rows is little, and true to them."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dbmine
from dbmine.charts.conditions import readable

MANY = "SELECT i, hash(i) % 100003 / 7 AS x, hash(-i) % 1009 / 3 + x / 50 AS y, i % 3 AS k FROM range(50000) r(i)"


@settings(max_examples=25)
@given(st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=40), st.sampled_from([1, 0.001, 1e9, 0.3]))
def test_each_bar_counts_the_values_between_its_edges(marks, values, unit):
    numbers = np.array(values) * unit
    [bars] = marks(f"SELECT unnest({values}) * {unit}::DOUBLE AS v", "rect")
    assert sum(bar["y"] for bar in bars) == len(values)
    for bar in bars:
        nudged = numbers + 1e-9 * (bar["x2"] - bar["x"])
        assert bar["y"] == np.sum((nudged >= bar["x"]) & (nudged < bar["x2"]))


def test_far_and_unusable_values_are_left_out_with_a_note(draw):
    drawn = draw("(SELECT i / 10 AS v FROM range(1000) r(i) UNION ALL VALUES (1e12), (NULL), ('inf'::DOUBLE))")
    assert drawn.rows == 1003
    assert drawn.note == (
        "Left out: 1 row far from the rest (1e+12). Left out: 2 rows with a missing or infinite value."
    )
    assert "0 to under 5: 50 rows" in drawn.tips


def test_dates_beyond_any_axis_are_left_out(draw):
    drawn = draw("(SELECT unnest(['2024-01-01', 'infinity', '5000000-01-01']::DATE[]) AS day)")
    assert drawn.note == "Left out: 2 rows with a missing or infinite value."


def test_days_are_counted_in_whole_days(draw):
    drawn = draw("(SELECT DATE '2024-02-27' + (i % 4)::INTEGER AS day FROM range(40) r(i))")
    assert "2024-02-29 to under 2024-03-01: 10 rows" in drawn.tips


@pytest.mark.parametrize("color", [None, "k"])
def test_a_dense_scatter_counts_each_row_in_its_cell(con, marks, color):
    [cells] = marks(MANY, "rect", x="x", y="y", color=color)
    x, y = con.sql(MANY).select("x, y").fetchnumpy().values()
    assert len(cells) < 7000
    assert sum(cell["count"] for cell in cells) == 50000
    for cell in cells[::97]:
        assert cell["count"] == np.sum((x >= cell["x"]) & (x < cell["x2"]) & (y >= cell["y"]) & (y < cell["y2"]))


def test_a_cell_has_the_colour_of_most_of_its_rows(marks):
    rows = "SELECT i % 2 AS x, 0 AS y, if(i % 10 < 3, 'few', ['left', 'right'][x + 1]) AS k FROM range(4000) r(i)"
    [cells] = marks(rows, "rect", color="k")
    assert sorted((cell["x"], cell["series"], cell["count"]) for cell in cells) == [
        (-0.5, "left", 2000),
        (0.5, "right", 2000),
    ]


def test_a_long_line_keeps_its_ends_and_its_spikes(marks):
    rows = "SELECT i AS x, CASE i WHEN 31415 THEN 9 WHEN 27182 THEN -9 ELSE sin(i) END AS y FROM range(50000) r(i)"
    [line] = marks(rows, "line", kind="line")
    assert len(line) <= 1604
    assert {(0, 0), (31415, 9), (27182, -9)} <= {(row["x"], row["y"]) for row in line}
    assert line[-1]["x"] == 49999


def test_a_long_roc_curve_keeps_its_area(con):
    rates = "i / 50000 AS false_positive_rate, sqrt(i / 50000) AS true_positive_rate"
    chart = dbmine.chart(con.sql(f"SELECT -i AS threshold, {rates} FROM range(1, 50001) r(i)"))
    assert "curve 0.667." in chart.note
    assert len(str(chart.spec)) < 200_000


def test_a_large_network_keeps_its_strongest_link_and_draws_it_thickest(draw, con):
    con.execute("""CREATE TABLE links AS SELECT 'n' || hash(i) % 900 AS source, 'n' || hash(-i) % 900 AS target,
        1 + i % 5 AS weight FROM range(20000) r(i) UNION ALL VALUES ('from', 'to', 70), ('from', 'to', 30)""")
    drawn = draw("links", top=12)
    assert "They join 12 of 902 nodes." in drawn.note
    lines = [line for line in drawn.svg.split("<line ") if "→" in line.partition("</line>")[0]]
    widths = {line.partition("<title>")[2].partition("<")[0]: line.partition('stroke-width="')[2][:1] for line in lines}
    assert widths.pop("from → to: 100") == "5"
    assert set(widths.values()) == {"1"}


def test_labels_in_a_network_do_not_overlap(marks):
    links = "SELECT 'page number ' || i % 40 AS source, 'page number ' || hash(i) % 9 AS target FROM range(120) r(i)"
    labels = marks(links, "text")[0]
    assert len(labels) == 40
    assert all(abs(a["x"] - b["x"]) > 75 or abs(a["y"] - b["y"]) > 10 for a, b in combinations(labels, 2))


def test_a_confusion_matrix_shows_its_empty_cells(marks):
    cells = "FROM (VALUES (2, 2, 5), (10, 2, 1), (2, 7, 3)) t(actual, predicted, count)"
    [cells] = marks(cells, "rect")
    assert [cell["row"] for cell in cells[::3]] == ["2", "7", "10"]
    assert [cell["count"] for cell in cells] == [5, 3, 0, 0, 0, 0, 1, 0, 0]


def test_many_groups_are_cut_with_a_note_and_null_is_one(draw):
    drawn = draw("(SELECT i % 20 AS g, i AS v FROM range(100) r(i))", x="v", group_by=["g"])
    assert drawn.note == "The first 12 of 20 groups."
    assert [text for text in drawn.texts if text.startswith("g = ")] == [f"g = {number}" for number in range(12)]
    drawn = draw("(FROM (VALUES (NULL, 1), ('a', NULL)) t(g, v))", x="v", group_by=["g"])
    assert {"g = NULL", "g = a", "Nothing to draw"} <= set(drawn.texts)


@pytest.mark.parametrize("options", [{"x": "y", "color": "k"}, {"source": "k", "target": "i"}, {"x": "x", "y": "y"}])
def test_row_order_and_threads_do_not_matter(con, options):
    expected = dbmine.chart(con.sql(MANY), **options).spec
    con.execute("SET threads = 3")
    assert dbmine.chart(con.sql(f"{MANY} ORDER BY hash(i + 1)"), **options).spec == expected


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("""(nullif("a b", 'NaN') > 1.5 OR nullif("a b", 'NaN') IS NULL)""", "a b > 1.5 or NULL"),
        ('"a" > 1 AND "a" <= 2', "1 < a ≤ 2"),
        ("""("c" = 'it''s <= @0 OR' OR "c" IS NULL) AND ("d" <= 2)""", "(c = it's <= @0 OR or NULL) and (d ≤ 2)"),
        ('1.0e0 * coalesce("a"::DOUBLE, 2e0) + (-0.5e0) * coalesce("b"::DOUBLE, (-1e0)) > 3e0', "a - 0.5 b > 3"),
    ],
)
def test_readable_conditions(condition, expected):
    assert readable(condition) == expected
