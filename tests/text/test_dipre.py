"""dipre, dipre_patterns and apply_patterns on written pages."""

import random

import duckdb
import pyarrow as pa
import pytest

from dbmine.text import slices

TREES = ["oak", "elm", "ash", "fir", "yew", "box", "bay", "fig", "lime", "pine"]
BOOKS = [(f"Tale of {word.title()}", f"Ann Mc{word[::-1].title()}") for word in TREES]
FILMS = [(f"Film {word}", f"Bo {word}berg") for word in ["One", "Two", "Three", "Four", "Five"]]
ITEM = "<li><i>{0}</i> by {1}</li>"
CELLS = "<tr><td>{0}</td><td>{1}</td></tr>"


def rows(layout, pairs):
    return "".join(layout.format(*pair, n=n, parity=["odd", "even"][n % 2]) for n, pair in enumerate(pairs))


@pytest.fixture
def mine(con):
    """Load pages and seeds, and run a function on them."""

    def run(pages, seeds, options="", function="dipre", columns="title, author", fields=("title", "author")):
        urls = [url if "://" in url else "http://a.test/" + url for url in pages]
        con.register("pages", pa.table({"url": urls, "html": list(pages.values())}))
        con.register("seeds", pa.table(list(zip(*seeds, strict=True)), list(fields)))
        return con.execute(f"SELECT {columns} FROM {function}('pages', 'seeds'{options and ', '}{options})").fetchall()

    return run


@pytest.mark.parametrize(
    "layout",
    [
        "<LI><I>{0}</I> by {1}<P>",
        '<tr id=r{n} class="{parity}"><td>{n}</td><td><a href="/b/{n}" title="a > b">{0}</a><td>19{n}<td>{1}</tr>\n',
        "<tr><td>{1}</td><td>{0}</td><td>Press {n}</td><td>Town {n}</td><td>x</td></tr>",
        "<dt>{1}</dt>\n<dd>{0}</dd>",
        "{n}. {0} &mdash; {1}<br/>",
        "<p>&ldquo;{0}&rdquo; (19{n}), written by <em> {1} </em>.</p>",
        '<div class="c{n}"><img src={n}><!-- <b> --><h3>{0}</h3><p>About {parity} things</p><p class=by>{1}</p></div>',
        "<book-row><x-title>{0}</x-title><x-who>{1}</x-who></book-row>",
        "{0} | {1}\n",
        "<li>(.*)+ {0} {{text}} [a-z]\\ &lt;b&gt; {1} $^</li>",
    ],
)
def test_layouts_from_two_seeds(mine, sql, layout):
    pages = {"list.html": rows(layout, BOOKS)}
    assert sorted(mine(pages, [BOOKS[1], BOOKS[5]])) == sorted(BOOKS)
    applied = "SELECT title, author FROM apply_patterns('pages', '(FROM dipre_patterns(''pages'', ''seeds''))')"
    assert sorted(sql(applied)) == sorted(BOOKS)


def test_fields_come_back_as_clean_text(mine):
    written = [
        ("<b>T</b>he <em>Big</em>\n  Sleep", "Raymond&nbsp;Chandler"),
        ("Sense &amp; Sensibility", "Jane<br>Austen"),
        ("Alice&#8217;s Trip", "Emily Bront&euml;"),
        ("1984", "G. Orwell <script>x</script>"),
        ("戦争と平和", "Лев Толстой"),
    ]
    clean = [
        ("The Big Sleep", "Raymond Chandler"),
        ("Sense & Sensibility", "Jane Austen"),
        ("Alice\u2019s Trip", "Emily Brontë"),
        ("1984", "G. Orwell"),
        written[4],
    ]
    pages = {"list": rows(CELLS, [("Title", "Author"), *written, *BOOKS])}
    assert sorted(mine(pages, BOOKS[:2])) == sorted(clean + BOOKS)
    seeds = [*clean[:2], ("ALICE'S  trip", "emily brontë"), clean[4]]
    assert mine(pages, seeds, columns="count(*), min(pages)") == [(15, 1)]


