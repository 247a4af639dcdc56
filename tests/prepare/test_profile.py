import statistics
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


def profile_of(con, relation, arguments=""):
    found = con.execute(f"FROM profile(?{arguments})", [relation])
    names = [column[0] for column in found.description]
    return {row[0]: dict(zip(names, row, strict=True)) for row in found.fetchall()}


@settings(max_examples=25)
@given(st.lists(st.none() | st.integers(-40, 40), min_size=2).filter(lambda values: len({*values} - {None}) > 1))
def test_figures_match_pythons(con, values):
    con.execute("CREATE OR REPLACE TABLE t AS SELECT unnest(?) AS x", [values])
    known, found = [each for each in values if each is not None], profile_of(con, "t")["x"]
    assert (found["missing"], found["distinct_values"]) == (values.count(None), len(set(known)))
    assert [int(found[name]) for name in ("min", "max", "mode")] == [
        min(known),
        max(known),
        min(statistics.multimode(known)),
    ]
    expected = statistics.mean(known), statistics.stdev(known), statistics.median(known)
    assert (found["mean"], found["std"], found["median"]) == pytest.approx(expected)
    if len(set(known)) <= 10:
        assert list(found["histogram"].items()) == [(str(value), n) for value, n in sorted(Counter(known).items())]
    else:
        edges = [[float(edge) for edge in label[1:-1].split(", ")] for label in found["histogram"]]
        assert [low for low, _ in edges[1:]] == [high for _, high in edges[:-1]]
        assert list(found["histogram"].values()) == [sum(low <= x < high for x in known) for low, high in edges]
        assert sum(found["histogram"].values()) == len(known)


def test_warnings(con, zoo):
    found = profile_of(con, "(SELECT *, CASE WHEN id < 9 THEN id % 2 END AS rare, id * id AS salary FROM zoo)")
    assert {name: row["warning"] for name, row in found.items() if row["warning"]} == {
        "id": "identifier",
        "x": "infinite values",
        "nothing": "all missing",
        "constant": "constant",
        "digits": "numbers stored as text",
        "b": "constant",
        "t": "identifier",
        "rare": "mostly missing",
    }


def test_each_type_is_described_in_its_own_terms(con, zoo):
    found = profile_of(con, "zoo")
    assert list(found) == con.table("zoo").columns
    brief = {name: tuple(row[key] for key in ("missing", "min", "max", "median")) for name, row in found.items()}
    assert brief["x"] == (20, "-3.0", "inf", 1.5)
    assert brief["digits"] == (10, "0", "40", 17.5)
    assert brief["level"] == (15, "low", "high", None)
    assert brief["day"] == (12, "2020-01-02", "2029-07-13", None)
    assert list(found["level"]["histogram"]) == ["low", "mid", "high"]
    assert list(found["v"]["histogram"].items())[:4] == [("town 2", 5), ("town 5", 5), ("town 7", 5), ("town 0", 4)]
    assert (found["constant"]["mean"], found["constant"]["std"]) == (0.1, 0)


def test_one_word_after_many_numbers_makes_a_column_text(con):
    found = profile_of(
        con, "(SELECT CASE WHEN i = 9000 THEN 'none' ELSE (i % 5)::VARCHAR END AS x FROM range(9999) r(i))"
    )
    assert (found["x"]["warning"], found["x"]["mean"], found["x"]["distinct_values"]) == (None, None, 6)


@pytest.mark.parametrize(
    "value", ["(i - 20) * 8e306", "i * 1e-320", "(1::HUGEINT << 100) + i", "(1::BIGINT << 62) + 99 * i"]
)
def test_extreme_numbers_are_all_counted(con, value):
    found = profile_of(con, f"(SELECT {value} AS x FROM range(40) r(i))", ", bins := 39")["x"]
    assert found["distinct_values"] == 40
    assert sum(found["histogram"].values()) in (39, 40)  # 39 bars of one value, where DOUBLE cannot tell them apart


def test_a_collation_decides_what_is_distinct(con):
    found = profile_of(con, "(SELECT x COLLATE NOCASE AS folded, x FROM (VALUES ('a'), ('A'), ('b')) t(x))")
    assert [row["distinct_values"] for row in found.values()] == [2, 3]
