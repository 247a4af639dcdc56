"""k-means. Good centres are sought on a weighted sample, and Lloyd's iteration then settles them on all rows."""

import math
from typing import Annotated

import numpy as np

from dbmine.clusters.centres import Placed, lloyd, place
from dbmine.clusters.task import Clustering, Task
from dbmine.runtime import Array, Range, Work
from dbmine.runtime.disk import blocks, pieces_of, transformed
from dbmine.runtime.kernel import summing_kernel

_SAMPLE_ROWS = 8192
_ROWS_A_CENTRE = 200
_SETTLED_ROWS = 50_000
_SEARCH_TOLERANCE = 1e-4
_BREATH = 5  # how many centres are added and taken away at first


def kmeans(
    task: Task,
    k: int,
    *,
    n_init: Annotated[int, Range(1, 1000)] = 1,
    tolerance: Annotated[float | None, Range(0, 1)] = None,
) -> Clustering:
    rows, weights = _coreset(task, k)
    found = [search(rows, weights, k, task.random(start), task.work) for start in range(n_init)]
    return Clustering.around(*settle(task, min(found, key=lambda each: each[1])[0], tolerance))


def two_means(task: Task, n_init: int) -> tuple[Array, Array]:
    """Centres and labels, from the best of a few plain starts."""
    rows, weights = _coreset(task, 2)
    seeds = [plus_plus(rows, weights, 2, task.random(start)) for start in range(n_init)]
    found = [_improved(rows, weights, centres, task.work) for centres in seeds]
    return settle(task, min(found, key=lambda each: each[2])[0], None)


def settle(task: Task, centres: Array, tolerance: float | None) -> tuple[Array, Array]:
    if tolerance is None:
        tolerance = 0.0 if len(task) <= _SETTLED_ROWS else _SEARCH_TOLERANCE
    weights = transformed(lambda keys: np.ones(len(keys)), task.work, task.keys)
    return lloyd(task.values, weights, centres, tolerance, task.work)


def _coreset(task: Task, k: int) -> tuple[Array, Array]:
    """A weighted sample that favours rows far from any rough centre, so that it misses no small, distant group."""
    size = max(_SAMPLE_ROWS, _ROWS_A_CENTRE * k)
    if len(task) <= 2 * size:
        return task.values[np.argsort(task.keys[:], kind="stable")], np.ones(len(task))
    few = task.sample(size // 4).values
    distances = place(task.values, plus_plus(few, np.ones(len(few)), k, task.random()), task.work).nearest
    scale = size / 2 / (sum((own**2).sum() for own in pieces_of(distances)) or 1)

    def chances(rows: Array | slice) -> Array:
        return np.asarray(distances[rows] ** 2 * scale + size / 2 / len(task))

    drawn = [own.start + np.flatnonzero(task.keys[own] * 2.0**-64 < chances(own)) for own in blocks(len(task))]
    chosen = np.concatenate(drawn)
    chosen = chosen[np.argsort(task.keys[chosen])]
    return task.values[chosen], 1 / np.minimum(chances(chosen), 1)


def search(rows: Array, weights: Array, k: int, random: np.random.Generator, work: Work) -> tuple[Array, float]:
    """Centres and their squared error, by Fritzke's breathing k-means.

    It adds centres where the error is greatest and then drops the least useful, for as long as that helps.
    """
    centres, placed, error = _improved(rows, weights, plus_plus(rows, weights, k, random), work)
    best, breath = (centres, error), min(_BREATH, k) * (k > 1)
    while breath and best[1] > 0:
        errors = np.bincount(placed.labels, weights * placed.nearest**2, k)
        nudges = random.uniform(-0.01, 0.01, (breath, rows.shape[1])) * math.sqrt(error / weights.sum())
        more = np.concatenate([centres, centres[np.argsort(-errors, kind="stable")[:breath]] + nudges])
        more, placed, _ = _improved(rows, weights, more, work)
        centres, placed, error = _improved(rows, weights, _without_least_useful(more, placed, weights, breath), work)
        breath -= error >= best[1] * (1 - 1e-3)
        if error < best[1]:
            best = centres, error
    return best


def _improved(rows: Array, weights: Array, centres: Array, work: Work) -> tuple[Array, Placed, float]:
    centres, _ = lloyd(rows, weights, centres, _SEARCH_TOLERANCE, work)
    placed = place(rows, centres, work)
    return centres, placed, float((weights * placed.nearest**2).sum())


def _without_least_useful(centres: Array, placed: Placed, weights: Array, count: int) -> Array:
    """Two close centres both look useless, so a dropped centre's nearest neighbour stays."""
    uses = np.bincount(placed.labels, weights * (placed.second**2 - placed.nearest**2), len(centres))
    dropped: list[int] = []
    staying: set[int] = set()
    for centre in np.argsort(uses, kind="stable").tolist():
        if centre not in staying and len(dropped) < count:
            dropped.append(centre)
            gaps = ((centres - centres[centre]) ** 2).sum(axis=1)
            gaps[dropped] = np.inf
            staying.add(int(gaps.argmin()))
    return np.delete(centres, dropped, axis=0)


def plus_plus(rows: Array, weights: Array, k: int, random: np.random.Generator) -> Array:
    """Greedy k-means++: each centre is the best of a few rows, drawn in proportion to their squared error."""
    columns, squares = np.ascontiguousarray(rows.T), np.full(len(rows), np.inf)
    chosen = [_add_centre(columns, weights, weights, random.random(1), squares)]
    for _ in range(k - 1):
        chosen.append(_add_centre(columns, weights, weights * squares, random.random(2 + int(math.log(k))), squares))
    return rows[chosen]


@summing_kernel
def _add_centre(columns: Array, weights: Array, chances: Array, draws: Array, squares: Array) -> int:
    """The drawn row that leaves the least error. Lowers `squares` to the squared distances from it."""
    count, total = len(weights), 0.0
    for row in range(count):
        total += chances[row]
    trials, best, least = np.zeros((len(draws), count)), 0, np.inf
    drawn = np.zeros(len(draws), np.int64)
    for trial in range(len(draws)):
        at, left, own, error = 0, draws[trial] * total, trials[trial], 0.0
        while at < count - 1 and left >= chances[at]:
            left -= chances[at]
            at += 1
        for column in columns:
            value = column[at]
            for row in range(count):
                own[row] += (column[row] - value) ** 2
        for row in range(count):
            own[row] = own[row] if own[row] < squares[row] else squares[row]
            error += weights[row] * own[row]
        drawn[trial] = at
        if error < least:
            best, least = trial, error
    for row in range(count):
        squares[row] = trials[best, row]
    return drawn[best]  # type: ignore[no-any-return]
