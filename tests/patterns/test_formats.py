from pathlib import Path

import duckdb
import pytest

FIXTURES = Path(__file__).parents[2] / "fixtures/patterns"
SHOP = [(1, 1), (1, 2), (1, 5), (2, 2), (2, 4), (3, 2), (3, 3), (4, 1), (4, 2), (4, 4), (5, 1), (5, 3)]
VISITS = [(1, 1, 1), (1, 2, 1), (1, 2, 2), (1, 2, 3), (1, 3, 4), (2, 1, 1), (2, 1, 4), (2, 2, 3), (3, 1, 5)]
VISITS += [(3, 2, 1), (3, 2, 2)]
SAVED_AS = {
    "it is": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "tabs and blank lines": lambda text: "\n" + text.replace(" ", "\t ").replace("\n", "\n \n"),
    "no last newline": str.rstrip,
    "comments": lambda text: "# a sample\n" + text + "% the end\n",
}


@pytest.fixture
def read(call, tmp_path):
    def from_text(function, text, **options):
        (tmp_path / "file").write_bytes(text.encode())
        return call(function, str(tmp_path / "file"), **options)

    return from_text


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_files_as_people_save_them(read, saved_as):
    assert read("read_baskets", SAVED_AS[saved_as]((FIXTURES / "shop.dat").read_text())) == SHOP
    assert read("read_sequences", SAVED_AS[saved_as]((FIXTURES / "visits.spmf").read_text())) == VISITS


@pytest.mark.parametrize("function", ["read_baskets", "read_sequences"])
def test_an_empty_file_has_no_rows(read, function):
    assert read(function, "") == []


def test_words_and_times(read):
    assert read("read_baskets", "tea café\n07\n", items="text") == [(1, "tea"), (1, "café"), (2, "07")]
    assert read("read_sequences", "<0> 1 -1 <15> 2 3 -1 -2\n") == [(1, 0, 1), (1, 15, 2), (1, 15, 3)]


@pytest.mark.parametrize(
    ("function", "text", "message"),
    [
        ("read_baskets", "1 2\n\n3,4\n", "line 3 of .* has '3,4'.*items := 'text'"),
        ("read_baskets", "1 " + "9" * 30, "whole numbers"),
        ("read_baskets", "1 -1 2 -1 -2\n", "Use read_sequences"),
        ("read_sequences", "1 -1 -2\n1 2 3\n", "line 2 .* -2.*read_baskets"),
        ("read_sequences", "<1> 1 -1 2 -1 -2\n", "without a time"),
    ],
)
def test_clear_errors(read, function, text, message):
    with pytest.raises(duckdb.InvalidInputException, match=message):
        read(function, text)


def test_no_file_is_read_without_external_access(call, sql):
    sql("SET enable_external_access = false")
    with pytest.raises(duckdb.InvalidInputException, match="cannot read"):
        call("read_baskets", str(FIXTURES / "shop.dat"))
