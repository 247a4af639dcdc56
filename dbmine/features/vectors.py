"""Features of rows that stream past a vector at a time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dbmine.bridge import Column, builtin, identifier
from dbmine.features.types import family_of, is_textual, number_sql

if TYPE_CHECKING:
    from dbmine.features.raw import RawTable


class VectorLayout:
    """All numbers travel as one list, which Arrow hands over as a matrix, and each text column by itself.

    A list column travels as JSON text.
    """

    def __init__(self, columns: Sequence[Column]) -> None:
        self.texts = [column for column in columns if is_textual(column.type) or column.is_list]
        self.numbers = [column for column in columns if not (is_textual(column.type) or column.is_list)]
        self._places: dict[object, int] = {
            (each.name.lower(), family_of(each.type)): place for place, each in enumerate(self.numbers)
        }

    def sql(self, alias: str, wanted: str) -> list[str]:
        """The UDF's arguments. `wanted` is a list of a BOOLEAN for each of `texts`; the others are not copied."""
        nan = "'NaN'::DOUBLE"
        numbers = [number_sql(f"{alias}.{identifier(each.name)}", each.type) for each in self.numbers]
        texts = []
        for place, column in enumerate(self.texts, 1):
            sql = f"{alias}.{identifier(column.name)}"
            sql = builtin("to_json", sql) if column.is_list else sql
            texts.append(f"CASE WHEN {wanted}[{place}] THEN {sql}::VARCHAR END")
        return [builtin("list_value", *[f"coalesce({number}, {nan})" for number in numbers] or [nan]), *texts]

    def read(self, count: int, vectors: Sequence[Any]) -> "RawTable":
        from dbmine.features.raw import RawColumn, RawTable

        first, width = vectors[0].offsets[0].as_py(), max(len(self.numbers), 1)
        block, rows = (
            vectors[0].values.to_numpy()[first : first + count * width].reshape(count, width),
            np.arange(count),
        )
        numbers = [RawColumn(each.name, each.type, block[:, place]) for place, each in enumerate(self.numbers)]
        texts = [
            RawColumn(each.name, each.type, rows, text) for each, text in zip(self.texts, vectors[1:], strict=True)
        ]
        return RawTable(count, [*numbers, *texts], block, self._places)
