"""search_pages, on crawls of written sites."""

import math

import duckdb
import pytest

from dbmine.cli.serving import serve

PROSE = "A short page about growing things in a small garden, with notes on soil, light and water."


@pytest.fixture
def crawl(con, tmp_path):
    def run(pages, options=""):
        for name, (title, body) in pages.items():
            (path := tmp_path / name).parent.mkdir(exist_ok=True)
            path.write_text(f"<meta charset=utf-8><title>{title}</title>{body}", "utf-8")
        with serve(tmp_path) as url:
            con.execute(f"CALL crawl(?{options})", [url])
        query = "SELECT url[$2:], title, score, snippet FROM search_pages($1)"
        return lambda words: con.execute(query, [words, len(url) + 1]).fetchall()

    return run


def link(target, anchor="more", rest=""):
    return f'<p><a href="{target}" {rest}>{anchor}</a></p>'


@pytest.mark.parametrize("stuffing", ["green tea " * 300, "green tea is what we sell " * 40])
def test_a_stuffed_page_with_a_link_farm_does_not_win(crawl, stuffing):
    """The home page links to the stuffed page as it does to the honest one, and the farm is crawled whole."""
    pages = {
        "index.html": ("Home", link("honest.html") + link("spam.html") + link("other.html")),
        "honest.html": ("Green tea", f"<p>How to brew green tea. {PROSE}</p>" + link("/")),
        "other.html": ("Other", PROSE + link("/")),
        "spam.html": ("Green tea green tea", stuffing + "".join(link(f"f{n}.html", "green tea") for n in range(1000))),
    }
    pages |= {
        f"f{n}.html": ("Tea", link("spam.html", "green tea") + link(f"f{(n + 1) % 1000}.html", "green tea"))
        for n in range(1000)
    }
    assert crawl(pages)("green tea")[0][0] == "honest.html"


def test_the_score_is_bm25_times_a_power_of_the_seeds_pagerank(crawl, sql):
    texts = {"a.html": "tea tea rain snow", "b.html": "tea wind", "c.html": "hail"}
    home = "".join(link(name, "") for name in texts)
    search = crawl(
        {"index.html": ("", f"home{home}")} | {name: ("", text + link("b.html", "")) for name, text in texts.items()}
    )
    sql("CREATE TABLE seeds AS SELECT url AS node FROM web.pages WHERE depth = 0")
    rank = dict(sql("SELECT parse_filename(node), score FROM pagerank('web.graph', teleport := 'seeds')"))
    weight = math.log(1 + (4 - 2 + 0.5) / (2 + 0.5))
    expected = {
        name: weight * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length / 2)) * (4 * rank[name] + 1e-4) ** 0.2
        for name, count, length in [("a.html", 2, 4), ("b.html", 1, 2)]
    }
    assert {row[0]: row[2] for row in search("TEA")} == pytest.approx(expected, rel=1e-5)


def test_anchors_count_through_redirects_unless_nofollow(crawl):
    home = link("folder", "zebra") + link("b.html") + link("b.html", "yak", "rel=nofollow") + link("hidden.html", "gnu")
    hidden = "<meta name=robots content=noindex>gnu"
    search = crawl(
        {"index.html": ("", home), "folder/index.html": ("", PROSE), "b.html": ("", PROSE), "hidden.html": ("", hidden)}
    )
    assert {row[0] for row in search("zebra")} == {"", "folder/"}
    assert [row[0] for row in search("yak")] == [row[0] for row in search("gnu")] == [""]


def test_titles_scripts_and_snippets(crawl):
    long = f"<p>{PROSE * 9} tea. {PROSE * 9} Black tea and Ceylon go together. {PROSE * 9}</p>"
    pages = {
        "long.html": ("Notes", long),
        "title.html": ("Straße", PROSE),
        "zh.html": ("", "软件包管理系统"),
        "zh2.html": ("", "理发管子"),
    }
    search = crawl({"index.html": ("", "".join(map(link, pages))), **pages})
    [(url, title, _, snippet)] = search("ceylon TEA")
    assert (url, title) == ("long.html", "Notes")
    assert snippet.startswith("… ") and snippet.endswith(" …") and "Black tea and Ceylon" in snippet
    assert [(row[0], row[3]) for row in search("STRASSE")] == [("title.html", PROSE)]
    assert [row[0] for row in search("管理")] == ["zh.html", "zh2.html"]
    assert search("absent") == search("") == search("'); --(.*") == []


def test_schema_and_top(con, sql):
    with serve() as url:
        sql("CALL crawl(?, schema := 'my \"site')", url)
    assert [row[1] for row in sql("FROM search_pages('gothic tales', 'my \"site', top := 1)")] == ["Gothic tales"]
    with pytest.raises(duckdb.Error, match="web"):
        sql("FROM search_pages('gothic')")
