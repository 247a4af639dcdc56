"""A decision table as a matrix of small numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.runtime import Array, Work

UNKNOWN = 0
"""The value that tells no two rows apart."""


@dataclass(frozen=True)
class DecisionTable:
    """The distinct rows, sorted by decision and then by value, so that nothing depends on how the rows arrived."""

    values: Array  # one row an attribute; a key's code plus one, and UNKNOWN or the attribute's last number for NULL
    levels: Array  # for each attribute, a bound above its values
    decisions: Array
    counts: Array  # how many rows of the input each row stands for

    @property
    def attribute_count(self) -> int:
        return len(self.values)

    def __len__(self) -> int:
        return len(self.decisions)


def decision_table(
    columns: Sequence[Array], sizes: Sequence[int], decisions: Array, null_is_value: bool, work: Work
) -> DecisionTable:
    """From columns of codes that are below their `sizes`, and -1 for NULL. There must be a row."""
    levels = [size + 2 for size in sizes]
    kind = np.dtype(np.uint8 if max(levels, default=0) <= 256 else np.int32)
    work.need(len(decisions) * (2 * kind.itemsize * len(columns) + 48))
    values = np.empty((len(columns), len(decisions)), kind)
    for row, column, size in zip(values, columns, sizes, strict=True):
        np.add(column, 1, out=row, casting="unsafe")
        if null_is_value:
            row[column < 0] = size + 1
    ranks, examples = distinct_rows([decisions, *values], [int(decisions.max()) + 1, *levels], len(decisions), work)
    return DecisionTable(values.take(examples, 1), np.array(levels, np.int64), decisions[examples], np.bincount(ranks))


def distinct_rows(columns: Sequence[Array], levels: Sequence[int], count: int, work: Work) -> tuple[Array, Array]:
    """Each row's rank among the distinct rows, and a row of each rank. Columns are packed into one sort key."""
    keys, bound = np.zeros(count, np.int64), 1
    for column, level in zip(columns, map(int, levels), strict=True):
        work.check()
        if bound * level >= 2**63:
            keys, examples = _ranked(keys)
            if (bound := len(examples)) == count:
                return keys, examples
        keys *= level
        keys += column
        bound *= level
    return _ranked(keys)


def _ranked(keys: Array) -> tuple[Array, Array]:
    order = keys.argsort()
    in_order = keys[order]
    is_first = np.ones(len(keys), bool)
    is_first[1:] = in_order[1:] != in_order[:-1]
    keys[order] = is_first.cumsum() - 1
    return keys, order[is_first]
