"""Predicting a column's missing values from the other columns, with the learners of `train`."""

from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.features.encoding import Feature
from dbmine.features.raw import RawColumn, RawTable
from dbmine.features.shuffling import rows_with_least
from dbmine.models.fitting import Examples, Problem, fit
from dbmine.runtime import Array, Work

_TRAINING_ROWS = 100_000
_CLASSES = 50  # the commonest are the candidates


def predicted_fills(raw: RawTable, column: RawColumn, as_number: bool, seed: int, work: Work) -> tuple[Array, Array]:
    """The rows where the column is missing, and for each a number, or else one of the column's `values`."""
    if as_number:
        values = Feature(column.name, column.type, "number").encode(column)
    else:
        values = column.values if column.texts is None else np.where(column.values < 0, np.nan, column.values)
    gaps, known = np.flatnonzero(np.isnan(values)), np.flatnonzero(np.isfinite(values))
    if len(gaps) == 0 or len(known) == 0:
        return gaps[:0], values[:0]
    target, classes = values[known], np.empty(0)
    if not as_number:
        levels, counts = np.unique(target, return_counts=True)
        classes = np.sort(levels[np.argsort(-counts, kind="stable")[: _CLASSES if counts.max() > 1 else 1]])
        known = known[np.isin(target, classes)]
        target = np.searchsorted(classes, values[known]).astype(np.int32)
    others = RawTable(len(raw), [each for each in raw.columns.values() if each is not column])
    examples = Examples(others.take(known), target, None).with_keys(seed, work)
    examples = examples.take(rows_with_least(examples.keys, _TRAINING_ROWS))
    problem = Problem(column.name, column.type, tuple(map(str, classes)), None, seed)
    algorithm = "cart" if len(classes) > 2 else "boosting"  # which would grow a tree a class in each round
    model = fit(problem, examples, algorithm, {}, work)
    outputs = model.all_outputs(others.take(gaps), work)
    return gaps, np.clip(outputs[:, 0], target.min(), target.max()) if as_number else classes[model.choices(outputs)]


def scattered(count: int, rows: Array, values: Array, texts: Any = None) -> Any:
    """An Arrow array that is NULL but in `rows`. With `texts`, the values are places in it."""
    spread, is_null = np.zeros(count, np.float64 if texts is None else np.int32), np.ones(count, bool)
    spread[rows], is_null[rows] = values, False
    array = pa.array(spread, mask=is_null)
    return array if texts is None else pa.DictionaryArray.from_arrays(array, texts)
