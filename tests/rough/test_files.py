from datetime import datetime
from pathlib import Path

import duckdb
import pytest

from dbmine.bridge import literal

FIXTURES = Path(__file__).parents[2] / "fixtures" / "rough"
LOANS = [(25, 0.5, "rents", "no"), (41, 0.25, "owns a flat", "yes"), (None, 0.1, "owns", "yes"), (33, 1.75, None, "no")]
LOAN_COLUMNS = {"age": "BIGINT", "debt ratio": "DOUBLE", "home": "VARCHAR", "loan": "VARCHAR"}
CUBES = [(1, 1, None, 1), (1, None, 1, 1), (None, 1, 1, 1), (0, 0, None, 0), (0, None, 0, 0), (None, 0, 0, 0)]
SAMPLES = {
    "rses": ("loans.tab", "#", LOAN_COLUMNS, LOANS),
    "arff": ("loans.arff", "%", LOAN_COLUMNS, LOANS),
    "pla": ("majority.pla", "#", dict.fromkeys(["a", "b", "c", "most"], "INTEGER"), CUBES),
}
KEYWORDS = "TABLE ATTRIBUTES OBJECTS numeric symbolic integer @relation @attribute @data .ilb .ob .type .i .o .p .e"


def other_case(text, _):
    for keyword in KEYWORDS.split():
        text = text.replace(keyword, keyword.swapcase())
    return text


SAVED_AS = {
    "clean": lambda text, _: text,
    "crlf and bom": lambda text, _: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text, _: text.replace("\n", "\r"),
    "no last newline": lambda text, _: text.rstrip(),
    "blank lines and indents": lambda text, _: text.replace("\n", " \t\n\n  "),
    "comments": lambda text, mark: text.replace("\n", f"\n{mark} it's a note, {{no more\n"),
    "other letter case": other_case,
}


@pytest.fixture
def read(con, tmp_path):
    def read(kind, text):
        (tmp_path / "it's.txt").write_bytes(text.encode())
        result = con.sql(f"FROM read_{kind}('{tmp_path}/it''s.txt')")
        return dict(zip(result.columns, map(str, result.types), strict=True)), result.fetchall()

    return read


def sample(kind):
    return (FIXTURES / SAMPLES[kind][0]).read_text("utf-8")


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_file_as_people_save_it(read, kind, saved_as):
    _, comment, columns, rows = SAMPLES[kind]
    assert read(kind, SAVED_AS[saved_as](sample(kind), comment)) == (columns, rows)


