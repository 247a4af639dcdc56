"""Arguments and sizes that are refused."""

from typing import Annotated, Literal

import duckdb
import pytest

from dbmine.runtime import InputError, Range, arguments


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (int, 1e3, 1000),
        (float, 2, 2.0),
        (list[str] | None, "one", ["one"]),
        (bool | list[str], False, False),
        (Literal["all", "one"], "ALL", "all"),
        (dict[str, float], {"a": 1}, {"a": 1.0}),
        (Annotated[int | None, Range(1)], None, None),
    ],
)
def test_accepted_arguments(annotation, given, expected):
    assert repr(arguments.check("x", annotation, given)) == repr(expected)


@pytest.mark.parametrize(
    ("annotation", "given", "message"),
    [
        (int, 1.5, "a whole number, not 1.5"),
        (int, True, "a whole number, not true"),
        (float, float("nan"), "a number, not nan"),
        (str, None, "text, not NULL"),
        (list[str], ["a", None], "a list of text, not ['a', NULL]"),
        (Literal["all", "one"], "any", "one of 'all', 'one', not 'any'"),
        (Annotated[float, Range(above=0, below=1)], 1, "a number, above 0 and below 1, not 1"),
    ],
)
def test_refused_arguments(annotation, given, message):
    with pytest.raises(InputError) as raised:
        arguments.check("x", annotation, given)
    assert str(raised.value) == f"x must be {message}"


@pytest.mark.parametrize(
    ("function", "mend"), [("link_traps", "SET memory_limit"), ("pagerank", "Raise max_temp_directory_size")]
)
def test_past_the_limits_the_call_fails_early_and_the_connection_goes_on(sql, function, mend):
    sql("SET memory_limit = '40MB'; SET max_temp_directory_size = '50MB'")
    endless = "(SELECT range % 1000 AS source, range % 7 AS target FROM range(1000000000000))"
    with pytest.raises(duckdb.InvalidInputException, match=rf"^Invalid Input Error: {function}: needs .* {mend}"):
        sql(f"FROM {function}(?)", endless)
    assert len(sql("FROM pagerank('(SELECT 1 AS source, 2 AS target)')")) == 2


def test_an_error_holds_no_control_characters(sql):
    with pytest.raises(duckdb.InvalidInputException) as raised:
        sql("FROM pagerank(?)", '(SELECT 1 AS "\x1b[2J")')
    assert "it has \\x1b[2J" in str(raised.value)
