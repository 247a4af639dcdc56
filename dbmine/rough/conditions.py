"""Writing rules as SQL predicates."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.bridge import Column, identifier, literal
from dbmine.runtime import Array, Lists

_EXACT_AS_DOUBLE = re.compile(r"-?[\d.]{1,16}")
_NESTED = ("STRUCT", "MAP", "UNION", "TUPLE")


def equality(column: Column, text: str | None) -> str:
    """A test for the value that has this text. DuckDB reads a quoted literal as the column's own type."""
    name = identifier(column.name)
    if text is None:
        return f"{name} IS NULL"
    is_exact_number = column.is_number and column.type not in ("FLOAT", "DOUBLE", "BIGNUM")
    if is_exact_number or column.type == "BOOLEAN" or (column.type == "DOUBLE" and _EXACT_AS_DOUBLE.fullmatch(text)):
        return f"{name} = {text}"
    value = literal(text)
    if "\0" in text:  # an expression, which DuckDB does not read as the column's type
        value = f"cast_to_type({value}, {name})"
    is_nested = column.is_list or column.type.startswith(_NESTED)
    return f"{name} {'IS NOT DISTINCT FROM' if is_nested else '='} {value}"


class Conditions:
    """Joins tests of attributes with AND. A test is written when it is first used."""

    def __init__(self, columns: Sequence[Column], texts: Sequence[Any]) -> None:
        self._columns = columns
        self._texts = texts
        self._stride = max(map(len, texts), default=0) + 1
        self._tests: dict[int, str] = {}

    def write(self, attributes: Lists, codes: Array) -> Any:
        """`codes` has a value for each of `attributes.values`: its place in the texts, or past them for NULL."""
        import pyarrow.compute as pc

        keys = pa.array(attributes.values.astype(np.int64) * self._stride + codes).dictionary_encode()
        tests = pa.array(map(self._test, keys.dictionary.to_pylist()), pa.large_string()).take(keys.indices)
        joined = pc.binary_join(pa.LargeListArray.from_arrays(attributes.offsets, tests), _text(" AND "))
        is_empty = np.diff(attributes.offsets) == 0
        return pc.if_else(is_empty, _text("true"), joined) if is_empty.any() else joined

    def _test(self, key: int) -> str:
        if key not in self._tests:
            attribute, code = divmod(key, self._stride)
            texts = self._texts[attribute]
            self._tests[key] = equality(self._columns[attribute], texts[code].as_py() if code < len(texts) else None)
        return self._tests[key]


def _text(value: str) -> Any:
    return pa.scalar(value, pa.large_string())
