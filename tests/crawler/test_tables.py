"""What a crawl stores, and where."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

import dbmine
import dbmine_crawler
from tests.crawler.sites import Answer, page, redirect, slowly, text

SMALL = {"/": page("/a", "/b", title="Home"), "/a": page("/"), "/b": page("/a", "/missing")}


def test_pages_links_and_summary(serve, crawl, sql, pages, edges):
    site = serve(SMALL)
    summary = crawl(site)
    assert summary[:4] == (4, 5, 1, 0) and summary.note is None
    assert pages("(status, depth, error)") == {
        "/": (200, 0, None),
        "/a": (200, 1, None),
        "/b": (200, 1, None),
        "/missing": (404, 2, "HTTP 404 Not Found"),
    }
    [(kind, title, words, html, fetched_at)] = sql(
        "SELECT content_type, title, text, html, fetched_at FROM web.pages WHERE depth = 0"
    )
    assert (kind, title, words, html) == ("text/html", "Home", "to /ato /b", SMALL["/"])
    assert abs(datetime.now(UTC) - fetched_at.replace(tzinfo=UTC)) < timedelta(minutes=5)
    assert edges() == [("/", "/a"), ("/", "/b"), ("/a", "/"), ("/b", "/a")]
    assert ("/b", "/missing") in edges("web.links")
    assert sql("SELECT count(*) FROM pagerank('web.graph') JOIN web.pages ON url = node") == [(3,)]


def test_graph_resolves_redirects_and_leaves_out_the_rest(serve, crawl, edges):
    home = page("/old", "/new", "/", "/#top", "/back", "/notes.txt", "/loop") + '<a rel="me NoFollow" href="/b">b</a>'
    routes = {
        "/old": redirect("/older"),
        "/older": redirect("/new"),
        "/back": redirect("/"),
        "/loop": redirect("/loop"),
    }
    crawl(serve({"/": home, "/new": page("/b"), "/b": page(), "/notes.txt": text("hi"), **routes}))
    assert edges() == [("/", "/new"), ("/new", "/b")]


def test_content_graph_leaves_out_navigation(serve, crawl, edges):
    home = """<nav><ul><li><a href=/nav>1</a></ul></nav><header><a href=/header>2</a></header>
        <div role=navigation><a href=/role>3</a></div><ul class="top menu"><li><a href=/class>4</a></ul>
        <div class=has-nav><article><header><a href=/post>5</a></header></article><a href=/both>6</a></div>
        <div id=footer><a href=/id>7</a></div><footer><a href=/both>8</a></footer>"""
    crawl(serve({"/": home, "*": page()}))
    assert len(edges()) == 7
    assert edges("web.content_graph") == [("/", "/both"), ("/", "/post")]


def test_a_repeated_call_fetches_nothing(serve, crawl):
    site = serve(SMALL)
    first = crawl(site)
    site.requests.clear()
    assert crawl(site)[:4] == first[:4]
    assert site.requests == []


def test_a_deleted_page_is_fetched_again(serve, crawl, sql):
    site = serve(SMALL)
    first = crawl(site)
    sql("DELETE FROM web.pages WHERE url LIKE '%/b'")
    assert crawl(site)[:4] == first[:4]
    assert site.page_hits == {"/": 1, "/a": 1, "/b": 2, "/missing": 1}


@pytest.mark.parametrize("table", ["pages", "LINKS", "graph", "crawl_state"])
def test_refuses_tables_that_it_did_not_create(serve, crawl, sql, table):
    site = serve(SMALL)
    sql(f"CREATE SCHEMA web; CREATE TABLE web.{table} AS SELECT 'mine' AS url")
    with pytest.raises(duckdb.Error, match=rf"crawl: web\.{table.lower()} exists, and the crawler did not create it"):
        crawl(site)
    assert sql(f"FROM web.{table}") == [("mine",)] and site.requests == []


def test_refuses_a_replaced_table_and_a_later_format(serve, crawl, sql):
    site = serve(SMALL)
    crawl(site, max_pages=1)
    sql("ALTER TABLE web.pages ADD COLUMN label VARCHAR")
    assert crawl(site, max_pages=2).pages == 2
    sql("CREATE OR REPLACE TABLE web.links AS SELECT 1 AS source")
    with pytest.raises(duckdb.Error, match=r"web\.links is missing, or is not the table"):
        crawl(site)
    sql("UPDATE web.crawl_state SET value = '2' WHERE name = 'format'")
    with pytest.raises(duckdb.Error, match="format 2, from a later release"):
        crawl(site)


def test_names_and_text_stay_text(serve, crawl, sql):
    schema, title = "o'dd \"{schema} {leads}; DROP", "'); DROP TABLE x; -- {schema}"
    site = serve({"/": page("/a'b", title=title), "*": page("/")})
    sql("CREATE TEMP TABLE pages AS SELECT 1; CREATE TEMP TABLE links AS SELECT 1")
    crawl(site, schema=schema, max_pages=1)
    crawl(site, schema=schema)
    quoted = '"' + schema.replace('"', '""') + '"'
    assert sql(f"SELECT title FROM {quoted}.pages WHERE depth = 0") == [(title,)]
    assert sql(f"SELECT count(*) FROM {quoted}.graph") == [(2,)]


@pytest.mark.parametrize(("name", "settings"), [("web", ""), ("old", "(STORAGE_VERSION 'v1.0.0')")])
def test_writes_to_the_current_database(serve, crawl, sql, tmp_path, name, settings):
    site = serve(SMALL)
    sql(f"ATTACH '{tmp_path / name}.duckdb' {settings}; USE {name}")
    crawl(site, max_pages=2)
    crawl(site)
    assert sql("SELECT count(*) FROM web.graph") == [(4,)]
    assert sql("SELECT database_name FROM duckdb_tables() WHERE table_name = 'pages'") == [(name,)]


def test_a_renamed_file_keeps_its_views(serve, tmp_path):
    with duckdb.connect(tmp_path / "one.duckdb") as connection:
        dbmine_crawler.crawl(connection, serve(SMALL).url)
    with duckdb.connect((tmp_path / "one.duckdb").rename(tmp_path / "two.duckdb")) as connection:
        assert connection.execute("SELECT count(*) FROM web.content_graph").fetchall() == [(4,)]


def test_read_only_database(serve, tmp_path):
    duckdb.connect(tmp_path / "mart.duckdb").close()
    connection = dbmine.connect(tmp_path / "mart.duckdb", read_only=True)
    with connection, pytest.raises(duckdb.Error, match="crawl: the database 'mart' is read-only"):
        connection.execute("CALL crawl(?)", [serve(SMALL).url])


def test_no_socket_without_external_access(serve, crawl, sql, tmp_path):
    site = serve(SMALL)
    sql("SET enable_external_access = false")
    with pytest.raises(duckdb.Error, match="crawl: enable_external_access is off"):
        crawl(site, warc=str(tmp_path / "out.warc"))
    assert site.requests == [] and list(tmp_path.iterdir()) == []


def test_python_call_in_a_running_event_loop(serve):
    async def cell():
        return dbmine_crawler.crawl(duckdb.connect(), [serve(SMALL).url], max_depth=1)

    assert asyncio.run(cell()).pages == 3


def test_python_call_in_an_open_transaction(serve):
    connection = duckdb.connect().begin()
    with pytest.raises(dbmine_crawler.CrawlError, match="cannot run in an open transaction"):
        dbmine_crawler.crawl(connection, serve(SMALL).url)


def test_two_calls_cannot_share_a_schema(serve, con, crawl):
    reached, release = threading.Event(), threading.Event()
    site = serve({"/": lambda request: reached.set() or (release.wait(20) and Answer(page()))})
    other = threading.Thread(target=dbmine_crawler.crawl, args=(con.cursor(), site.url))
    other.start()
    assert reached.wait(20)
    with pytest.raises(duckdb.Error, match="another call is writing"):
        crawl(site)
    release.set()
    other.join()
    assert crawl(site).pages == 1


def test_max_seconds_stops_and_the_next_call_goes_on(serve, crawl):
    site = serve({**SMALL, "/a": slowly(page(), 30)})
    stopped = crawl(site, max_seconds=0.5)
    assert stopped.pending > 0 and "max_seconds" in stopped.note
    site.routes = SMALL
    assert crawl(site)[:4] == (4, 5, 1, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "there is no seed"),
        ("'ftp://127.0.0.1/'", "seeds holds 'ftp://127.0.0.1/', which is not an http or https URL"),
        ("'file:///etc/passwd'", "not an http or https URL"),
        ("'/home/me/page.html'", "not an http or https URL"),
        ("'mailto:me'", "not an http or https URL"),
        ("'two words'", "not an http or https URL"),
        ("'127.0.0.1:1', include := '('", "include holds '\\(', which is no regular expression"),
        ("'127.0.0.1:1', scope := 'world'", "scope must be one of"),
        ("'127.0.0.1:1', headers := {'a b': 'c'}", "headers has an invalid name"),
        ("'127.0.0.1:1', headers := {'a': e'b\\r\\nHost: c'}", "must be one line"),
        ("'127.0.0.1:1', schema := ''", "schema must be a name"),
    ],
)
def test_bad_arguments(sql, arguments, message):
    with pytest.raises(duckdb.Error, match=f"crawl: .*{message}"):
        sql(f"CALL crawl({arguments})")
    assert sql("FROM duckdb_tables()") == sql("FROM duckdb_schemas() WHERE schema_name = 'web'") == []


def test_sql_call_in_an_open_transaction_commits_on_its_own(serve, crawl, sql):
    sql("BEGIN")
    assert crawl(serve(SMALL)).pages == 4
    sql("ROLLBACK")
    assert sql("SELECT count(*) FROM web.pages") == [(4,)]


def test_sql_call_that_an_open_transaction_blocks(serve, crawl, sql):
    sql("BEGIN; CREATE SCHEMA web")
    with pytest.raises(duckdb.Error, match=r"crawl: an open transaction has changed .* COMMIT or ROLLBACK"):
        crawl(serve(SMALL))


@pytest.mark.parametrize("seeds", ["'{}'", "['{}'], headers := {{'A': 'b'}}", "seed_table := 'todo'"])
def test_a_first_call_does_not_keep_its_pages_in_memory(serve, tmp_path, seeds):
    site = serve({"/": page(*range(20)), "*": "<p>" + "words " * 200_000})
    with dbmine.connect(tmp_path / "mart.duckdb") as connection:
        connection.execute("SET checkpoint_threshold = '1KB'; CREATE TABLE todo AS SELECT ? AS url", [site.url])
        connection.execute(f"CALL crawl({seeds.format(site.url)})").fetchall()
        held = "SELECT coalesce(sum(memory_usage_bytes), 0) FROM duckdb_memory() WHERE tag = 'OVERFLOW_STRINGS'"
        assert connection.execute(held).fetchall()[0][0] < 5_000_000