def test_rounds_and_evidence(mine):
    pages = {"http://a.test/x": rows(ITEM, BOOKS[:5]), "http://b.test/y": rows(CELLS, BOOKS[3:])}
    found = {row[0]: row[2:] for row in mine(pages, [*BOOKS[:2], ("Unseen", "Nobody")], columns="*")}
    assert found["Unseen"] == (1, 0, 0, None)
    assert found[BOOKS[0][0]] == (1, 0, 1, "http://a.test/x")
    assert found[BOOKS[3][0]] == (1, 1, 2, "http://a.test/x")
    assert found[BOOKS[9][0]] == (1, 2, 1, "http://b.test/y")
    assert len(mine(pages, BOOKS[:2], "rounds := 1")) == 5


def test_confidences_are_snowballs(mine):
    wrong = [(BOOKS[4][0], "Someone Else")]
    pages = {
        "http://a.test/": rows(ITEM, BOOKS[:4] + wrong + BOOKS[8:]),
        "http://b.test/": rows(CELLS, BOOKS[:3] + wrong + BOOKS[9:]),
    }
    assert mine(pages, BOOKS[:5], "rounds := 1", "dipre_patterns", "tuples, confidence") == [(4, 0.8), (3, 0.75)]
    found = dict(mine(pages, BOOKS[:5], "rounds := 1", columns="title, confidence"))
    assert (found[BOOKS[8][0]], found[BOOKS[9][0]]) == pytest.approx((0.8, 1 - 0.2 * 0.25))
    assert len(mine(pages, BOOKS[:5], "min_confidence := 0.9")) == 5


@pytest.mark.parametrize("layout", [ITEM, "<dt>{1}</dt><dd>{0}</dd>", "<p>{0}</p><p>{1}</p>"])
def test_an_author_is_not_paired_with_the_next_rows_title(mine, layout):
    books = [(title, "Jane Austen") for title, _ in BOOKS[:6]] + BOOKS[6:]
    assert sorted(mine({"list": rows(layout, books)}, books[1:4])) == sorted(books)


def test_a_value_inside_a_longer_one_teaches_nothing(mine):
    books = [
        ("Dune", "Herbert"),
        ("Son of Dune", "Herbert"),
        ("Kim", "Kipling"),
        ("Son of Kim", "Kipling"),
        ("Son of Man", "Bastos"),
        *BOOKS,
    ]
    assert sorted(mine({"list": rows("<li>{0} by {1}</li>", books)}, [books[0], books[2], *BOOKS[:2]])) == sorted(books)


def test_a_middle_inside_a_field_is_never_guessed(mine):
    many = [(f"Story {'x' * number}", f"Writer {number % 10}") for number in range(1, 30)]
    tricky = ("Stand by Me", "Stephen King")
    assert sorted(mine({"list": rows("<li>{0} by {1}</li>", [*many, tricky])}, many[:2], "rounds := 1")) == sorted(many)
    assert sorted(mine({"list": rows("<li>{0} by {1}</li>", [*many, tricky])}, many[:2])) == sorted([*many, tricky])


def test_rows_with_a_badge_are_matched(mine):
    page = rows("<li><a>{0}</a> <em>{1}</em></li>", BOOKS[:9]) + "<li><a>{}</a> <b>New!</b> <em>{}</em></li>".format(
        *BOOKS[9]
    )
    assert sorted(mine({"list": page}, BOOKS[:2])) == sorted(BOOKS)


@pytest.mark.parametrize(
    "urls",
    [
        ("books/a", "books/b", "films/a"),
        ("http://a.test/x", "http://b.test/x", "http://c.test/x"),
        ("s1/books/a", "s2/books/a", "s1/films/a"),
        ("s1/books/a", "s2/shelf/b", "s1/films/a"),
    ],
)
def test_a_look_alike_list_elsewhere_is_left(mine, urls):
    pages = dict(zip(urls, [rows(ITEM, BOOKS[:5]), rows(ITEM, BOOKS[5:]), rows(ITEM, FILMS)], strict=True))
    assert sorted(mine(pages, [BOOKS[0], BOOKS[5]])) == sorted(BOOKS)


