"""How columns become numbers. Training and scoring both go through `Encoded`, so they cannot differ."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.features.parsing import parse, parse_column
from dbmine.features.raw import RawColumn, RawTable
from dbmine.features.types import Family, family_of
from dbmine.runtime import Array, InputError

Kind = Literal["number", "ordinal", "category", "word", "bag"]

_BLOCK_ROWS = 2048  # of a matrix, to stay in the cache while its columns are written


@dataclass(frozen=True)
class Feature:
    """One float64 for each row, by `kind`:

    - number: the value, or NaN for a missing one. It may be infinite.
    - ordinal: the value's place in `levels`, or NaN. Methods treat it as a number.
    - category: the value's place in `levels`, which ends with None if NULL was seen; NaN for an unseen level.
    - word: 1 if the text holds the word `levels[0]`, else 0.

    A bag is the exception: it counts each word of `levels`, in a sparse matrix. `mean` and `scale` describe the finite
    training values.
    """

    column: str
    type: str
    kind: Kind
    levels: tuple[str | None, ...] = ()
    mean: float = 0.0
    scale: float = 1.0
    has_missing: bool = False

    @property
    def name(self) -> str:
        return f"{self.column}:{self.levels[0]}" if self.kind == "word" else self.column

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @cached_property
    def family(self) -> Family:
        return family_of(self.type) or "text"

    def encode(self, raw: RawColumn) -> Array:
        """Any kind but words. `raw` may have another type than in training, as when CSV files are read differently."""
        if self.kind == "number":
            return self._as_number(raw)
        if raw.texts is not None and self.family in ("text", "ordinal"):
            if len(raw.values) < len(raw.texts):
                return self._places_of(raw.texts.take(pa.array(raw.values, mask=raw.values < 0)))
            return raw.per_row(self._places_of(raw.texts), self._null_place)
        return self._places_by_value(raw)

    def is_null(self, raw: RawColumn) -> Array:
        if self.kind == "number":
            return np.isnan(self._as_number(raw))
        if raw.texts is None:
            return np.isnan(raw.values)
        return raw.per_row(np.asarray(raw.texts.is_null()), True)

    def _as_number(self, raw: RawColumn) -> Array:
        family = "number" if self.family in ("text", "ordinal") else self.family
        if raw.texts is not None and family != "duration":
            return raw.per_row(raw.derived(family, lambda texts: parse_column(raw.name, texts, family)), np.nan)
        if {raw.family, family} <= {"number", "boolean"} or raw.family == family:
            return raw.values
        if raw.texts is None and np.isnan(raw.values).all():
            return raw.values
        raise InputError(
            f"column '{raw.name}' is {raw.type[:40]}, but was {self.type} in training. Cast it in a subquery"
        )

    def _places_of(self, texts: Any) -> Array:
        places = pc.index_in(texts, self._level_texts)
        return np.asarray(places.to_numpy(zero_copy_only=False), np.float64)

    def _places_by_value(self, raw: RawColumn) -> Array:
        """Match by value where either side is not text: the level '01' is the number 1, and 'Yes' is true."""
        values = raw.values if raw.texts is None else self._as_number(raw)
        known = parse(self._level_texts, raw.family if raw.texts is None else self.family)
        order = np.argsort(known, kind="stable")
        found = np.append(order, -1)[np.searchsorted(known[order], values)]
        places = np.where(np.append(known, np.nan)[found] == values, found, np.nan)
        places[self.is_null(raw)] = self._null_place
        return places

    @cached_property
    def _level_texts(self) -> Any:
        return pa.array(self.levels, pa.large_string())

    @property
    def _null_place(self) -> float:
        return len(self.levels) - 1 if self.levels and self.levels[-1] is None else np.nan


@dataclass(frozen=True)
class Encoding:
    features: tuple[Feature, ...]
    bags: tuple[Feature, ...] = ()

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(feature.column for feature in (*self.features, *self.bags)))

    @cached_property
    def number_keys(self) -> list[object]:
        """What each feature's column is known by in a `RawTable`'s block, if it can be taken from there as it is."""
        return [(each.column.lower(), each.family) if each.kind == "number" else None for each in self.features]

    @property
    def bag_width(self) -> int:
        return sum(len(bag.levels) for bag in self.bags)


class Encoded:
    """Rows under an encoding. Each view is made when first asked for, and must not be written to."""

    def __init__(self, encoding: Encoding, raw: RawTable) -> None:
        self.encoding = encoding
        self.features = encoding.features
        self.raw = raw
        self._views: dict[str, Any] = {}  # not cached_property, whose one lock would make all threads take turns

    def __len__(self) -> int:
        return len(self.raw)

    def take(self, rows: Array | slice) -> "Encoded":
        return Encoded(self.encoding, self.raw.take(rows))

    def column(self, index: int) -> Array:
        feature = self.features[index]
        if feature.kind != "word":
            return feature.encode(self.raw[feature.column])
        if (key := f"words of {feature.column}") not in self._views:
            self._views[key] = self._words_in(feature.column)
        return np.asarray(self._views[key][feature.levels[0]], np.float64)

    @property
    def columns(self) -> list[Array]:
        """An array for each feature. A number column is not copied."""
        if "columns" not in self._views:
            self._views["columns"] = [self.column(index) for index in range(len(self.features))]
        return self._views["columns"]  # type: ignore[no-any-return]

    @property
    def matrix(self) -> Array:
        """The same, row by row in one C-ordered array."""
        if "matrix" not in self._views:
            self._views["matrix"] = self._stacked() if self.raw.block is None else self._from_block(self.raw.block)
        return self._views["matrix"]  # type: ignore[no-any-return]

    @property
    def bags(self) -> Any:
        """The word counts of all bags side by side, as a SciPy CSR array. The encoding must have a bag."""
        from scipy.sparse import hstack

        from dbmine.features.words import word_counts

        return hstack([word_counts(self.raw[bag.column], bag.levels) for bag in self.encoding.bags], format="csr")

    def _words_in(self, column: str) -> dict[str | None, Array]:
        from dbmine.features.words import word_counts

        words = tuple(each.levels[0] for each in self.features if each.kind == "word" and each.column == column)
        return dict(zip(words, (word_counts(self.raw[column], words) > 0).T.toarray(), strict=True))

    def _stacked(self) -> Array:
        matrix, columns = np.empty((len(self), len(self.features))), self.columns
        for start in range(0, len(self), _BLOCK_ROWS):
            for index, column in enumerate(columns):
                matrix[start : start + _BLOCK_ROWS, index] = column[start : start + _BLOCK_ROWS]
        return matrix

    def _from_block(self, block: Array) -> Array:
        places = [self.raw.places.get(key, -1) for key in self.encoding.number_keys]
        matrix = block.take(places, axis=1)
        for index, place in enumerate(places):
            if place < 0:
                matrix[:, index] = self.column(index)
        return matrix
