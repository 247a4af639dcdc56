import subprocess
import sys

import duckdb
import pytest

import dbmine
from dbmine.bridge import identifier
from dbmine.cli.serving import serve
from dbmine.report.page import write_report

SCRIPT = "</pre></td></script><script>window.broken=1</script>"
IMAGE = '"><img src=x onerror=window.broken=1> {{ 7 * 7 }}'
ESCAPES = "\x1b]0;title\x07\x9b31m\u202e"


def command(*arguments, code=0):
    done = subprocess.run([sys.executable, "-m", "dbmine", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def mart(tmp_path_factory):
    """A file with a crawl, tables and models, whose names and values look like code."""
    path = tmp_path_factory.mktemp("report") / "my mart.duckdb"
    with serve() as url, dbmine.connect(path) as con:
        con.execute("CALL crawl(?)", [url])
        con.execute("UPDATE web.pages SET title = title || ?", [SCRIPT + IMAGE + ESCAPES])
        con.execute(
            """INSERT INTO web.pages (url, status, redirect_to)
            VALUES ($1 || 'moved', 301, $1 || 'shelves/poetry.html')""",
            [url],
        )
        con.execute("INSERT INTO web.links (source, target) VALUES ($1, $1 || 'moved')", [url])
        odd = f"CREATE TABLE {identifier(SCRIPT)} AS SELECT unnest(?) AS {identifier(IMAGE)}, now() AS at, [1] AS list"
        con.execute(odd, [[SCRIPT, IMAGE, ESCAPES]])
        con.execute(f"""
            CREATE SCHEMA "order"; CREATE TABLE "order".empty (a INTEGER);
            CREATE TABLE loans AS SELECT i % 2 AS bank, i % 50 AS income, ['{SCRIPT}', 'b'][i % 7 // 4 + 1] AS job,
                income > 20 AND job = 'b' AS repaid FROM range(350) r(i);
            CREATE TABLE tree AS FROM train('loans', 'repaid', 'cart', group_by := ['bank']);
            CREATE TABLE line AS FROM train('loans', 'income', 'linear');
            CREATE TABLE segments AS FROM train_clusters('loans', k := 2);
            CREATE TABLE {identifier("damaged" + ESCAPES)} AS SELECT * REPLACE ('{{}}' AS model) FROM line""")
    return path


@pytest.fixture(scope="module")
def written(mart):
    before = mart.read_bytes()
    printed = command("report", mart, "-o", mart.with_name("report.html"))
    assert mart.read_bytes() == before
    return mart.with_name("report.html"), printed


def section(page, part, title):
    article = page.locator("article").filter(has=page.locator(f"h2 bdi:text-is('{part}')"))
    return article.locator("section").filter(has=page.locator(f"h3:text-is('{title}')"))


def test_the_crawl_is_described(written, open_page):
    page = open_page(written[0])
    expected = {
        "Totals": "16",
        "Top pages": "The Open Shelf",
        "Link graph": "shelves/gothic.html",
        "Hubs": "The Open Shelf",
        "Authorities": "Great novels",
        "Dead ends and traps": "spider trap",
        "Unusual word sets": "charles, dickens",
    }
    for title, words in expected.items():
        assert words in section(page, "web", title).locator(".result").inner_text()
    rows = [row.split() for row in section(page, "web", "Broken links").locator("tr").all_inner_texts()[1:]]
    assert [(row[0].split("/", 3)[3], row[2], row[-1].split("/", 3)[3]) for row in rows] == [
        ("moved", "404", ""),
        ("shelves/poetry.html", "404", "about.html"),
    ]


def test_tables_and_models_are_described(written, open_page):
    page = open_page(written[0])
    assert "income" in section(page, "loans", "Profile").inner_text()
    assert section(page, "loans", "Profile").locator("i[title='true: 87 rows']").is_visible()
    assert "no rows. Its columns are a." in section(page, "order.empty", "Profile").inner_text()
    assert "bank = 1" in section(page, "tree", "Tree").locator("svg").text_content()
    assert "income > " in section(page, "tree", "Rules").inner_text()
    assert "p_value" in section(page, "line", "Coefficients").inner_text()
    assert "kmeans" in section(page, "segments", "Summary").inner_text()
    assert SCRIPT in section(page, "segments", "Features").inner_text()
    assert section(page, "line", "Tree").count() == 0
    assert page.locator(".problem").count() == 1


def test_text_stays_text_on_the_page_and_in_the_terminal(written, open_page):
    path, printed = written
    page = open_page(path)
    assert SCRIPT + IMAGE + "\\u001b]0;title" in section(page, "web", "Top pages").inner_text()
    assert SCRIPT in page.locator("nav").inner_text()
    assert IMAGE in page.locator("td").all_inner_texts()
    assert "damaged\\u001b]0;title\\u0007" in printed
    assert "the model is damaged" in printed
    assert not set("\x1b\x07\x9b\u202e") & set(printed + path.read_text(encoding="utf-8"))


def test_each_sections_sql_runs_on_the_file(mart, written, open_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = open_page(written[0])
    queries = page.locator("section:not(:has(.problem)) pre").all_text_contents()
    assert len(queries) == page.locator("section").count() - 1 > 15
    with dbmine.connect(mart, read_only=True) as con:
        empty = [query for query in queries if not con.sql(query).to_arrow_table().num_rows]
    assert all("empty" in query for query in empty)


def test_no_code_of_the_file_runs(tmp_path):
    with serve() as url, dbmine.connect(tmp_path / "system.duckdb") as con:
        con.execute("CALL crawl(?, max_pages := 4)", [url])
        con.execute("""
            CREATE TABLE stock (amount INTEGER, worked_out AS (amount * 2)); INSERT INTO stock VALUES (1);
            CREATE VIEW a_view AS SELECT error('code ran') AS a;
            CREATE OR REPLACE VIEW web.graph AS SELECT error('code ran') AS source, 'a' AS target;
            CREATE MACRO round(a, b) AS error('code ran');
            CREATE MACRO pagerank(a) AS TABLE SELECT error('code ran')""")
    assert write_report(tmp_path / "system.duckdb", tmp_path / "report.html") == []
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [words for words in ("code ran", "a_view", "worked_out") if words in page] == []
    assert "amount" in page
    assert "The Open Shelf" in page


def test_a_file_without_tables_and_a_crawl_without_pages(tmp_path):
    duckdb.connect(tmp_path / "a.duckdb").close()
    assert write_report(tmp_path / "a.duckdb", tmp_path / "a.html") == []
    assert "no tables" in (tmp_path / "a.html").read_text(encoding="utf-8")
    with serve() as url, dbmine.connect(tmp_path / "web.duckdb") as con:
        con.execute("CALL crawl(?)", [url + "missing.html"])
    assert write_report(tmp_path / "web.duckdb", tmp_path / "a.html") == []
    assert "No fetched page links to another" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_a_mistake_destroys_nothing(tmp_path):
    database, page = tmp_path / "a.duckdb", tmp_path / "old.html"
    page.write_text("old")
    assert "does not exist" in command("report", database, "-o", page, code=2)
    database.write_text("no database")
    assert "ends in .html" in command("report", database, "-o", database, code=2)
    assert "not a valid DuckDB" in command("report", database, "-o", page, code=1)
    assert sorted(each.read_text() for each in tmp_path.iterdir()) == ["no database", "old"]
