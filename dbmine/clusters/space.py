"""How a table's rows become points. A model keeps its space, so new rows are measured as the old ones were."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, cast, get_args

import numpy as np
import orjson
import pyarrow as pa

from dbmine.clusters.options import Distance, Metric
from dbmine.clusters.points import Points, Sets, Strings, Vectors
from dbmine.features.design import Design
from dbmine.features.encoding import Encoded, Encoding, Feature
from dbmine.features.learning import learn_encoding
from dbmine.features.raw import RawColumn, RawTable
from dbmine.models.stored import Stored
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.disk import blocks, edited, empty_beside, is_on_disk, pieces_of

_PIECE_VALUES = 1 << 17
_LARGEST = 1e100  # so that sums of squares stay finite


@dataclass(frozen=True)
class Space:
    """A row's columns in `Design`, unscaled, less `origins` and times `factors`.

    Under 'lcs' and 'jaccard', and for a list of numbers, the encoding names one column, which is read whole.
    For such a list, `origins` only fill the gaps.
    """

    encoding: Encoding
    distance: Distance
    origins: Array = field(default_factory=lambda: np.empty(0))
    factors: Array = field(default_factory=lambda: np.empty(0))
    is_list: bool = False

    @property
    def width(self) -> int:
        """Of a vector. The cosine distance adds a column, in which a vector of zeros is 1."""
        return max(len(self.origins), 1) + (self.distance.metric == "cosine")

    def points(self, raw: RawTable, work: Work) -> Points:
        if self.distance.metric == "lcs":
            return Strings(_texts(self._only(raw)).fill_null(""))
        if self.distance.metric == "jaccard":
            lists = _lists(self._only(raw))
            return Sets.of([[_spelt(item) for item in each if item is not None] for each in lists])
        first = next(iter(raw.columns.values())).values if raw.columns else range(len(raw))
        if not is_on_disk(first):
            work.need(8 * len(raw) * (self.width + 6), "exclude text columns that have many values")
        values = empty_beside(first, (np.float64, (self.width,)), work)

        def fill(rows: slice) -> None:
            with edited(rows, values) as [own]:
                self._fill(raw.take(rows), own)

        work.map(fill, list(blocks(len(raw), max(_PIECE_VALUES // self.width, 256))))
        return self._vectors(values)

    def _vectors(self, values: Array) -> Vectors:
        return Vectors(values, self.distance.order, self.distance.metric == "cosine")

    def _only(self, raw: RawTable) -> RawColumn:
        column = raw[self.encoding.columns[0]]
        if column.texts is None:
            if np.isnan(column.values).all():  # a column of plain NULLs has no type
                return RawColumn(column.name, "VARCHAR", np.full(len(raw), -1), pa.array([], pa.large_string()))
            raise InputError(f"column '{column.name}' must be {'a list' if self.is_list else 'text'}, as in training")
        return column

    @cached_property
    def _design(self) -> Design:
        return Design(self.encoding, scaled=False)

    def _fill(self, raw: RawTable, out: Array) -> None:
        own = out[:, : len(self.origins)]
        out[:, len(self.origins) :] = 0
        is_cosine = self.distance.metric == "cosine"
        if self.is_list:
            values = _number_lists(self._only(raw), len(self.origins))
            values = np.where(np.isfinite(values), values, self.origins)
        else:
            values = self._design.matrix(Encoded(self.encoding, raw))
        with np.errstate(over="ignore"):
            if not is_cosine and not self.is_list:  # moving the origin would change the angles
                values -= self.origins
            values *= self.factors
        np.clip(values, -_LARGEST, _LARGEST, out=own)
        if is_cosine:
            out[:, -1] = ~own.any(axis=1)
            out /= np.abs(out).max(axis=1, keepdims=True)
            out /= np.linalg.norm(out, axis=1, keepdims=True)

    def fields(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("origins", "factors", "is_list")}
        return {"metric": self.distance.metric, "p": self.distance.p, **own}

    @classmethod
    def load(cls, stored: Stored, encoding: Encoding) -> Self:
        distance = Distance(cast(Metric, stored.text("metric", get_args(Metric))), stored.number("p", 1))
        is_list = stored.flag("is_list")
        is_whole = is_list or not distance.has_vectors
        stored.require(not is_whole or len(encoding.features) == 1, "features")
        origins = stored.floats("origins", None if is_whole else Design(encoding).width)
        stored.require((np.abs(origins) <= _LARGEST).all(), "origins")
        return cls(encoding, distance, origins, stored.floats("factors", len(origins), least=0), is_list)

    def load_points(self, stored: Stored, key: str) -> Points:
        if self.distance.has_vectors:
            values = stored.floats(key, None, self.width)
            stored.require((np.abs(values) <= 2 * _LARGEST).all(), key)
            return self._vectors(values)
        if self.distance.metric == "lcs":
            stored.require(None not in stored.texts(key), key)
            return Strings(pa.array(stored.texts(key), pa.large_string()))
        lists: Any = stored.fields.get(key)
        stored.require(isinstance(lists, list) and all(isinstance(each, list) for each in lists), key)
        stored.require(all(isinstance(item, str) for each in lists for item in each), key)
        return Sets.of(lists)


def learn_space(raw: RawTable, distance: Distance, *, scale: bool, keep_all: bool, work: Work) -> Space:
    """With `scale`, each feature has a variance of 1. Without, two levels of a category are 1 apart."""
    first = next(iter(raw.columns.values()))
    is_list = first.type.endswith("]")
    if is_list or not distance.has_vectors:
        encoding = Encoding((Feature(first.name, "VARCHAR", "category"),))
        if not distance.has_vectors:
            return Space(encoding, distance, is_list=is_list)
        values = np.ma.masked_invalid(_number_lists(first, None)).clip(-_LARGEST, _LARGEST)
        return Space(encoding, distance, values.mean(axis=0).filled(0), np.ones(values.shape[1]), True)
    encoding = learn_encoding(raw, work, keep_all=keep_all)
    if not any(each.levels or not each.is_category for each in encoding.features):
        _refuse_unique_text(raw)
    origins, factors, order = [np.empty(0)], [np.empty(0)], distance.order
    for feature in encoding.features:
        if feature.is_category:
            spread = _spread(feature, raw[feature.column]) if scale else 2 ** (1 / order)
            origins.append(np.zeros(len(feature.levels)))
            factors.append(np.full(len(feature.levels), 1 / spread * (2 ** (0.5 - 1 / order) if scale else 1)))
        else:
            origins.append(np.clip([feature.mean * scale], -_LARGEST, _LARGEST))
            factors.append(np.array([min(1 / feature.scale, 1e300) if scale else 1.0]))
    return Space(encoding, distance, np.concatenate(origins), np.concatenate(factors))


def _refuse_unique_text(raw: RawTable) -> None:
    """Constant columns alone make one cluster, but text that never repeats was surely meant to be compared."""
    for column in raw.columns.values():
        if column.texts is not None and any((own != column.values[:1]).any() for own in pieces_of(column.values)):
            raise InputError(
                f"no feature is left, since the text in '{column.name}' never repeats. To compare its spelling, "
                "use 'kmedoids', 'hierarchical' or 'grgpf' with params := {'metric': 'lcs'}"
            )


def _spread(feature: Feature, raw: RawColumn) -> float:
    """The root of the summed variances of a category's 0-or-1 columns."""
    shares = np.zeros(len(feature.levels))
    for places in map(feature.encode, raw.pieces()):
        shares += np.bincount(places[~np.isnan(places)].astype(np.int64), minlength=len(shares))
    shares /= len(raw.values)
    return math.sqrt(float((shares * (1 - shares)).sum())) or 1.0


