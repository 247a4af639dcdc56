"""The functions are real SQL, wherever a connection can be."""

import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import pytest

import dbmine
from dbmine.bridge import udfs

CREATE = "CREATE TABLE e AS FROM (VALUES (1, 2, 'a'), (2, 3, 'a'), (4, 5, 'b')) t(source, target, site)"
ENDS = "SELECT list(node ORDER BY node) FROM link_traps({})"


@pytest.fixture
def file(tmp_path):
    with duckdb.connect(tmp_path / "mart.duckdb") as con:
        con.execute(CREATE)
    return tmp_path / "mart.duckdb"


def ends(con, relation="'e'", prefix=""):
    return con.execute(ENDS.replace("link_traps", prefix + "link_traps").format(relation)).fetchall()[0][0]


@pytest.mark.parametrize(
    "script",
    [
        ENDS.format("'memory.main.E', SOURCE := 'SOURCE'"),
        ENDS.format("' (SELECT * FROM e) -- a comment'"),
        "WITH cte AS (FROM e) " + ENDS.format("'cte'"),
        "CREATE VIEW v AS FROM e;" + ENDS.format("'v'"),
        'CREATE TEMP TABLE "it\'s temp" AS FROM e;' + ENDS.format("'it''s temp'"),
        "COPY e TO 'e.csv';" + ENDS.format("'e.csv'"),
        f"CREATE VIEW v AS {ENDS.format(repr('e'))}; FROM v",
        f"PREPARE p AS {ENDS.format('$1')}; EXECUTE p('e')",
        f"DELETE FROM e WHERE source = 4; PREPARE p AS {ENDS.format(repr('e'))}; EXECUTE p;"
        "INSERT INTO e VALUES (4, 5, 'b'); EXECUTE p",
        "BEGIN; CREATE TABLE uncommitted AS FROM e;" + ENDS.format("'uncommitted'"),
        "CREATE MACRO range(x) AS [0]; CREATE MACRO to_json(x) AS 1;" + ENDS.format("'e'"),
        "SET arrow_large_buffer_size = true; SET arrow_lossless_conversion = true;" + ENDS.format("'e'"),
        "WITH first AS (FROM link_traps('e')) " + ENDS.format("'e', nodes := 'first'"),
    ],
)
def test_ways_to_pass_a_relation(sql, script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert sql(f"{CREATE}; {script}") == [([3, 5],)]


def test_a_data_frame(con):
    frame = pd.DataFrame({"source": ["a"], "target": ["b"]})  # noqa: F841
    assert con.sql("SELECT node FROM link_traps('frame')").fetchall() == [("b",)]


def test_a_correlated_call_runs_for_each_outer_row(sql):
    sql(CREATE)
    call = "link_traps('(FROM e WHERE e.site = sites.site)')"
    assert sql(f"SELECT site, node FROM (SELECT DISTINCT site FROM e) sites, {call} ORDER BY 1") == [("a", 3), ("b", 5)]


def test_a_call_in_a_recursive_query(sql):
    sql(CREATE)
    query = "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r JOIN pagerank('e') ON node = i) FROM r"
    assert sql(query) == [(i,) for i in range(1, 7)]


def test_a_large_result_keeps_its_order_through_filters_and_limits(sql):
    sql("CREATE TABLE e AS SELECT range AS source, range + 1 AS target FROM range(300000)")
    assert sql("SELECT node FROM pagerank('e') WHERE node % 100000 = 7") == [(7,), (100007,), (200007,)]
    assert sql("SELECT node FROM pagerank('e') LIMIT 2 OFFSET 250000") == [(250000,), (250001,)]


def test_relation_text_cannot_rewrite_the_plan(sql):
    sql(CREATE)
    for text in "e; DROP TABLE e", "e') --", "(FROM e); DROP TABLE e", "(FROM e)) source --":
        with pytest.raises(duckdb.Error):
            sql("FROM pagerank(?)", text)
    assert sql("SELECT count(*) FROM e") == [(3,)]


def test_register_is_repeatable_and_returns_the_connection(file):
    with duckdb.connect(file) as con:
        assert dbmine.register(dbmine.register(con)) is con
        assert ends(con) == [3, 5]


def test_register_in_a_transaction_that_is_rolled_back(file):
    with duckdb.connect(file) as con:
        dbmine.register(con.begin()).rollback()
        assert ends(con, prefix="dbmine.") == ends(dbmine.register(con)) == [3, 5]


def test_a_second_connection_outlives_the_first(file):
    first, second = dbmine.connect(file), dbmine.connect(file)
    first.close()
    del first
    gc.collect()
    assert ends(second) == [3, 5]
    second.close()


def test_cursors_on_several_threads(con):
    def work(number):
        with dbmine.register(con.cursor()) if number % 2 else con.cursor() as cursor:
            cursor.execute(f"CREATE TEMP TABLE own AS SELECT range source, range + 1 target FROM range({number}000)")
            return [ends(cursor, "'own'", "" if number % 2 else "dbmine.") for _ in range(3)]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(1, 25))) == [[[number * 1000]] * 3 for number in range(1, 25)]


