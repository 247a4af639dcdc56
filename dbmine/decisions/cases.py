"""Case-based reasoning's retrieval: Gower's similarity over mixed, weighted columns."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from dbmine.decisions.weights import shares
from dbmine.features.encoding import Feature
from dbmine.features.learning import learn_encoding
from dbmine.features.neighbours import Neighbours
from dbmine.features.raw import RawColumn, RawTable
from dbmine.runtime import Array, Work

_FAR = 1e100  # stands for infinity, whose differences would be NaN
_UNSEEN_LEVEL = -1


def most_similar(
    cases: RawTable, queries: RawTable, k: int, named: Collection[str], weights: Mapping[str, float], work: Work
) -> tuple[Array, Array, Array]:
    """The queries that have a value to compare, and for each of them its cases and their similarities, best first.

    Constants and text that never repeats are compared only if they are `named`, or if there is nothing else.
    Text that never repeats is a category after all if a query has one of its values.
    """
    features = learn_encoding(cases, work, keep_all=True).features
    if others := [column for column in cases.columns.values() if column.name not in named]:
        kept = {*named, *learn_encoding(RawTable(len(cases), others), work).columns}
        kept |= {column.name for column in others if _is_asked_for(column, queries[column.name])}
        features = tuple(feature for feature in features if feature.column in kept) or features
    share = np.array([*shares({each.column: weights.get(each.column, 1) for each in features}).values()])
    work.need(16 * len(features) * (len(cases) + len(queries)))
    columns = work.map(lambda each: _on_one_scale(each, cases[each.column], queries[each.column]), features)
    case_rows, query_rows = (np.column_stack(side) for side in zip(*columns, strict=True))
    del columns
    known = np.where(np.isnan(query_rows), 0, share).cumsum(1)[:, -1]  # summed in the search's own order
    asked = np.flatnonzero(known)
    found = Neighbours(case_rows, work, share).nearest(query_rows[asked], k, work)
    return asked, found.cases, 1 - found.distances / known[asked, None]


def _is_asked_for(cases: RawColumn, queries: RawColumn) -> bool:
    if cases.texts is None or queries.texts is None or len(cases.texts) < 2:
        return False
    return bool(pc.any(pc.is_in(cases.texts, queries.texts)).as_py())


def _on_one_scale(feature: Feature, cases: RawColumn, queries: RawColumn) -> tuple[Array, Array]:
    """Numbers as shares of the cases' range, and levels as integers. NULL is NaN."""
    if feature.is_category:
        if cases.texts is not None:  # rare levels are noise to a model, but they are what makes a case similar
            feature = replace(feature, levels=tuple(cases.texts.to_pylist()))
        return _levels(feature, cases), _levels(feature, queries)
    known, asked = feature.encode(cases), feature.encode(queries)
    is_finite = np.isfinite(known)
    low, high = known.min(where=is_finite, initial=np.inf), known.max(where=is_finite, initial=-np.inf)
    low, span = (low, high - low) if high > low else (low if high == low else 0, 1 / _FAR)
    with np.errstate(over="ignore"):
        return ((known - low) / span).clip(-_FAR, _FAR), ((asked - low) / span).clip(-_FAR, _FAR)


def _levels(feature: Feature, raw: RawColumn) -> Array:
    return np.where(feature.is_null(raw), np.nan, np.nan_to_num(feature.encode(raw), nan=_UNSEEN_LEVEL))
