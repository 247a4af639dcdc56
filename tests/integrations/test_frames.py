from datetime import datetime

import pandas as pd
import polars as pl
import pytest

LINKS = {"source": ["a", "b", "c", None], "target": ["b", "a", "a", "d"]}
SCORES = [18 / 37, 343 / 740, 1 / 20]  # c = 0.05, b = c + 0.85 a, a = c + 0.85 (b + c)
FRAMES = {
    "pandas text": lambda: pd.DataFrame(LINKS),
    "pandas objects": lambda: pd.DataFrame(LINKS, dtype=object),
    "pandas categories": lambda: pd.DataFrame(LINKS, dtype="category"),
    "pandas on Arrow": lambda: pd.DataFrame(LINKS).convert_dtypes(dtype_backend="pyarrow"),
    "Polars text": lambda: pl.DataFrame(LINKS),
    "Polars categories": lambda: pl.DataFrame(LINKS).cast(pl.Categorical),
    "Polars enums": lambda: pl.DataFrame(LINKS).cast(pl.Enum(["d", "c", "b", "a"])),
    "Polars lazy": lambda: pl.LazyFrame(LINKS),
}


def run(example):
    exec(example, names := {})
    return names


def test_the_pandas_example(examples):
    ranks = run(*examples("pandas"))["ranks"]
    assert ranks["node"].tolist() == ["a", "b", "c"]
    assert ranks["score"].tolist() == pytest.approx(SCORES)


def test_the_polars_example(examples):
    rules = run(*examples("Polars"))["rules"]
    assert rules.select("antecedent", "consequent", "count", "lift").rows() == [(["pesto"], ["pasta"], 2, 4 / 3)]


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_by_its_variable_in_a_subquery_or_registered(con, kind):
    frame = FRAMES[kind]()
    con.register("registered", frame)
    for relation in "frame", "(FROM frame)", "registered":
        ranks = con.sql(f"FROM pagerank('{relation}') ORDER BY score DESC")
        assert ranks.df()["node"].tolist() == ranks.pl()["node"].to_list() == ["a", "b", "c"]
        assert ranks.pl()["score"].to_list() == pytest.approx(SCORES)


def test_keys_come_back_in_the_frames_own_types(con):
    days = [datetime(2026, 1, 1), datetime(2026, 1, 2)]
    frame = pd.DataFrame({"basket": days, "item": pd.array([7, None], "Int16"), "store": pd.Categorical(["x", "x"])})
    con.register("lines", frame)
    found = con.sql("FROM frequent_itemsets('lines', group_by := ['store'])").df()
    assert found["store"].dtype == "category"
    assert [(items.dtype, items.tolist()) for items in found["items"]] == [("int16", [7])]
    con.register("days", pl.DataFrame({"source": days[:1], "target": days[1:]}))
    assert con.sql("FROM link_traps('days')").pl()["node"].to_list() == days[1:]
