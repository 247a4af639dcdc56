"""Agglomerative clustering. SciPy has five of the linkages; the distance between medoids is ours."""

import numpy as np
from scipy.cluster import hierarchy

from dbmine.clusters.merging import Merging
from dbmine.clusters.options import Linkage
from dbmine.clusters.points import Points
from dbmine.clusters.task import Clustering, Task
from dbmine.runtime import Array, Work

_PIECE_ROWS = 256


def hierarchical(task: Task, k: int, *, linkage: Linkage = "ward") -> Clustering:
    labels = cut(task.once(linkage, lambda: merges(task.points, linkage, task.work)), k)
    return Clustering(task.points, labels, labels)


def merges(points: Points, linkage: Linkage, work: Work) -> Array:
    """A row for each merge, as SciPy has it: two clusters, their distance, and how many points they hold."""
    if len(points) < 2:
        return np.empty((0, 4))
    if linkage == "medoid":
        return _medoid_merges(points, work)
    work.need(8 * len(points) ** 2)  # SciPy works on a copy
    return np.asarray(hierarchy.linkage(_condensed(points, work), linkage))


def cut(steps: Array, k: int) -> Array:
    """Each point's cluster, before the last k - 1 merges."""
    count = len(steps) + 1
    roots = np.arange(2 * count - 1)
    for step in range(count - k - 1, -1, -1):
        roots[int(steps[step, 0])] = roots[int(steps[step, 1])] = roots[count + step]
    return np.unique(roots[:count], return_inverse=True)[1]


def _condensed(points: Points, work: Work) -> Array:
    count = len(points)
    pairs = np.empty(count * (count - 1) // 2)

    def fill(start: int) -> None:
        block = points.take(slice(start, start + _PIECE_ROWS)).distances(points.take(slice(start, count)))
        for row, line in enumerate(block, start):
            first = row * count - row * (row + 1) // 2
            pairs[first : first + count - row - 1] = line[row - start + 1 :]

    work.map(fill, range(0, count, _PIECE_ROWS))
    return pairs


def _medoid_merges(points: Points, work: Work) -> Array:
    """A medoid has the least summed distance to the rest of its cluster."""
    count = len(points)
    work.need(16 * count**2)
    matrix = points.matrix(work)
    merging, steps = Merging(matrix.copy()), np.empty((count - 1, 4))
    members = [np.array([row]) for row in range(count)]
    names, medoids, sums = np.arange(count), np.arange(count), np.zeros(count)
    for step in range(count - 1):
        work.progress(step, count, "merges")
        one, other, distance = merging.closest()
        few, many = sorted((members[one], members[other]), key=len)
        for row in few:
            between = matrix[row].take(many)
            sums[row] += between.sum()
            sums[many] += between
        members[one] = own = np.concatenate([few, many])
        members[other] = own[:0].copy()
        medoids[one] = own[sums[own] <= sums[own].min() * (1 + 1e-12)].min()
        steps[step] = *sorted((names[one], names[other])), distance, len(own)
        names[one] = count + step
        merging.merge(one, other, matrix[medoids[one]].take(medoids))
    return steps
