"""Pawlak's lower and upper approximations of each decision, as numbers of rows."""

import numpy as np

from dbmine.rough.pairs import Pairs
from dbmine.rough.table import DecisionTable, distinct_rows
from dbmine.runtime import Array, Lists, Work


def approximation_sizes(table: DecisionTable, work: Work) -> tuple[Array, Array]:
    """For each decision, the rows that look like its rows only, and those that look like any of its rows."""
    confused = Pairs.of(table, work).alike_in(range(table.attribute_count), work)
    certain = table.counts.copy()
    certain[confused.rows] = 0

    # A granule is the rows that are equal in every attribute. It is in an upper approximation whole or not at all.
    granules, _ = distinct_rows(list(table.values), table.levels.tolist(), len(table), work)
    sides, decision_count = confused.sides(), int(table.decisions[-1]) + 1
    granule_sides, side_granules = np.divmod(_distinct(sides * len(table) + granules[confused.rows]), len(table))
    owners, decisions = np.divmod(_distinct(sides * decision_count + table.decisions[confused.rows]), decision_count)
    side_decisions = Lists(np.searchsorted(owners, np.arange(len(confused.bounds))), decisions)
    work.need(48 * int(np.diff(side_decisions.offsets)[granule_sides ^ 1].sum()), "pass fewer decisions or NULLs")
    facing = side_decisions.take(granule_sides ^ 1)
    possible = np.repeat(side_granules, np.diff(facing.offsets)) * decision_count + facing.values
    granule, decision = np.divmod(
        _distinct(np.concatenate([granules * decision_count + table.decisions, possible])), decision_count
    )
    upper = np.bincount(decision, np.bincount(granules, table.counts)[granule])
    return np.bincount(table.decisions, certain).astype(np.int64), upper.astype(np.int64)


def _distinct(numbers: Array) -> Array:
    """As np.unique, whose hashing is many times slower on millions of distinct numbers."""
    numbers.sort()
    return numbers.compress(np.diff(numbers, prepend=-1) != 0)
