import duckdb
import pytest


def test_a_path_is_no_pattern(sql, tmp_path):
    (tmp_path / "a[1].dat").write_text("7")
    (tmp_path / "a1.dat").write_text("8")
    assert sql("SELECT item FROM read_baskets(?)", str(tmp_path / "a[1].dat")) == [(7,)]


def test_a_reader_has_max_results(sql, tmp_path):
    (tmp_path / "a.dat").write_text("1 2 3")
    with pytest.raises(duckdb.InvalidInputException, match="more than 2 rows"):
        sql("FROM read_baskets(?, max_results := 2)", str(tmp_path / "a.dat"))
