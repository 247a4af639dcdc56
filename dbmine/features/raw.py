"""Columns as they arrive, before anything has been learned from them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from dbmine.features.types import Family, family_of
from dbmine.runtime import Array, InputError
from dbmine.runtime.disk import blocks
from dbmine.runtime.quoting import literal

Derived = TypeVar("Derived")


@dataclass
class RawColumn:
    """Numbers, or else `texts`: an Arrow array that `values` indexes, with -1 for NULL.

    `values` is a `DiskArray` if its relation has spilled. Then `take` a block or a sample before anything else.
    """

    name: str
    type: str
    values: Array
    texts: Any = None
    _derived: dict[object, Any] = field(default_factory=dict)

    @property
    def family(self) -> Family:
        return family_of(self.type) or "text"

    def take(self, rows: Array | slice) -> "RawColumn":
        return replace(self, values=self.values[rows])

    def pieces(self) -> Iterator["RawColumn"]:
        return map(self.take, blocks(len(self.values)))

    def derived(self, key: object, derive: Callable[[Any], Derived]) -> Derived:
        """Something made from `texts` alone, kept for all folds and pieces of the column."""
        if key not in self._derived:
            self._derived[key] = derive(self.texts)
        return self._derived[key]  # type: ignore[no-any-return]

    def per_row(self, per_text: Array, for_null: float) -> Array:
        return np.append(per_text, for_null)[self.values]


class RawTable:
    """`block` may hold the number columns row by row, at the `places` of their lower-case names and families."""

    def __init__(
        self,
        count: int,
        columns: Iterable[RawColumn],
        block: Array | None = None,
        places: Mapping[object, int] | None = None,
    ) -> None:
        self.count = count
        self.columns = {column.name.lower(): column for column in columns}
        self.block = block
        self.places = places or {}

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, name: str) -> RawColumn:
        return self.columns[name.lower()]

    def take(self, rows: Array | slice) -> "RawTable":
        count = len(range(self.count)[rows]) if isinstance(rows, slice) else len(rows)
        block = None if self.block is None else self.block[rows]
        return RawTable(count, (column.take(rows) for column in self.columns.values()), block, self.places)

    def replaced(self, column: RawColumn) -> "RawTable":
        return RawTable(self.count, [*self.columns.values(), column])


def require_columns(wanted: Iterable[str], present: Iterable[str]) -> None:
    known = {name.lower() for name in present}
    if absent := [literal(name) for name in wanted if name.lower() not in known]:
        raise InputError(
            f"t lacks the model's column{'s' * (len(absent) > 1)} {', '.join(absent)}. Add or rename "
            f"{'them' if len(absent) > 1 else 'it'} in a subquery; a list, struct or BLOB does not count"
        )