@pytest.mark.parametrize(
    ("kind", "right", "wrong", "message"),
    [
        ("rses", "ATTRIBUTES 4", "ATTRIBUTES 5", "line 2: 'ATTRIBUTES 5' is followed by 4 attributes"),
        ("rses", "ATTRIBUTES 4", "ATTRIBUTES four", "line 2: .* needs a count"),
        ("rses", "home symbolic", "home text", "line 5: expected a name, then 'symbolic'"),
        ("rses", "home symbolic", "AGE symbolic", "line 5: the name 'AGE' is empty or taken"),
        ("rses", "OBJECTS 4", "OBJECTS 9", "line 7: 'OBJECTS 9' is followed by 4 rows"),
        ("rses", "OBJECTS 4\n", "", "line 7: expected OBJECTS"),
        ("rses", "0.25", "0,25", "line 9: 5 values between spaces or commas, but the header has 4"),
        ("rses", "1.75", "lots", "line 11: 'lots' in 'debt ratio' is not a number"),
        ("rses", "41", "41.5", "line 9: '41.5' in 'age' is not a whole number"),
        ("rses", "owns yes", '"owns yes', "line 10: .* has an unmatched quote"),
        ("arff", "'debt ratio'", "debt ratio", "line 5: cannot read the type 'ratio numeric'.* quote a name"),
        ("arff", "age integer", "age relational", "line 4: cannot read the type 'relational'"),
        ("arff", "flat'}", "flat'", "line 6: the list of values must end with }"),
        ("arff", "@data\n", "", "line 9: expected @attribute"),
        ("arff", "rents,no", "rents", "line 10: 3 values"),
        ("arff", "owns,yes", "owns,Yes", "line 12: 'Yes' in 'loan' is not among the values"),
        ("arff", "1.75", "1_75", "line 13: '1_75' in 'debt ratio' is not a number"),
        ("arff", "1.75", "", "line 13: '' in 'debt ratio' is empty"),
        ("arff", "flat',yes", "flat,yes", "line 11: .* has an unmatched quote"),
        ("arff", "25,0.50,rents,no", "{4 1}", "line 10: '4 1' must be a new attribute number from 0 to 3"),
        ("pla", ".i 3\n", "", "the file needs .i and .o lines"),
        ("pla", ".i 3", ".i 99999999999", "line 2: .* needs a count of at most 100,000"),
        ("pla", "a b c", "a b", "line 4: .ilb has 2 names, and needs 3"),
        ("pla", "1-1 1", "1x1 1", "line 9: 'x' in 'b' is not 0, 1 or -"),
        ("pla", "1-1 1", "1- 1", "line 9: the cube needs 3 input and 1 output characters"),
        ("pla", "1-1 1", "1-11 1", "line 9: the cube needs"),
        ("pla", "-00 0\n", "", "line 7: '.p 6' is followed by 5 cubes"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, kind, right, wrong, message):
    with pytest.raises(duckdb.InvalidInputException, match=f"read_{kind}: .*s.txt': {message}"):
        read(kind, sample(kind).replace(right, wrong))


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("text", ["", "a,b\n1,2\n"])
def test_another_kind_of_file_is_refused(read, kind, text):
    with pytest.raises(duckdb.InvalidInputException, match=f"read_{kind}: "):
        read(kind, text)


@pytest.mark.parametrize("kind", SAMPLES)
def test_no_file_is_read_without_external_access(sql, kind):
    sql("SET enable_external_access = false")
    with pytest.raises(duckdb.InvalidInputException, match=f"read_{kind}: cannot read"):
        sql(f"FROM read_{kind}(?)", str(FIXTURES / SAMPLES[kind][0]))


def test_a_header_alone_gives_typed_columns(read):
    assert read("arff", sample("arff").partition("25,")[0]) == (LOAN_COLUMNS, [])


def test_rses_values_between_commas(read):
    text = "ATTRIBUTES 2\nn numeric 0\ns symbolic\nOBJECTS 3\n9007199254740993,missing\nnull, 'a, b'\n2.0\t\"NULL\""
    assert read("rses", text)[1] == [(2**53 + 1, "missing"), (None, "a, b"), (2, "NULL")]


def test_arff_quotes_escapes_and_comments(read):
    text = r"""
        @attribute "{it's" string % a comment
        @attribute size{'1, 2', 50%,
            "?"}
        @data
        'a\'b\n%\u00e9 \\', '1, 2' % a comment, too
        O'Hara,50%
        '?',"?",
        ''  ?
    """
    rows = [("a'b\n%é \\", "1, 2"), ("O'Hara", "50%"), ("?", "?"), ("", None)]
    assert read("arff", text) == ({"{it's": "VARCHAR", "size": "VARCHAR"}, rows)


def test_arff_sparse_rows_and_weights(read):
    text = "@attribute n real\n@attribute c {x, 'y, z'}\n@data\n{}\n{1 'y, z', 0 2}, {0.5}\n3,x,{2}\n{0 ?}"
    columns, rows = read("arff", text)
    assert list(columns) == ["n", "c", "weight"]
    assert rows == [(0, "x", 1), (2, "y, z", 0.5), (3, "x", 2), (None, "x", 1)]


def test_arff_dates(read):
    header = "@attribute a date\n@attribute b DATE \"dd.MM.yyyy 'at' HH:mmZ\"\n@data\n"
    rows = read("arff", header + "2024-02-01T03:04:05,'01.02.2024 at 12:00+0100'")[1]
    assert rows == [(datetime(2024, 2, 1, 3, 4, 5), datetime(2024, 2, 1, 11))]
    with pytest.raises(duckdb.InvalidInputException, match="line 4: '1/2/24' in 'a' is not a date"):
        read("arff", header + "1/2/24,?")


def test_pla_without_names_and_with_wrapped_cubes(read):
    columns, rows = read("pla", ".i 2\n.o 3\n1 2|4~0 # a note\n00\n-11\n.end\nanything")
    assert list(columns) == ["x1", "x2", "y1", "y2", "y3"]
    assert rows == [(1, None, 1, None, 0), (0, 0, None, 1, 1)]
    assert read("pla", f".i 70\n.o 1\n{'0' * 64}\n111111 0\n")[1] == [(0,) * 64 + (1,) * 6 + (0,)]


def test_pla_with_many_valued_inputs(read):
    text = ".mv 4 1 3 2 1\n.label var=1 red green blue\n0 100 01 1\n- 011 11 0\n"
    assert read("pla", text)[1] == [(0, "red", 1, 1), (None, "green", None, 0), (None, "blue", None, 0)]


def test_a_pla_file_is_a_decision_table(sql):
    table = f"(FROM read_pla({literal(str(FIXTURES / 'majority.pla'))}))"
    rules = sql("SELECT condition FROM decision_rules(?, 'most') WHERE decision = 1 ORDER BY ALL", table)
    assert rules == [('"a" = 1 AND "b" = 1',), ('"a" = 1 AND "c" = 1',), ('"b" = 1 AND "c" = 1',)]
