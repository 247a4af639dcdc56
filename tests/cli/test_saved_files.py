"""Files as Windows and spreadsheets save them give the clean file's result, or a message that names the cause."""

import unicodedata
from pathlib import Path

import duckdb
import pytest

from dbmine.cli.serving import serve

FIXTURES = Path(__file__).parents[2] / "fixtures"
LINKS = "source,target,größe\nZürich,Genève,1.5\nZürich,Bern,0.5\nGenève,Zürich,1200.5\nBern,Zürich,2.25\n"
RANKS = {"Zürich": 1 / 2, "Genève": 3 / 8, "Bern": 1 / 8}
SCRIPT = "-- Größe\nCREATE TABLE t AS\nSELECT 'Zürich' AS source, 'a\nb' AS b;\nSELECT source, len(b) AS n FROM t;\n"
SAVED_AS = {
    "it is": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n", 1) + "\n\n",
    "no last line end": str.rstrip,
}


def in_header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


TABLES_SAVED_AS = SAVED_AS | {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "all quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "capitals": in_header(str.title),
    "spaces in the header": in_header(lambda line: f" {line.replace(',', ' , ')} "),
    "loose accents": in_header(lambda line: unicodedata.normalize("NFD", line)),
}


@pytest.fixture(autouse=True)
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, text: Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.fixture(scope="module")
def site():
    with serve() as url:
        yield url


def ranks(sql, relation):
    return dict(sql("FROM pagerank(?, weight := 'größe', tax := 1e-9)", relation))


@pytest.mark.parametrize("saved_as", TABLES_SAVED_AS)
def test_a_csv_file_as_a_relation(sql, save, saved_as):
    save("Städte 2026.CSV", TABLES_SAVED_AS[saved_as](LINKS))
    assert ranks(sql, "Städte 2026.CSV") == pytest.approx(RANKS, abs=1e-6)


def test_a_title_on_a_line_of_its_own_is_passed_over(sql, save):
    save("links.csv", "Trains in 2026\n" + LINKS.replace(",", ";"))
    assert ranks(sql, "links.csv") == pytest.approx(RANKS, abs=1e-6)


@pytest.mark.parametrize(
    ("content", "cause", "options"),
    [
        (LINKS.replace(",", ";").replace(".", ","), "decimal commas", "decimal_separator := ','"),
        (LINKS.replace("1200.5", '"1,200.5"'), "between thousands", "thousands := ','"),
        (LINKS + "Bern,Genève,N/A\n", "N/A", "nullstr := 'N/A'"),
        ("Trains in 2026,,\n,,\n" + LINKS, "it has Trains in 2026.*title row", "skip := 2"),
        (LINKS.partition("\n")[2], "no header", "header := false, names := ['source', 'target', 'größe']"),
        (LINKS + "  \n", "unequal length", "null_padding := true"),
        (LINKS.replace("\n", "\r\n", 2), "strict_mode", "strict_mode := false"),
        (LINKS.encode("cp1252"), "not utf-8", "encoding := 'latin-1'"),
        (LINKS.encode("utf-16"), "not utf-8", "encoding := 'utf-16'"),
    ],
    ids=lambda value: value if isinstance(value, str) and ":=" in value else "",
)
def test_a_doubtful_csv_file_is_refused_and_the_documented_option_reads_it(sql, save, content, cause, options):
    save("links.csv", content)
    with pytest.raises(duckdb.Error, match=cause):
        ranks(sql, "links.csv")
    assert ranks(sql, f"(FROM read_csv('links.csv', {options}))") == pytest.approx(RANKS, abs=1e-6)


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(
    ("header", "relation"),
    [(" URL \n", "seeds.csv"), ("", "(FROM read_csv('seeds.csv', header := false, names := ['url'], delim := ''))")],
    ids=["header", "bare"],
)
def test_a_seed_list(sql, save, site, saved_as, header, relation):
    lines = f"  {site}about.html?a=1,2 \n \n{site.upper()}colophon.html\u00a0\n{site}café\n"
    save("seeds.csv", SAVED_AS[saved_as](header + lines))
    sql("CALL crawl(seed_table := ?, max_depth := 0, sitemaps := false)", relation)
    paths = ["about.html?a=1,2", "caf%C3%A9", "colophon.html"]
    assert sql("SELECT url FROM web.pages ORDER BY url") == [(site + path,) for path in paths]


def test_a_seed_list_without_its_header_is_refused_whole(sql, save, site):
    save("seeds.csv", f"{site}about.html\n{site}colophon.html\n")
    with pytest.raises(duckdb.Error, match=r"no column 'url'.*no header"):
        sql("CALL crawl(seed_table := 'seeds.csv')")


