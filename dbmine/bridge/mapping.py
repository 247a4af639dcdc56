"""Streaming rows through something that a step has loaded, such as a model, in constant memory.

The step returns the handle that `Context.publish` gave it. The query joins that handle to its rows and selects
`mapped(handle, ...)`, since any other constant argument would be copied for each row.
"""

import itertools
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from dbmine.runtime import Array, Cancelled, InputError, Work
from dbmine.runtime.quoting import builtin

Mapper: TypeAlias = Callable[[int, list[Any]], tuple[Array, Array, Array]]
"""From a row count and Arrow arrays to float64 `first` and `second`, and a matrix `rest`. NaN in `first` is NULL."""

UDF = "__dbmine_map"
SQL_TYPE = "STRUCT(first DOUBLE, second DOUBLE, rest DOUBLE[], error VARCHAR)"
_FIELDS = {"first": pa.float64(), "second": pa.float64(), "rest": pa.large_list(pa.float64()), "error": pa.string()}

_handles = itertools.count(1)
_published: weakref.WeakValueDictionary[int, "Published"] = weakref.WeakValueDictionary()


class Published:
    def __init__(self, function: str, mapper: Mapper, work: Work) -> None:
        self.function = function
        self.mapper = mapper
        self.work = work
        self.handle = next(_handles)
        _published[self.handle] = self


def mapped(handle: str, *columns: str) -> str:
    """A struct of the mapper's answers. Name it in a subquery, and filter the query around that by `succeeded`."""
    return builtin(UDF, handle, *columns)


def succeeded(answer: str) -> str:
    return f"CASE WHEN {answer}.error IS NULL THEN true ELSE {builtin('error', f'{answer}.error')} END"


def apply(handle: int, count: int, columns: list[Any], word_error: Callable[[str, object], str]) -> Any:
    if (published := _published.get(handle)) is None:
        return _failed(count, "too many cursors have left results unread. Call dbmine.register(cursor)")
    try:
        published.work.check()
        first, second, rest = published.mapper(count, columns)
    except (InputError, Cancelled) as error:
        return _failed(count, word_error(published.function, str(error) or "interrupted"))
    lists = pa.LargeListArray.from_arrays(np.arange(count + 1) * rest.shape[1], _doubles(rest))
    is_null = np.isnan(first)
    arrays = [_doubles(first), _doubles(second), lists, pa.nulls(count, pa.string())]
    return pa.StructArray.from_arrays(arrays, list(_FIELDS), mask=pa.array(is_null) if is_null.any() else None)


def _doubles(values: Array) -> Any:
    values = np.ascontiguousarray(values, np.float64)
    return pa.Array.from_buffers(pa.float64(), values.size, [None, pa.py_buffer(values)])


def _failed(count: int, message: str) -> Any:
    return pa.array([{"error": message}] * count, pa.struct(_FIELDS))
