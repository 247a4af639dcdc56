"""How good clusters are: squared error, silhouette and conductance. Labels run from 0, without noise."""

from collections.abc import Sequence

import numpy as np

from dbmine.clusters.centres import means, totals
from dbmine.clusters.points import Points, Vectors
from dbmine.clusters.task import Task
from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel

EXACT_ROWS = 10_000
"""Measures that compare pairs take a sample of this many rows from a larger table."""

_NEIGHBOURS = 10
_LEAST_SAMPLED = 3
_PIECE_ROWS = 1 << 13


def squared_errors(task: Task, labels: Array) -> Array:
    """For each cluster, around its mean, or around its clustroid where the distance is not Euclidean."""
    points, count = task.points, labels.max() + 1
    if not isinstance(points, Vectors) or points.p != 2 or points.is_cosine:
        return np.array([_least_row_sum(task.take(rows)) for rows in _members(labels, task.keys)])
    sums = totals(points.values, np.ones(len(labels)), labels, count, task.work)
    centres = means(sums, sums[:, :-1])

    def add_piece(start: int) -> Array:
        own = labels[start : start + _PIECE_ROWS]
        gaps = task.values[start : start + _PIECE_ROWS] - centres.take(own, axis=0)
        return np.bincount(own, np.einsum("ij,ij->i", gaps, gaps), count)

    return np.asarray(sum(task.work.map(add_piece, range(0, len(labels), _PIECE_ROWS))))


def _members(labels: Array, keys: Array) -> list[Array]:
    """Each cluster's rows, in the order of their keys."""
    order: Array = np.argsort(labels, kind="stable")
    return [rows[np.argsort(keys[rows])] for rows in np.split(order, np.cumsum(np.bincount(labels))[:-1])]


def _least_row_sum(cluster: Task) -> float:
    if len(cluster) == 0:
        return 0.0
    few = cluster.points.take(slice(EXACT_ROWS))
    sums = np.concatenate(few.by_blocks(few, lambda _, block: (block**2).sum(axis=1), cluster.work))
    return float((few.take(np.atleast_1d(sums.argmin())).distances(cluster.points) ** 2).sum())


def silhouettes(points: Points, labellings: Sequence[Array], work: Work) -> Array:
    """A row for each labelling, of each point's silhouette: 0 alone in its cluster, NaN if that is the only one."""
    labels = np.array([np.unique(each, return_inverse=True)[1] for each in labellings])
    sizes = np.array([np.bincount(each, minlength=labels.max() + 1) for each in labels], np.float64)
    found = np.empty(labels.shape)
    points.by_blocks(points, lambda rows, block: _silhouettes(block, rows.start, labels, sizes, found), work)
    return found


@kernel
def _silhouettes(block: Array, first: int, labels: Array, sizes: Array, found: Array) -> None:
    sums = np.empty(sizes.shape)
    for row in range(len(block)):
        sums[:] = 0.0
        for column in range(block.shape[1]):
            distance = block[row, column]
            for way in range(len(labels)):
                sums[way, np.uint64(labels[way, column])] += distance
        for way in range(len(labels)):
            own, outside = labels[way, first + row], np.inf
            for other in range(sizes.shape[1]):
                if other != own and sizes[way, other]:
                    outside = min(outside, sums[way, other] / sizes[way, other])
            inside = sums[way, own] / (sizes[way, own] - 1) if sizes[way, own] > 1 else outside
            found[way, first + row] = 0.0 if inside == outside < np.inf else (outside - inside) / max(inside, outside)


def cluster_silhouettes(task: Task, labels: Array) -> Array:
    """Each cluster's mean. A sample takes as many rows from each, so that it leaves no small cluster out."""
    members = _members(labels, task.keys)
    each = len(task) if len(task) <= EXACT_ROWS else max(EXACT_ROWS // len(members), _LEAST_SAMPLED)
    chosen = np.concatenate([rows[:each] for rows in members])
    [found] = silhouettes(task.points.take(chosen), [labels[chosen]], task.work)
    return np.asarray(np.bincount(labels[chosen], found) / np.bincount(labels[chosen]))


def conductances(points: Points, labels: Array, count: int, work: Work) -> Array:
    """The links that leave each cluster, over the link ends in it or outside it, whichever are fewer."""
    one, other = (labels[ends] for ends in neighbour_links(points, _NEIGHBOURS, work))
    ends = np.bincount(one, minlength=count) + np.bincount(other, minlength=count)
    cut = np.bincount(np.concatenate([one[one != other], other[one != other]]), minlength=count)
    fewer = np.minimum(ends, ends.sum() - ends)
    return np.asarray(np.divide(cut, fewer, out=np.full(count, np.nan), where=fewer > 0))


def neighbour_links(points: Points, k: int, work: Work) -> tuple[Array, Array]:
    """The two ends of a link from each point to each of its k nearest others."""
    cases = points.finder(work)(points, k + 1, work).cases
    is_other = cases != np.arange(len(points))[:, None]
    is_other[is_other.all(axis=1), -1] = False
    return np.nonzero(is_other)[0], cases[is_other]
