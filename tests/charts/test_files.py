import struct
import subprocess
import sys

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dbmine

NUMBERS = "(FROM range(10))"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_suffix_decides_the_format(sql, tmp_path):
    for name in "it's [1]*.PNG", "a.svg", "a.html":
        assert sql("CALL chart(?, ?)", NUMBERS, name) == [(name, "histogram", 10, None)]
    png = (tmp_path / "it's [1]*.PNG").read_bytes()
    assert png.startswith(b"\x89PNG")
    assert 1000 < struct.unpack(">I", png[16:20])[0] < 1400
    assert (tmp_path / "a.svg").read_text() in (tmp_path / "a.html").read_text()
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    ("rows", "path", "message"),
    [
        (NUMBERS, "old.pdf", "ends in .html, .svg or .png"),
        (NUMBERS, "s3://bucket/old.svg", "a local file"),
        (NUMBERS, "nowhere/old.svg", "cannot write .*nowhere/old.svg': No such file"),
        (NUMBERS, "folder.svg", "cannot write"),
        ("(FROM range(0))", "old.svg", "no rows"),
        ("(SELECT if(i < 5000, i, error('halfway')) AS v FROM range(9000) r(i))", "old.svg", "halfway"),
    ],
)
def test_a_failure_changes_no_file(sql, tmp_path, rows, path, message):
    (tmp_path / "old.svg").write_text("old")
    (tmp_path / "folder.svg").mkdir()
    with pytest.raises(duckdb.InvalidInputException, match=message):
        sql("CALL chart(?, ?)", rows, path)
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["folder.svg", "old.svg"]
    assert (tmp_path / "old.svg").read_text() == "old"


def test_a_write_that_fails_halfway_leaves_the_old_file(tmp_path):
    (tmp_path / "old.svg").write_text("old")
    script = f"""import resource, dbmine
con = dbmine.connect()
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
con.execute("CALL chart('{NUMBERS}', 'old.svg')")"""
    assert "File too large" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("old.svg", "old")]


def test_replacing_keeps_the_files_mode_its_link_and_its_neighbours(sql, tmp_path):
    for name in "real.svg", "tmp_real.svg", "tmp_link.svg":
        (tmp_path / name).write_text("old")
    (tmp_path / "real.svg").chmod(0o600)
    (tmp_path / "link.svg").symlink_to("real.svg")
    sql("CALL chart(?, 'link.svg')", NUMBERS)
    assert (tmp_path / "real.svg").read_text().startswith("<svg")
    assert (tmp_path / "real.svg").stat().st_mode & 0o777 == 0o600
    assert [each.read_text() for each in tmp_path.glob("tmp_*")] == ["old", "old"]


def test_the_connections_access_settings_hold(sql, tmp_path):
    (allowed := tmp_path / "allowed").mkdir()
    (allowed / "out.svg").symlink_to(tmp_path / "linked.svg")
    sql(f"""SET allowed_directories = ['{allowed}']; SET allowed_paths = ['{tmp_path}/one.svg'];
        SET enable_external_access = false""")
    for path in "other.svg", "allowed/../other.svg", "allowed/out.svg", "allowed.svg":
        with pytest.raises(duckdb.InvalidInputException, match=r"chart: cannot write .*disabled by configuration"):
            sql("CALL chart(?, ?)", NUMBERS, path)
    for path in "allowed/in.svg", "one.svg":
        sql("CALL chart(?, ?)", NUMBERS, path)
    assert sorted(each.name for each in tmp_path.rglob("*.svg") if each.exists()) == ["in.svg", "one.svg"]


def test_only_running_the_call_writes(sql, tmp_path):
    sql(f"EXPLAIN FROM chart('{NUMBERS}', 'a.svg')")
    assert list(tmp_path.iterdir()) == []
    assert sql(f"SELECT count(*) FROM chart('{NUMBERS}', 'a.svg')") == [(1,)]
    assert (tmp_path / "a.svg").exists()


def test_the_callers_rows_are_read_once_whatever_their_names_and_macros(sql):
    sql("CREATE SEQUENCE reads; CREATE MACRO floor(x) AS error('captured'); CREATE MACRO min(x) AS error('captured')")
    sql("BEGIN; CREATE TEMP TABLE picked AS FROM range(7)")
    query = "WITH panels AS (FROM picked) SELECT rows FROM chart('(SELECT nextval(''reads'') FROM panels)', 'a.svg')"
    assert sql(query) == [(7,)]
    assert sql("SELECT currval('reads')") == [(7,)]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_python_draws_frames(frame, tmp_path):
    chart = dbmine.chart(frame({"city": ["Ayr", "Cork"], "shops": [3, 5]}), title="Shops")
    assert (chart.kind, chart.rows) == ("bars", 2)
    chart.save(tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text() == chart._repr_svg_()
    assert "Cork: 5" in chart.svg


def test_python_needs_no_registered_connection_and_leaves_nothing_in_it():
    with duckdb.connect() as con:
        assert dbmine.chart(con.sql("FROM range(5)"), "histogram").rows == 5
        assert con.execute("FROM duckdb_views() WHERE NOT internal").fetchall() == []
        with pytest.raises(duckdb.InvalidInputException, match="chart: top must be"):
            dbmine.chart(con.sql("FROM range(5)"), top=0)
        with pytest.raises(TypeError, match="no option 'colour'"):
            dbmine.chart(con.sql("FROM range(5)"), colour="range")


def test_importing_dbmine_loads_no_figure():
    script = "import dbmine, sys; print(*(name for name in sys.modules if 'charts.' in name or 'vl_convert' in name))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["dbmine.charts.functions"]