def test_a_look_alike_list_of_another_class_is_left(mine):
    page = rows("<li class=book>{0} by {1}</li>", BOOKS) + rows("<li class=film>{0} by {1}</li>", FILMS)
    assert sorted(mine({"list": page}, BOOKS[:2])) == sorted(BOOKS)


def test_a_page_that_contradicts_known_tuples_is_split_off(mine):
    filmed = [(title, "Some Director") for title, _ in BOOKS[:2]] + FILMS
    pages = {"crime": rows(ITEM, BOOKS[:5]), "movies": rows(ITEM, filmed), "fantasy": rows(ITEM, BOOKS[5:])}
    assert sorted(mine(pages, BOOKS[:2] + BOOKS[5:7])) == sorted(BOOKS)


def test_further_pages_of_a_list_are_read(mine):
    pages = {"list?page=1": rows(ITEM, BOOKS[:5]), "list?page=2": rows(ITEM, BOOKS[5:])}
    assert sorted(mine(pages, BOOKS[:2])) == sorted(BOOKS)


def test_an_unspecific_group_is_split_by_url(mine):
    pages = {
        f"class/{name}": rows(ITEM, [book]) for name, book in zip(["cs345", "cs145", "cs140"], BOOKS, strict=False)
    }
    length = len("http://a.test/class/cs14") * len("<li><i>") * len("</i> by ") * len("</li>")
    found = mine(
        pages, BOOKS[:3], f"min_specificity := {length * 3}", "dipre_patterns", "url_prefix[15:], tuples, specificity"
    )
    assert [row[:2] for row in found] == [
        ("class/cs", 3),
        ("class/cs14", 2),
        ("class/cs140", 1),
        ("class/cs145", 1),
        ("class/cs345", 1),
    ]
    assert found[1][2] == length


def test_each_refusal_has_a_reason(mine):
    pages = {
        "a": rows(ITEM, BOOKS[:1]),
        "b": rows("<p>{0} {1}</p>", BOOKS),
        "c": "<p>Read {} by {} now. Or try {} by {} later</p>".format(*BOOKS[0], *BOOKS[1]),
    }
    found = mine(pages, BOOKS[:2], function="dipre_patterns", columns="accepted, reason")
    assert {accepted for accepted, _ in found} == {False}
    for cause in "only one known tuple", "nothing but a space", "no prefix in common":
        assert any(cause in reason for _, reason in found)


def test_reject_strikes_a_tuple_and_what_it_bred(mine, sql):
    pages = {"http://a.test/": rows(ITEM, BOOKS + FILMS[:2]), "http://b.test/": rows(CELLS, FILMS)}
    assert sorted(mine(pages, BOOKS[:2])) == sorted(BOOKS + FILMS)
    sql("CREATE TABLE wrong AS SELECT 'film one' AS title, 'Bo Oneberg' AS author")
    assert sorted(mine(pages, BOOKS[:2], "reject := 'wrong'")) == sorted([*BOOKS, FILMS[1]])


def test_three_fields_with_learned_and_given_formats(mine):
    tuples = [(1900 + number, author, title) for number, (title, author) in enumerate(BOOKS)]
    pages = {"list": rows("<li><b>{2}</b> ({0}) by {1}</li>", [*tuples, ("soon", "Someone", "Sequel")])}
    fields = ["year", "Who's", "title"]

    def run(more):
        return mine(pages, tuples[:2], f"fields := ['year', 'Who''s', 'title']{more}", columns="year", fields=fields)

    assert sorted(run("")) == [(str(year),) for year, _, _ in tuples]
    assert len(run(", formats := {'YEAR': '190[0-4]|soon'}")) == len(run(", formats := ['190[0-5]', '.*', '.*']")) == 6


def test_the_key_is_found_or_given(mine):
    books = [(title, f"Writer {'ABC'[number % 3]}") for number, (title, _) in enumerate(BOOKS)]
    assert len(mine({"list": rows(ITEM, books)}, books[:3], "fields := ['author', 'title']")) == 10
    roles = [(f"Film {film}", f"Actor {actor}") for film in "ABC" for actor in "XYZ"]
    assert len(mine({"list": rows(ITEM, roles)}, roles[::4])) == 3
    assert len(mine({"list": rows(ITEM, roles)}, roles[::4], "key := ['title', 'author']")) == 9