def _texts(column: RawColumn) -> Any:
    return column.texts.take(pa.array(column.values, mask=column.values < 0)).cast(pa.large_string())


def _lists(column: RawColumn) -> list[list[Any]]:
    """A list column travels as JSON text, in which DuckDB writes NaN and Infinity as words."""
    import json

    def parsed(text: str | None) -> Any:
        try:
            return orjson.loads(text or "[]")
        except orjson.JSONDecodeError:
            return json.loads(text or "", parse_constant=lambda _: None)

    try:
        lists = [parsed(text) for text in _texts(column).to_pylist()]
    except ValueError:
        lists = [None]
    if not all(isinstance(each, list) for each in lists):
        raise InputError(f"column '{column.name}' must be a list, as in training")
    return lists


def _spelt(item: object) -> str:
    return item if isinstance(item, str) else orjson.dumps(item).decode()


def _number_lists(column: RawColumn, width: int | None) -> Array:
    """NaN for what is NULL."""
    lists = _lists(column)
    lengths = {len(each) for each in lists if each} | ({width} if width else set())
    if len(lengths) > 1:
        raise InputError(
            f"the lists in '{column.name}' have {min(lengths)} and {max(lengths)} numbers. Give them one length, "
            "or compare them as sets with params := {'metric': 'jaccard'}"
        )
    gap = [math.nan] * max(lengths, default=1)
    try:
        return np.array([each or gap for each in lists], np.float64).reshape(len(lists), len(gap))
    except (TypeError, ValueError):
        raise InputError(f"column '{column.name}' must be a list of numbers, as in training") from None
