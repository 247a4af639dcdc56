"""Bradley, Fayyad and Reina's one-pass clustering. A cluster is a row of N, SUM and SUMSQ."""

from typing import Annotated

import numpy as np

from dbmine.clusters.centres import lloyd, place, totals
from dbmine.clusters.fitting import count_distinct
from dbmine.clusters.kmeans import kmeans, plus_plus
from dbmine.clusters.points import Vectors
from dbmine.clusters.task import Clustering, Task
from dbmine.runtime import Array, Range, Work
from dbmine.runtime.kernel import summing_kernel

_FIRST_ROWS_A_CLUSTER = 50
_MOST_COMPRESSED = 256
_MOST_RETAINED = 2048
_NEW_GROUPS = 64


def bfr(task: Task, k: int, *, radius: Annotated[float, Range(above=0)] = 2.0) -> Clustering:
    """A point joins a cluster within the Mahalanobis distance `radius` times the root of the number of columns."""
    work, first = task.work, task.take(np.arange(min(max(_FIRST_ROWS_A_CLUSTER * k, len(task) // 5), len(task))))
    if count_distinct(first, k) < k:
        first = task.take(np.arange(len(task)))
    origin = first.values.mean(axis=0)  # sums of squares far from it would lose their digits
    labels = kmeans(first, k).labels
    assert labels is not None
    discarded = _summaries(first.values - origin, labels, work)
    typical = np.einsum("k,kc->c", discarded[:, 0], _variances(discarded)) / len(first)
    rest = _Leftovers(len(origin), typical.sum() / 2 or 1e-12, task)
    for batch in task.batches(len(first)):
        assert isinstance(batch, Vectors)
        rows = batch.values - origin
        # A cluster of few points borrows from the variance of the others.
        variances = np.maximum((discarded[:, :1] * _variances(discarded) + typical) / (discarded[:, :1] + 1), 1e-200)
        labels = _within(rows, _centres(discarded), 1 / variances, radius**2 * len(origin), work)
        discarded += _totals(rows, labels, len(discarded) + 1, work)[:-1]
        rest.add(rows[labels == len(discarded)])
    last = np.concatenate([rest.compressed, _alone(rest.retained)])
    np.add.at(discarded, place(_centres(last), _centres(discarded), work).labels, last)
    return Clustering.around(_centres(discarded) + origin)


class _Leftovers:
    """The points near no cluster: compressed into small tight groups, or retained. Both sets stay bounded."""

    def __init__(self, width: int, limit: float, task: Task) -> None:
        self.compressed, self.retained = np.empty((0, 2 * width + 1)), np.empty((0, width))
        self._limit = limit  # on a group's summed variance
        self._random, self._work = task.random(), task.work

    def add(self, rows: Array) -> None:
        self.retained = np.concatenate([self.retained, rows])
        while len(self.retained) > _MOST_RETAINED:
            self._compress()
            self._merge()
            if len(self.retained) > _MOST_RETAINED // 2 or len(self.compressed) > _MOST_COMPRESSED:
                self._limit *= 2
        while len(self.compressed) > _MOST_COMPRESSED:
            self._limit *= 2
            self._merge()

    def _compress(self) -> None:
        few, weights = self.retained[:_MOST_RETAINED], np.ones(len(self.retained))
        centres = plus_plus(few, weights[: len(few)], _NEW_GROUPS, self._random)
        labels = np.unique(lloyd(self.retained, weights, centres, 0.01, self._work)[1], return_inverse=True)[1]
        groups = _summaries(self.retained, labels, self._work)
        is_tight = (groups[:, 0] > 1) & (_variances(groups).sum(axis=1) <= self._limit)
        self.compressed = np.concatenate([self.compressed, groups[is_tight]])
        self.retained = self.retained[~is_tight[labels]]

    def _merge(self) -> None:
        """Join groups that are each other's best partner, for as long as their variance stays within the limit."""
        while len(groups := self.compressed) > 1:
            sizes, centres = groups[:, 0], Vectors(_centres(groups))
            errors, both = sizes * _variances(groups).sum(axis=1), np.add.outer(sizes, sizes)
            merged = (
                np.add.outer(errors, errors) + np.outer(sizes, sizes) / both * centres.distances(centres) ** 2
            ) / both
            np.fill_diagonal(merged, np.inf)
            own, best = np.arange(len(groups)), merged.argmin(axis=1)
            pairs = np.flatnonzero((best[best] == own) & (own < best) & (merged[own, best] <= self._limit))
            if len(pairs) == 0:
                return
            groups[pairs] += groups[best[pairs]]
            self.compressed = np.delete(groups, best[pairs], axis=0)


def _alone(rows: Array) -> Array:
    return np.column_stack([np.ones(len(rows)), rows, rows**2])


def _totals(rows: Array, labels: Array, count: int, work: Work) -> Array:
    sums, squares = (totals(each, np.ones(len(rows)), labels, count, work) for each in (rows, rows**2))
    return np.column_stack([sums[:, -1], sums[:, :-1], squares[:, :-1]])


def _summaries(rows: Array, labels: Array, work: Work) -> Array:
    """Of the clusters that have rows."""
    found = _totals(rows, labels, labels.max() + 1, work)
    return np.asarray(found[found[:, 0] > 0])


def _centres(clusters: Array) -> Array:
    return np.asarray(clusters[:, 1 : 1 + clusters.shape[1] // 2] / clusters[:, :1])


def _variances(clusters: Array) -> Array:
    return np.asarray(
        np.maximum(clusters[:, 1 + clusters.shape[1] // 2 :] / clusters[:, :1] - _centres(clusters) ** 2, 0)
    )


def _within(rows: Array, centres: Array, precisions: Array, limit: float, work: Work) -> Array:
    """Each row's cluster, or one past the last if none is within the limit."""
    turned = np.ascontiguousarray(centres.T), np.ascontiguousarray(precisions.T)
    return np.concatenate(work.map(lambda part: _nearest(part, *turned, limit), np.array_split(rows, 4)))


@summing_kernel
def _nearest(rows: Array, centres: Array, precisions: Array, limit: float) -> Array:
    count = centres.shape[1]
    labels, squares = np.empty(len(rows), np.int64), np.empty(count)
    for row in range(len(rows)):
        for centre in range(count):
            squares[centre] = 0.0
        for column in range(len(centres)):
            value = rows[row, column]
            for centre in range(count):
                squares[centre] += (value - centres[column, centre]) ** 2 * precisions[column, centre]
        best, least = count, limit
        for centre in range(count):
            if squares[centre] < least:
                best, least = centre, squares[centre]
        labels[row] = best
    return labels