def test_order_and_threads_do_not_matter(mine, con, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_BYTES", 500)
    generator = random.Random(0)
    books = [(f"Book {number}", f"Writer {number // 3}") for number in range(150)]
    spelt = books + [(title.upper(), author) for title, author in books[::7]]
    pages = [
        (f"http://{'abc'[n % 3]}.test/{n}", rows([ITEM, CELLS][n % 2], sorted(generator.sample(spelt, 25))))
        for n in range(24)
    ]
    answers = []
    for threads in 1, 3:
        generator.shuffle(pages)
        con.execute(f"SET threads = {threads}")
        answers.append(
            [mine(dict(pages), books[:5], function=name, columns="*") for name in ("dipre", "dipre_patterns")]
        )
    assert answers[0] == answers[1]
    assert len(answers[0][0]) > 140


def test_patterns_survive_a_csv_file(mine, sql, tmp_path):
    mine({"list": rows('<p class="a">{0}, "by" <b>{1}</b></p>', BOOKS)}, BOOKS[:2])
    sql(f"COPY (FROM dipre_patterns('pages', 'seeds')) TO '{tmp_path}/patterns.csv'")
    found = sql(f"FROM apply_patterns('pages', '{tmp_path}/patterns.csv', fields := ['author', 'title'])")
    assert sorted(found) == sorted((author, title, "http://a.test/list") for title, author in BOOKS)


@pytest.mark.parametrize(
    "filler", ["<li><i>", "<", "<a b='", "<!--", "&", "<b>", "Tale of Oak ", "<script></", "<b></b> "]
)
def test_broken_and_repetitive_markup_is_survived(mine, filler):
    assert sorted(mine({"list": rows(ITEM, BOOKS) + filler * 50_000}, BOOKS[:2])) == sorted(BOOKS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("fields := ['title']", "2 to 8 different names"),
        ("fields := ['title', 'TITLE']", "different names"),
        ("fields := ['title', 'writer']", "seeds has no column 'writer'"),
        ("formats := {'title': '(a'}", "formats has"),
        ("formats := {'isbn': 'a'}", "formats names 'isbn'"),
        ("formats := ['a']", "one for each"),
        ("key := 'isbn'", "key names 'isbn'"),
        ("reject := 'seeds'", "seeds has no tuple"),
    ],
)
def test_bad_arguments(mine, options, message):
    with pytest.raises(duckdb.InvalidInputException, match=f"dipre: .*{message}"):
        mine({"list": ""}, BOOKS[:2], options)


@pytest.mark.parametrize(
    "change",
    ["['title'] AS field_order", "['a', 'b'] AS field_order", "[] AS middles", "'' AS prefix", "['<b'] AS middles"],
)
def test_bad_patterns(mine, sql, change):
    mine({"list": rows(ITEM, BOOKS)}, BOOKS[:2])
    sql(f"CREATE TABLE changed AS SELECT * REPLACE ({change}) FROM dipre_patterns('pages', 'seeds')")
    with pytest.raises(duckdb.InvalidInputException, match=r"apply_patterns: .*patterns"):
        sql("FROM apply_patterns('pages', 'changed')")


def test_a_field_cannot_be_named_like_a_result_column(mine):
    with pytest.raises(duckdb.InvalidInputException, match="also a result column"):
        mine({"list": ""}, BOOKS[:2], "fields := ['title', 'pages']", fields=["title", "pages"])


def test_a_line_that_always_follows_a_heading_is_not_sought_in_prose(mine):
    prose = "<p>Hello.</p><p>It was loved by many</p>"
    pages = {f"{n}": f"<h2>Name</h2><p>{title} by {author}</p>{prose}" for n, (title, author) in enumerate(BOOKS)}
    assert sorted(mine(pages, BOOKS[:5])) == sorted(BOOKS)
