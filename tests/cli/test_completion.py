import pytest
from hypothesis import given
from hypothesis import strategies as st
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

import dbmine
from dbmine.cli.output import print_table
from dbmine.cli.shell.completion import SqlCompleter
from dbmine.cli.shell.session import Session
from dbmine.cli.shell.tokens import is_complete

TABLES = """
CREATE TABLE links (source INT, target INT, "Größe in m" INT, "order" INT); CREATE TABLE "Sales 2026" (sku INT);
CREATE SCHEMA web; CREATE TABLE web.pages (url TEXT, title TEXT); CREATE TEMP VIEW recent AS SELECT 1 AS total;
ATTACH ':memory:' AS other; CREATE TABLE other.stock (sku INT);
"""


@pytest.fixture(scope="module")
def session():
    with dbmine.connect() as con:
        yield Session(con.execute(TABLES), print_table)


def offers(session, text):
    """At the | in the text, or at its end."""
    before, _, after = text.partition("|")
    found = SqlCompleter(session).get_completions(Document(before + after, len(before)), CompleteEvent())
    return [before[: len(before) + each.start_position] + each.text + after for each in found]


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("FROM LINKS", ["FROM links"]),
        ("FROM sal", ['FROM "Sales 2026"']),
        ('FROM "Sales 2', ['FROM "Sales 2026"']),
        ("SELECT 'é' FROM web.", ["SELECT 'é' FROM web.pages"]),
        ("FROM oth", ["FROM other.main.stock"]),
        ("FROM links JOIN rece", ["FROM links JOIN recent"]),
        ("FROM pager", ["FROM pagerank("]),
        ("FROM dbmine.pager", ["FROM dbmine.pagerank("]),
        ("FROM read_parq", ["FROM read_parquet("]),
        ("SELECT html_sel", ["SELECT html_select("]),
        ("SELEC", ["SELECT"]),
        ("SELECT grö| FROM links", ['SELECT "Größe in m" FROM links']),
        ("SELECT p.t| FROM links, web.pages AS p", ["SELECT p.title FROM links, web.pages AS p"]),
        ("SELECT links.o| FROM links", ['SELECT links."order" FROM links']),
        ("FROM hits('links') ORDER BY authorit", ["FROM hits('links') ORDER BY authority"]),
        ("FROM pagerank('web.p", ["FROM pagerank('web.pages"]),
        ("FROM pagerank('links', 'tar|')", ["FROM pagerank('links', 'target')"]),
        ("FROM pagerank('links', teleport := 'rece", ["FROM pagerank('links', teleport := 'recent"]),
        ("FROM hits('links', group_by := ['order', 'Gr", ["FROM hits('links', group_by := ['order', 'Größe in m"]),
        ("FROM pagerank('links', ta", ["FROM pagerank('links', target := ", "FROM pagerank('links', tax := "]),
        ("FROM pagerank('a', tax := abs(1), -- t\nta", ["FROM pagerank('a', tax := abs(1), -- t\ntarget := "]),
        ("FROM reducts('links', 'order', kind := 'sh", ["FROM reducts('links', 'order', kind := 'shortest"]),
        ("SELECT 1 -- FROM lin", []),
        (".he", [".help"]),
        (".help spam", [".help spam_mass"]),
        (".mode j", [".mode json"]),
    ],
)
def test_what_tab_offers(session, typed, completed):
    assert offers(session, typed) == completed


def test_files(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/it's.csv").touch()
    assert offers(session, "FROM pagerank('da") == ["FROM pagerank('data/"]
    assert offers(session, "FROM 'data/") == ["FROM 'data/it''s.csv"]
    assert offers(session, ".read data/i") == [".read data/it's.csv"]


def test_names_follow_the_database_and_survive_an_aborted_transaction(con):
    session = Session(con, print_table)
    assert offers(session, "FROM zeb") == []
    session.enter("CREATE TABLE zebras (stripes INT); BEGIN;")
    assert offers(session, "FROM zeb") == ["FROM zebras"]
    with pytest.raises(Exception, match="boom"):
        session.enter("SELECT error('boom');")
    assert offers(session, "FROM pager") == ["FROM pagerank("]
    session.enter("ROLLBACK;")
    assert offers(session, "FROM zeb") == ["FROM zebras"]


PIECES = ["FROM ", "pagerank", "links", "tax", ":=", "--", "/*", "$$", "e'", *"()[]{},.;'\"\\ \né1?$\0"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_can_be_completed_and_none_is_lost(session, text):
    is_complete(text)
    assert all(len(offer) >= len(text.replace('"', "")) for offer in offers(session, text)[:5])


@pytest.mark.parametrize("text", ["", " -- a note", "SELECT 1;", "SELECT ';'; -- it's done", "SELECT (;"])
def test_complete_text(text):
    assert is_complete(text)


@pytest.mark.parametrize("text", ["SELECT 1", "SELECT 1; FROM", "SELECT 1; 'a;", 'FROM "a;', "SELECT $$;", "1; /* ;"])
def test_incomplete_text(text):
    assert not is_complete(text)


def test_every_function_has_help_and_offers_its_arguments(session, sql, capsys):
    session.enter(".help")
    overview = capsys.readouterr().out.replace(",", " ").split()
    for name, arguments in sql("SELECT name, arguments FROM dbmine_functions()"):
        session.enter(f".help {name}")
        page, offered = capsys.readouterr().out, offers(session, f"FROM {name}(")
        assert name in overview
        for argument in (each.split()[0] for each in arguments):
            assert f"\n{argument} " in page
            assert f"FROM {name}({argument} := " in offered
