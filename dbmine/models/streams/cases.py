"""A stream's rows in the columns and types that it began with, whichever call they came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.features.encoding import Feature
from dbmine.features.raw import RawColumn, RawTable
from dbmine.features.types import is_textual
from dbmine.models.stored import Stored
from dbmine.runtime import Array
from dbmine.runtime.arrays import nulls_for_nan

Columns = Sequence[tuple[str, str]]  # each name and SQL type

_LARGEST = np.finfo(np.float64).max  # stands in for infinity, which JSON lacks


@dataclass(frozen=True)
class Cases:
    columns: Columns
    values: list[Any]  # for each column, float64 or Arrow text
    target: Array

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: slice) -> "Cases":
        return Cases(self.columns, [each[rows] for each in self.values], self.target[rows])

    def __add__(self, later: "Cases") -> "Cases":
        pairs = zip(self.values, later.values, strict=True)
        values = [np.concatenate(pair) if isinstance(pair[0], np.ndarray) else pa.concat_arrays(pair) for pair in pairs]
        return Cases(self.columns, values, np.concatenate([self.target, later.target]))

    @classmethod
    def none(cls, columns: Columns) -> Self:
        values = [pa.array([], pa.large_string()) if is_textual(kind) else np.empty(0) for _, kind in columns]
        return cls(columns, values, np.empty(0, np.int32))

    @classmethod
    def of(cls, columns: Columns, raw: RawTable, target: Array) -> Self:
        return cls(columns, [_as_type(raw[name], kind) for name, kind in columns], target)

    def raw(self) -> RawTable:
        pairs = zip(self.columns, self.values, strict=True)
        return RawTable(len(self), [RawColumn(*column, *_coded(values)) for column, values in pairs])

    def fields(self) -> dict[str, Any]:
        values = [each if isinstance(each, np.ndarray) else each.to_pylist() for each in self.values]
        pairs = zip(self.columns, values, strict=True)
        columns = [{"column": name, "type": kind, "values": own} for (name, kind), own in pairs]
        return {"columns": columns, "target": self.target}

    @classmethod
    def load(cls, stored: Stored, classes: int) -> Self:
        target, children = stored.integers("target", None, below=classes), stored.children("columns")
        columns = [(each.text("column"), each.text("type")) for each in children]
        values = [
            pa.array(each.texts("values"), pa.large_string())
            if is_textual(each.text("type"))
            else each.floats("values", None, gaps=True)
            for each in children
        ]
        stored.require(all(len(each) == len(target) for each in values), "values")
        return cls(columns, values, target)


def _as_type(raw: RawColumn, kind: str) -> Any:
    if not is_textual(kind):
        return np.clip(Feature(raw.name, kind, "number").encode(raw), -_LARGEST, _LARGEST)
    if raw.texts is not None:
        return raw.texts.cast(pa.large_string())
    numbers = nulls_for_nan(raw.values)
    return (numbers.cast(pa.bool_()) if raw.family == "boolean" else numbers).cast(pa.large_string())


def _coded(values: Any) -> tuple[Any, ...]:
    if isinstance(values, np.ndarray):
        return (values,)
    texts = values.unique().drop_null().sort()
    return np.array(pc.index_in(values, texts).fill_null(-1)), texts
