import json
import signal
import subprocess
import sys

import duckdb
import pytest

from dbmine.cli.serving import serve

ENDS = "FROM link_traps('(SELECT 1 AS source, 2 AS target)')"
COMMAND = [sys.executable, "-m", "dbmine"]


def test_formats(dbmine):
    assert (
        dbmine("query", ":memory:", ENDS, "--csv")
        == dbmine("query", ":memory:", ENDS)
        == "node,kind,trap\n2,dead end,\n"
    )
    assert json.loads(dbmine("query", ":memory:", ENDS, "--json")) == [{"node": 2, "kind": "dead end", "trap": None}]
    assert "│    2 │ dead end │ NULL │" in dbmine("query", ":memory:", ENDS, "--table")


def test_awkward_results(dbmine):
    query = "SELECT 'a,\"é\"' AS x, [1.5] AS x, 'inf'::DOUBLE AS y; SELECT 1 AS nothing LIMIT 0"
    assert dbmine("query", ":memory:", query) == 'x,x,y\n"a,""é""",[1.5],inf\nnothing\n'
    assert dbmine("query", ":memory:", "SELECT 1 LIMIT 0", "--json") == "[]\n"
    assert len(json.loads(dbmine("query", ":memory:", "FROM range(120000)", "--json"))) == 120000


def test_csv_and_json_read_back_as_they_were(dbmine):
    query = "-- a comment\nSELECT NULL AS a, '' AS b, 'NaN' || chr(13) AS c, ['-inf'::DOUBLE] AS d"
    assert dbmine("query", ":memory:", query) == 'a,b,c,d\n,"","NaN\n",[-inf]\n'  # the pipe reads CR as a line end
    assert json.loads(dbmine("query", ":memory:", query, "--json")) == [
        {"a": None, "b": "", "c": "NaN\r", "d": ["-Infinity"]}
    ]
    assert dbmine("query", ":memory:", "SELECT current_setting('enable_progress_bar') AS bar") == "bar\nfalse\n"


def test_a_table_disarms_text_and_says_what_it_leaves_out(dbmine):
    shown = dbmine("query", ":memory:", "SELECT chr(27) || '[2J[bold]' AS title FROM range(300)", "--table")
    assert "\\u001b[2J[bold]" in shown
    assert "The first 200 of 300 rows" in shown


def test_a_wide_table_goes_on_below_and_a_long_value_is_cut_with_a_note(dbmine):
    numbers = ", ".join(f"{10**15 + index} AS n{index}" for index in range(12))
    shown = dbmine("query", ":memory:", f"SELECT {numbers}, repeat('~', 9000) AS page", "--table")
    assert all(str(10**15 + index) in shown for index in range(12))
    assert max(map(len, shown.splitlines())) <= 80
    assert shown.count("~") == 5000
    assert "Values are cut at 5,000 characters" in shown


def test_only_results_are_printed(dbmine):
    script = """CREATE TABLE t AS SELECT 1 AS a; INSERT INTO t VALUES (2); SET threads = 1; COPY t TO 't.csv';
        DELETE FROM t WHERE a = 1 RETURNING a; SELECT count(*) AS "Count" FROM t; DROP TABLE t"""
    assert dbmine("query", ":memory:", script) == "a\n1\nCount\n1\n"


def test_run_stops_at_the_first_error(dbmine, tmp_path):
    script = "CREATE TABLE t AS SELECT 1 AS a;\r\n-- next; comes\r\nFROM pagerank('t');\r\nDROP TABLE t"
    (tmp_path / "job.sql").write_text(script, encoding="utf-8-sig")
    error = dbmine("run", "db.duckdb", "job.sql", code=1)
    assert error.startswith("dbmine: job.sql, statement 2: pagerank: edges has no column 'source'")
    assert dbmine("run", "db.duckdb", "-", "--read-only", stdin="FROM t") == "a\n1\n"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["query", ":memory:", "SELEC 1"], 1, "syntax error"),
        (["query", ":memory:", "FROM nowhere"], 1, "nowhere does not exist"),
        (["query", ":memory:", "SELECT error('late') FROM range(900000) WHERE range > 800000"], 1, "late"),
        (["query", "no/such/folder.duckdb", "SELECT 1"], 1, "folder.duckdb"),
        (["run", ":memory:", "missing.sql"], 2, "missing.sql"),
        (["run", ":memory:", "wide.sql"], 1, "wide.sql is not UTF-8"),
        (["crawl", ":memory:"], 2, "give a URL"),
        (["crawl", ":memory:", "http://127.0.0.1/", "--max-pages", "0"], 1, "crawl: max_pages must be"),
        (["mine"], 2, "No such command"),
    ],
)
def test_an_error_is_one_line(dbmine, tmp_path, arguments, code, message):
    (tmp_path / "wide.sql").write_text("SELECT 1", encoding="utf-16")
    [line] = dbmine(*arguments, code=code).splitlines()
    assert line.startswith("dbmine: ")
    assert message in line


def test_help(dbmine):
    assert all(command in dbmine("--help") for command in ("query", "run", "shell", "crawl", "demo"))
    assert "--max-pages" in dbmine("crawl", "--help")


def test_crawl_takes_the_options_of_the_sql_function_and_resumes(dbmine):
    with serve() as url:
        options = ["--schema", "site", "--exclude", "calendar", "--no-sitemaps", "--headers", "X-Team: a:b", "--json"]
        [first] = json.loads(dbmine("crawl", "db.duckdb", url, "--max-pages", "3", *options))
        [second] = json.loads(dbmine("crawl", "db.duckdb", url, *options))
    assert first["pages"] == 3 < second["pages"]
    fetched = dbmine("query", "db.duckdb", "SELECT url FROM site.pages WHERE status = 200")
    assert "gothic" in fetched
    assert "calendar" not in fetched


@pytest.mark.parametrize("column", ["sum(range)", "range"], ids=["before any row", "between rows"])
def test_ctrl_c(column):
    endless = f"SELECT 'started'; SELECT {column} FROM range(100000000000000) WHERE range < 400000 OR hash(range) = 7"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "query", ":memory:", endless], **pipes, text=True) as process:
        assert ("100000\n" if column == "range" else "started\n") in process.stdout
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1].strip(), process.returncode) == ("dbmine: interrupted", 130)


def test_demo_can_be_repeated_and_loses_nothing(dbmine, tmp_path):
    dbmine("demo", "--out", "tour")
    shown = dbmine("demo", "--out", "tour")
    assert all(text in shown for text in ("FROM pagerank('web.graph')", "Colophon", "spider trap", "dipre(", "[pesto]"))
    for name in "report.html", "report-1.html":
        assert "churn_model" in (tmp_path / "tour" / name).read_text(encoding="utf-8")
    for name in "demo.duckdb", "demo-1.duckdb":
        with duckdb.connect(tmp_path / "tour" / name) as con:
            assert con.execute("SELECT count(*) FROM web.pages WHERE status = 200").fetchall() == [(14,)]
