"""Saaty's analytic hierarchy process: weights from ratios between pairs, multiplied down a hierarchy."""

from collections.abc import Callable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.blas import one_blas_thread

NO_PARENT = -1
Namer = Callable[[int], str]

# The mean consistency index of random matrices of 1, 2, 3, ... items (Saaty, 2005).
_RANDOM_INDEX = (0, 0, 0.52, 0.89, 1.11, 1.25, 1.35, 1.40, 1.45, 1.49, 1.52, 1.54, 1.56, 1.58, 1.59)
_ROUNDING = 1.45  # how far a pair's two ratios may be from reciprocal, as when 1/7 is written 0.1


class Comparisons(NamedTuple):
    """To `voter`, `first` is worth `ratio` times `second`. A ratio of NaN is a pair that was not compared."""

    parent: Array
    voter: Array
    first: Array
    second: Array
    ratio: Array


class Priority(NamedTuple):
    parent: int
    item: int
    weight: float
    global_weight: float
    consistency_ratio: float


@dataclass(frozen=True)
class _Level:
    """The items under one parent."""

    weights: dict[int, float]
    consistency_index: float

    @property
    def random_index(self) -> float:
        size = len(self.weights)
        if size <= len(_RANDOM_INDEX):
            return _RANDOM_INDEX[size - 1]
        return (1.7699 * size - 4.3513) / (size - 1)  # Alonso and Lamata's fit


@one_blas_thread()
def priorities(comparisons: Comparisons, name: Namer, work: Work) -> list[Priority]:
    """Each parent's items, from the goal down, and then the totals of the items that are no parents."""
    order = np.lexsort(comparisons[3::-1])
    parents, starts = np.unique(comparisons.parent[order], return_index=True)
    levels: dict[int, _Level] = {}
    for parent, rows in zip(parents.tolist(), np.split(order, starts[1:]), strict=True):
        work.progress(len(levels), len(parents), "parents")
        try:
            levels[parent] = _level(Comparisons(*(column[rows] for column in comparisons)), name, work)
        except InputError as error:
            raise InputError(f"under {name(parent)}, {error}" if parent != NO_PARENT else str(error)) from error

    from_goal = _from_goal_down(levels, name)
    totals, found, index, random_index = {from_goal[0]: 1.0}, [], 0.0, 0.0
    for parent in from_goal:
        level, share = levels[parent], totals.pop(parent)
        index, random_index = index + share * level.consistency_index, random_index + share * level.random_index
        ratio = level.consistency_index / (level.random_index or 1)
        for item, weight in _heaviest_first(level.weights):
            totals[item] = totals.get(item, 0) + share * weight
            found.append(Priority(parent, item, weight, share * weight, ratio))
    if NO_PARENT not in levels:
        ratio = index / (random_index or 1)
        found += [Priority(NO_PARENT, item, total, total, ratio) for item, total in _heaviest_first(totals)]
    return found


def _heaviest_first(weights: dict[int, float]) -> list[tuple[int, float]]:
    return sorted(weights.items(), key=lambda entry: (-round(entry[1], 12), entry[0]))


def _from_goal_down(levels: dict[int, _Level], name: Namer) -> list[int]:
    above: dict[int, list[int]] = {parent: [] for parent in levels}
    for parent, level in levels.items():
        for item in sorted(level.weights.keys() & levels.keys()):
            above[item].append(parent)
    try:
        order = list(TopologicalSorter(above).static_order())
    except CycleError as error:
        circle = " > ".join(map(name, error.args[1]))
        raise InputError(f"the hierarchy goes round in a circle: {circle}. No item may be above itself") from error
    goals = [parent for parent in levels if not above[parent]]
    if len(goals) > 1:
        raise InputError(
            f"the hierarchy has more than one goal: neither {name(goals[0])} nor {name(goals[1])} is under a parent. "
            "Check their spelling, or compare them under a parent that is not NULL"
        )
    return order


def _level(given: Comparisons, name: Namer, work: Work) -> _Level:
    """The principal eigenvector. Pairs that nobody compared are filled by Harker's method."""
    _check(given, name)
    items, places = np.unique([given.first, given.second], return_inverse=True)
    size = len(items)
    work.need(64 * size**2, "split the items under several parents")
    logs, is_known = _mean_log_ratios(given, places[0], places[1], size)
    # The consistency index holds only for reciprocal ratios: with others it can be 0, or less.
    for one, other in np.argwhere(np.abs(logs + logs.T) > np.log(_ROUNDING))[:1]:
        raise InputError(
            f"{name(items[one])} against {name(items[other])} has the ratio {np.exp(logs[one, other]):g}, but the "
            f"other way round it has {np.exp(logs[other, one]):g}. Keep one row, or make one the other's reciprocal"
        )
    count, parts = connected_components(is_known, directed=False)
    if count > 1:
        one, other = name(items[0]), name(items[np.argmax(parts != parts[0])])
        raise InputError(f"no chain of comparisons connects {one} with {other}. Add a comparison that does")

    # Dividing by a least-squares fit first keeps the digits of the smallest weights.
    compared = is_known.sum(1)
    fit = np.linalg.solve(np.diag(compared) - is_known + 1, (logs - logs.T).sum(1) / 2)
    matrix = np.exp(np.where(is_known, logs - fit[:, None] + fit, -np.inf)) + np.diag(size - compared)
    values, vectors = np.linalg.eig(matrix)
    principal = np.argmax(values.real)
    weights = np.abs(vectors[:, principal]) * np.exp(fit - fit.max())
    index = (values.real[principal] - size) / (size - 1) if size > 2 else 0.0
    return _Level(dict(zip(items.tolist(), weights / weights.sum(), strict=True)), index if index > 1e-12 else 0.0)


def _check(given: Comparisons, name: Namer) -> None:
    is_given = ~np.isnan(given.ratio)
    keys = np.array([given.voter, given.first, given.second])
    problems = {
        "has the ratio {:g}. A ratio must be positive and finite: write 1/3 for 'a third as good'": is_given
        & ~((given.ratio > 0) & np.isfinite(given.ratio)),
        "has the ratio {:g}. An item equals itself, so it must be 1": is_given
        & (given.first == given.second)
        & (given.ratio != 1),
        "is given twice. Keep one row, or set voter for several judges and parent for several criteria": np.append(
            (np.diff(keys) == 0).all(0), False
        ),
    }
    for problem, is_wrong in problems.items():
        for row in np.flatnonzero(is_wrong)[:1]:
            pair = f"{name(given.first[row])} against {name(given.second[row])}"
            raise InputError(f"{pair} {problem.format(given.ratio[row])}")


def _mean_log_ratios(given: Comparisons, first: Array, second: Array, size: int) -> tuple[Array, Array]:
    """The judges' mean for each pair, and whether it has one. A pair that a judge gave one way gets its reciprocal."""
    kept = ~np.isnan(given.ratio) & (first != second)
    first, second, logs = first[kept], second[kept], np.log(given.ratio[kept])
    forward, backward = first * size + second, second * size + first
    judge = given.voter[kept].astype(np.int64) * size**2
    one_way = ~np.isin(judge + backward, judge + forward)
    cells = np.append(forward, backward[one_way])
    counts = np.bincount(cells, minlength=size**2).reshape(size, size)
    sums = np.bincount(cells, np.append(logs, -logs[one_way]), size**2).reshape(size, size)
    return sums / np.maximum(counts, 1), counts > 0