@pytest.mark.parametrize("name", ["dbmine.duckdb", "with_schema.duckdb"])
def test_the_name_dbmine_stays_the_users(tmp_path, name):
    with duckdb.connect(tmp_path / name) as con:
        con.execute(("CREATE SCHEMA dbmine;" if "schema" in name else "") + CREATE.replace(" e ", " dbmine.e "))
    with dbmine.connect(tmp_path / name) as con:
        assert ends(con, "'dbmine.e'") == [3, 5]


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("statement", ["TABLE dbmine.x AS FROM e", "VIEW dbmine.x AS FROM e", "SCHEMA dbmine.x"])
def test_nothing_can_be_stored_under_the_prefix_and_lost(file, statement, read_only):
    with dbmine.connect(file, read_only=read_only) as con:
        with pytest.raises(duckdb.Error, match=r"dbmine.*read-only"):
            con.execute(f"CREATE {statement}")
        con.execute("SET enable_external_access = false")
        assert ends(con.cursor(), prefix="dbmine.") == [3, 5]
        assert con.cursor().execute("SELECT dbmine.html_text('<b>a</b>')").fetchall() == [("a",)]


@pytest.mark.parametrize("folder", [".", "missing"])
def test_the_prefix_leaves_no_file_and_needs_none(file, tmp_path, monkeypatch, folder):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / folder))
    monkeypatch.setattr("dbmine.bridge.prefix._files", {})
    with dbmine.connect(file) as con, dbmine.connect() as other:
        other.execute(CREATE.replace("5", "6"))
        assert [ends(each.cursor(), prefix="dbmine.") for each in (con, other)] == [[3, 5], [3, 6]]
        assert list(tmp_path.iterdir()) == [file]


def test_without_external_access(file):
    with dbmine.connect(file, config={"enable_external_access": False, "lock_configuration": True}) as con:
        assert ends(con) == ends(con.cursor(), prefix="dbmine.") == [3, 5]
        assert con.execute("SELECT path FROM duckdb_databases() WHERE path NOT NULL").fetchall() == [(str(file),)]


def test_a_dropped_connection_frees_its_file(file):
    con = dbmine.connect(file)
    ends(con)
    del con
    subprocess.run([sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", file], check=True)


def test_a_failed_query_leaves_nothing_behind(sql):
    sql(CREATE)
    with pytest.raises(duckdb.ConversionException):
        sql("FROM pagerank('(SELECT source, site::INT AS target FROM e)')")
    failed = weakref.ref(udfs._runs[max(udfs._runs)])
    assert len(sql("FROM pagerank('e')")) == 5
    assert failed() is None


def test_unregistered_cursors_leave_few_results_behind(con):
    con.execute("CREATE TABLE e AS SELECT range AS source, range + 1 AS target FROM range(5000)")
    gc.collect()
    before = len(udfs._runs)
    for _ in range(60):
        with con.cursor() as cursor:
            assert cursor.execute("SELECT count(*) FROM dbmine.pagerank('e')").fetchall() == [(5001,)]
    assert len(udfs._runs) - before < 30


def test_connecting_loads_no_heavy_library():
    script = "import sys, dbmine; dbmine.connect(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert not {"numba", "scipy", "httpx", "aiohttp", "pyarrow.compute", "rich"} & set(loaded)
