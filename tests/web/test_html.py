import re

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from dbmine_crawler.extract import text_of


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<h1>One</h1><p>two</p>three<div>four</div>", "One\ntwo\nthree\nfour"),
        ("<p>un<b>bro</b>ken  and\n wrapped&nbsp;&amp; more<br>next", "unbroken and wrapped & more\nnext"),
        ("<title>T</title><style>p{}</style>a<script>b</script><!-- c --><template>d</template>", "a"),
        ("<ul><li>a<li>b</ul><table><tr><td>1<td>2<tr><th>3</table>end", "a\nb\n1\n2\n3\nend"),
        ("<pre>if a:\n    <b>go()</b>\n</pre>done\nnow", "if a:\ngo()\ndone now"),
        ("<svg><title>icon</title><style>x</style></svg><noscript><p>Shown</p></noscript>", "Shown"),
        ("\ufeff<p>\u65e5\u672c \u00e0", "\u65e5\u672c \u00e0"),
        ("<frameset></frameset>", ""),
        ("", ""),
    ],
)
def test_html_text(sql, html, text):
    assert sql("SELECT html_text(?)", html) == [(text,)]


def obvious_text(node):
    if node.is_text_node:
        return re.sub(r"\s", " ", node.text())
    inner = "" if node.tag == "script" else "".join(map(obvious_text, node.iter(include_text=True)))
    return inner if node.tag in ("b", "script") else f"\n{inner}\n"


TAGS = [f"<{slash}{name}>" for name in ("p", "div", "li", "b", "br", "script") for slash in ("", "/")]


@given(st.lists(st.sampled_from([*TAGS, "a", "\u00e9", " ", "\n"]), min_size=5))
def test_text_agrees_with_a_walk_of_the_tree(pieces):
    html = "".join(pieces)
    lines = (" ".join(line.split()) for line in obvious_text(LexborHTMLParser(html).body).split("\n"))
    assert text_of(html) == "\n".join(filter(None, lines))


BOOKS = """<title> Books </title><script type="application/ld+json">{"a":  1}</script>
    <li class=book><a HREF="/emma" hidden>Emma</a><p>Jane<br>Austen<li class=book><a>Dracula<script>x</script></a>
    <pre><code>a\nb</code></pre>"""


@pytest.mark.parametrize(
    ("css", "texts"),
    [
        ("li > a", ["Emma", "Dracula"]),
        ("p, a, [href]", ["Emma", "Jane\nAusten", "Dracula"]),
        ("title", ["Books"]),
        ("script[type*=json]", ['{"a":  1}']),
        ("code", ["a\nb"]),
        ("table", []),
    ],
)
def test_html_select(sql, css, texts):
    assert sql("SELECT html_select(?, ?)", BOOKS, css) == [(texts,)]


def test_html_attribute(sql):
    query = "SELECT html_attribute(?, 'a', name) FROM (VALUES ('Href'), ('hidden'), (NULL)) t(name)"
    assert sql(query, BOOKS) == [(["/emma", None],), (["", None],), (None,)]


def test_clear_errors(sql):
    with pytest.raises(duckdb.Error, match=r"html_select: css holds 'a\[', which is not a CSS selector"):
        sql("SELECT html_select('<a>', 'a[')")
    with pytest.raises(duckdb.Error, match="html_text: elements are nested more than 10,000 deep"):
        sql("SELECT html_text(repeat('<div>', 500000))")


@pytest.mark.parametrize(
    ("html", "tables"),
    [
        (
            "<tfoot><tr><td>sum<thead><tr><th>A<th> B <tbody><tr><td><td>x<br>y",
            [[["A", "B"], ["", "x\ny"], ["sum", None]]],
        ),
        ("<tr><td rowspan=2>a<td colspan=2>b<tr><td>c<td>d", [[["a", "b", "b"], ["a", "c", "d"]]]),
        (
            "<tr><td>a<td rowspan=0>b<tr><td rowspan=9 colspan=x>c<tbody><tr><td>d",
            [[["a", "b"], ["c", "b"], ["d", None]]],
        ),
        ("<tr><td>out<table><tr><td>in</table>", [[["out\nin"]], [["in"]]]),
        ("", [[]]),
    ],
)
def test_html_tables(sql, html, tables):
    assert sql("SELECT html_tables(?), html_tables('<p>')", f"<table>{html}</table>") == [(tables, [])]


def test_tables_of_too_many_cells(sql):
    with pytest.raises(duckdb.Error, match=r"html_tables: .* more than 10,000,000 cells"):
        sql("SELECT html_tables('<table>' || repeat('<tr><td colspan=1000 rowspan=0>', 20000))")
