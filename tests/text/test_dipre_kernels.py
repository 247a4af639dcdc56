"""DIPRE's kernels beside obvious twins: the standard library's HTML parser, and regular expressions."""

import re
from html.parser import HTMLParser

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dbmine

PIECES = ["ab", "Ab", "c", " ", "\n ", "&amp;", "&eacute;", "&#x4e2d;", "&#150;", "&nbsp;", "& ", "é", "中", "1 < 2"]
PIECES += ["<!-- <td> -->", "<img alt='>'>", "<script>'<td>'</script>", "<br>", "<b></b>"]
MARKUP = st.recursive(
    st.lists(st.sampled_from(PIECES), max_size=4).map("".join),
    lambda inner: st.tuples(inner, st.sampled_from(["b", "A href=x", 'span class="k"']), inner, inner).map(
        lambda parts: f"{parts[0]}<{parts[1]}>{parts[2]}</{parts[1].split()[0]}>{parts[3]}"
    ),
    max_leaves=4,
)
VALUES = st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=2).map(" ".join)


class Reader(HTMLParser):
    text = ""

    def handle_starttag(self, tag, attrs):
        self.text += " " * (tag == "br")

    def handle_data(self, data):
        self.text += "" if self.cdata_elem else data


def text_of(markup):
    reader = Reader()
    reader.feed(markup + " ")
    reader.close()
    return " ".join(reader.text.split())


@pytest.fixture(scope="module")
def shared():
    with dbmine.connect() as con:
        yield con


def applied(con, page, prefix, middle, suffix):
    con.register("pages", pa.table({"url": ["u"], "html": [page]}))
    pattern = {
        "field_order": ["title", "author"],
        "url_prefix": "",
        "prefix": prefix,
        "middles": [middle],
        "suffix": suffix,
    }
    con.register("patterns", pa.Table.from_pylist([pattern]))
    return set(con.execute("SELECT title, author FROM apply_patterns('pages', 'patterns')").fetchall())


@given(st.lists(st.tuples(MARKUP, MARKUP), max_size=5))
def test_fields_are_read_as_a_parser_reads_them(shared, cells):
    page = "".join(f"<tr>\n<TD class=a>{first}</td> <td>{second}</td></tr>" for first, second in cells)
    expected = {pair for first, second in cells if all(pair := (text_of(first), text_of(second)))}
    assert applied(shared, page, "<tr><td>", "</td><td>", "</td>") == expected


@given(
    st.lists(st.sampled_from(["<li>", "</li>", "<li>7.a:", "b</li>", "<p>", "a", "12", ".", ":"]), max_size=25).map(
        "".join
    )
)
def test_matching_is_a_regular_expression(shared, page):
    found = re.findall(r"<li>\d+\.([^<][^<:]*):([^<]+)(?=</li>)", page)
    expected = {(title, author) for title, author in found if ":" not in author[1:-1]}
    assert applied(shared, page, "<li>{number}.", ":", "</li>") == expected


@given(
    st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=4, unique=True),
    st.lists(st.lists(VALUES, max_size=3), min_size=1, max_size=4),
)
def test_seeds_are_seen_wherever_both_values_stand(shared, seeds, pages):
    texts = [", ".join(values) for values in pages]
    html = [f"<p>{text.replace('ab', 'a<i>b</i>')}</p>" for text in texts]
    shared.register("pages", pa.table({"url": [f"u{number}" for number in range(len(pages))], "html": html}))
    shared.register("seeds", pa.table(list(zip(*seeds, strict=True)), ["title", "author"]))
    found = shared.execute(
        "SELECT title, author, pages FROM dipre('pages', 'seeds', min_specificity := 1e30)"
    ).fetchall()
    for title, author, count in found:
        either_order = rf"\b{title}\b.*\b{author}\b|\b{author}\b.*\b{title}\b"
        assert count >= sum(re.search(either_order, text) is not None for text in texts)
        assert count <= sum(title in text and author in text for text in texts)
    assert len(found) == len(seeds)