def test_dipre_seeds(sql, save, site):
    sql("CALL crawl(?)", site)
    books = "title,author\nEmma,Jane Austen\nMiddlemarch,George Eliot\n"
    found = {}
    for saved_as, change in {**TABLES_SAVED_AS, "stray spaces": lambda text: text.replace(",", " , ")}.items():
        save("books.csv", change(books))
        found[saved_as] = sql("SELECT title, author FROM dipre('web.pages', 'books.csv') ORDER BY ALL")
    assert ("Dracula", "Bram Stoker") in found["it is"]
    assert found == dict.fromkeys(found, found["it is"])


@pytest.mark.parametrize(
    ("reader", "name"),
    [
        ("read_baskets", "patterns/shop.dat"),
        ("read_sequences", "patterns/visits.spmf"),
        ("read_rses", "rough/loans.tab"),
        ("read_pla", "rough/majority.pla"),
        ("read_arff", "rough/loans.arff"),
    ],
)
def test_a_reader_names_another_encoding_and_a_title_row(sql, save, reader, name):
    text = (FIXTURES / name).read_text()
    for content, cause in [
        (text.encode("utf-16"), "not UTF-8 text, from line 1"),
        (f"{text}\ncafé".encode("cp1252"), f"not UTF-8 text, from line {text.count(chr(10)) + 2}"),
        ("My data\n" + text, "line 1.*(My|data)"),
    ]:
        save("file", content)
        with pytest.raises(duckdb.Error, match=cause):
            sql(f"FROM {reader}('file')")


@pytest.mark.parametrize(("reader", "name"), [("read_rses", "rough/loans.tab"), ("read_arff", "rough/loans.arff")])
def test_a_reader_keeps_accents_and_names_decimal_commas(sql, save, reader, name):
    text = (FIXTURES / name).read_text()
    save("file", text.replace("home", "Größe").replace("rents", "loué"))
    assert sql(f"SELECT größe FROM {reader}('file') WHERE age = 25") == [("loué",)]
    save("file", text.replace("0.50", "0,50"))
    with pytest.raises(duckdb.Error, match=r"line \d+: 5 values.*Write decimals with a point"):
        sql(f"FROM {reader}('file')")


def test_a_script(dbmine, save):
    loose = SCRIPT.replace("SELECT ", "\n  select\u00a0").replace(";", " ; \t")
    for change in SAVED_AS["Windows"], SAVED_AS["old Mac"]:
        save("mein Job.SQL", change(loose))
        assert dbmine("run", ":memory:", "mein Job.SQL") == "source,n\nZürich,3\n"
    assert dbmine("run", ":memory:", "-", stdin=SAVED_AS["Windows"](SCRIPT)) == "source,n\nZürich,3\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SCRIPT.encode("cp1252"), "job.sql is not UTF-8 text"),
        ("SELECT 1".encode("utf-16-le"), "as UTF-16 does"),
        (SCRIPT.replace("'Zürich'", "\u2018Zürich HB\u2019"), "job.sql, line 3: "),
    ],
    ids=["Windows-1252", "UTF-16 without a mark", "typographic quotes"],
)
def test_a_script_that_cannot_be_read_does_not_start(dbmine, save, content, cause):
    save("job.sql", content)
    assert cause in dbmine("run", "db.duckdb", "job.sql", code=1)
    with duckdb.connect("db.duckdb") as con:
        assert con.execute("SHOW TABLES").fetchall() == []


def test_a_table_in_a_locale_without_its_letters(dbmine, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "Z\\xfcrich" in dbmine("query", ":memory:", "SELECT 'Zürich' AS city", "--table")


@pytest.mark.parametrize(
    "call",
    [
        "train('{}', 'y', 'cart')",
        "train('{}', 'x', 'cart')",
        "predict('model', '{}')",
        "cluster('{}', k := 2)",
    ],
)
def test_decimal_commas_are_never_taken_for_categories_or_gaps(sql, save, call):
    clean = "x;z;y\n" + "".join(f"{row % 7 / 4};{row % 3};{row % 7 > 3}\n" for row in range(40))
    save("clean.csv", clean)
    save("commas.csv", clean.replace(".", ","))
    sql("CREATE TABLE model AS FROM train('clean.csv', 'y', 'cart')")
    with pytest.raises(duckdb.InvalidInputException, match="column 'x' is text with decimal commas"):
        sql(f"FROM {call.format('commas.csv')}")
    mended = "(FROM read_csv(''commas.csv'', decimal_separator := '',''))"
    assert sorted(sql(f"FROM {call.format(mended)}"), key=str) == sorted(
        sql(f"FROM {call.format('clean.csv')}"), key=str
    )
