"""How keys of any SQL type travel to Python and back.

Integers and plain text go as they are. Any other value goes as a blob: its text, a 0xFF byte (which UTF-8 never
holds), then DuckDB's sort key for it. The sort key decides equality and order, and the text is cast back.
"""

import re
from dataclasses import dataclass
from functools import cache

import duckdb

from dbmine.bridge.call import Call, Input
from dbmine.bridge.feeds import Key, KeyList, Label
from dbmine.bridge.schema import INTEGER_TYPES, NULL_TYPE
from dbmine.runtime import InputError
from dbmine.runtime.quoting import builtin

SEPARATOR = b"\xff"
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_LOSES_TYPE_AS_TEXT = re.compile(r"\b(UNION\(|VARIANT\b(?! ))")
_FLOATS = ("FLOAT", "DOUBLE")
_SORT_AS_TEXT = ("VARCHAR", "UUID", "BOOLEAN")
_FIT_BIGINT = (INTEGER_TYPES - {"UBIGINT", "HUGEINT", "UHUGEINT"}) | {NULL_TYPE}


@dataclass(frozen=True)
class Wire:
    compared_as: str
    returned_as: str
    folds: tuple[str, ...]

    @property
    def carrier(self) -> str:
        """The SQL type in which the keys come back."""
        return "BIGINT" if self.compared_as in _FIT_BIGINT else "VARCHAR"

    def send(self, sql: str, sql_type: str) -> str:
        if sql_type in _FLOATS and self.compared_as not in (
            *_FLOATS,
            "VARCHAR",
        ):  # a lookup column: 1.5 matches no integer
            narrowed = f"TRY_CAST({sql} AS {self.compared_as})"
            sql = f"(CASE WHEN TRY_CAST({narrowed} AS {sql_type}) = {sql} THEN {narrowed} END)"
        if self.compared_as in _FIT_BIGINT:
            return f"{sql}::BIGINT"
        value = _cast(sql, sql_type, self.compared_as)
        if self.compared_as in _SORT_AS_TEXT and not self.folds:
            return f"{value}::VARCHAR"
        compared = value
        for fold in ["normalized_interval"] if self.compared_as == "INTERVAL" else self.folds:
            compared = builtin(fold, compared)
        # Of a list, because the sort key of a short value is an integer and not a blob.
        sort_key = builtin("create_sort_key", builtin("list_value", compared), "'asc nulls last'")
        return f"({builtin('encode', f'{value}::VARCHAR')} || '\\xFF'::BLOB || {sort_key})"

    def receive(self, sql: str, depth: int) -> str:
        if self.returned_as == NULL_TYPE:
            return sql
        compared_as, returned_as = self.compared_as + "[]" * depth, self.returned_as + "[]" * depth
        return _cast(f"{sql}::{compared_as}", compared_as, returned_as)


def _cast(sql: str, own_type: str, wanted: str) -> str:
    """Only where it is needed: the name of an ENUM lists all its values, which takes long to parse."""
    return sql if own_type == wanted else f"{sql}::{wanted}"


def wire_of(call: Call, domain: str) -> Wire:
    inputs = call.domains[domain]
    if all(isinstance(each.feed, Label) for each in inputs):
        return Wire("VARCHAR", "VARCHAR", ())
    for each in inputs:
        if _LOSES_TYPE_AS_TEXT.search(_QUOTED.sub("", each.column.type)):
            raise InputError(f"column '{each.column.name}' holds a UNION or VARIANT. Cast it to one type in a subquery")
    own = [each for each in inputs if not _is_lookup(each)] or inputs
    returned_as = _common_type(frozenset(map(_value_type, own)))
    # Text in a lookup column is read as the domain's type, like a string literal. So is a float, since
    # comparing as floats could merge keys.
    others = {_value_type(each) for each in inputs if _is_lookup(each)} - {"VARCHAR", *_FLOATS}
    compared_as = _common_type(frozenset({returned_as, *others}))
    folds = {fold for each in inputs for fold in each.column.folds if compared_as == "VARCHAR"}
    return Wire(compared_as, returned_as, tuple(sorted(folds)))


def _is_lookup(each: Input) -> bool:
    return isinstance(each.feed, Key) and each.feed.lookup


def _value_type(each: Input) -> str:
    return each.column.element_type if isinstance(each.feed, KeyList) else each.column.type


@cache
def _common_type(types: frozenset[str]) -> str:
    """The type that a UNION of these would have."""
    known = sorted(types - {NULL_TYPE}) or [NULL_TYPE]
    if len(known) == 1:
        return known[0]
    union = " UNION ALL ".join(f"SELECT NULL::{name} AS value" for name in known)
    with duckdb.connect() as scratch:
        try:
            return str(scratch.execute(f"SELECT typeof(value) FROM ({union})").fetchall()[0][0])
        except duckdb.Error as error:
            raise InputError(
                f"keys of types {' and '.join(known)} cannot be compared. Cast one in a subquery"
            ) from error
