"""GRGPF, after Ganti, Ramakrishnan, Gehrke, Powell and French: one pass, with nothing but a distance.

A point's row sum is the sum of its squared distances to the rest of its cluster, and the clustroid has the least.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dbmine.clusters.fitting import count_distinct
from dbmine.clusters.hierarchical import cut, merges
from dbmine.clusters.merging import Merging
from dbmine.clusters.points import Points
from dbmine.clusters.task import Clustering, Task
from dbmine.runtime import Array, Range, Work

_FIRST_ROWS = 1000
_BRANCHES = 16
_SAMPLED_CLUSTROIDS = 6  # for each child of a node
_WITNESSES = 64


@dataclass
class _Cluster:
    """`kept` has the clustroid first, then the points nearest to it and the furthest from it, with their `sums`.

    The `witnesses` are a few of its points. They stand in for all when it splits, so that no row is read twice.
    """

    count: float
    kept: Points
    sums: Array
    witnesses: Points

    @classmethod
    def of(cls, points: Points, weights: Array, p: int) -> "_Cluster":
        """Each point stands for so many rows."""
        sums = (points.distances(points) ** 2 * weights).sum(axis=1)
        return cls(weights.sum(), *_features(points, sums, p), points.take(np.arange(len(points))[:_WITNESSES]))

    @property
    def clustroid(self) -> Points:
        return self.kept.take(slice(1))

    @property
    def radius(self) -> float:
        return math.sqrt(self.sums[0] / self.count)

    def add(self, points: Points, p: int) -> None:
        """A new point's row sum is estimated from the clustroid's."""
        squares = self.kept.distances(points) ** 2
        self.sums, self.count = self.sums + squares.sum(axis=1), self.count + len(points)
        ends = _ends(squares[0], p)
        estimates = self.sums[0] + (self.count - 1) * squares[0, ends]
        self.kept, self.sums = _features(self.kept.joined([points.take(ends)]), np.append(self.sums, estimates), p)
        # Half stay, so that they follow the cluster as it moves.
        newest = points.take(np.unique(np.linspace(0, len(points) - 1, _WITNESSES // 2).astype(np.int64)))
        self.witnesses = newest.joined([self.witnesses]).take(slice(_WITNESSES))

    def split(self, p: int, work: Work) -> list["_Cluster"]:
        """The furthest points count too, each for itself, since a small distant group may have no witness."""
        far = self.kept.take(slice(p + 1, None))
        points, ones = self.witnesses.joined([far]), np.ones(len(far))
        weights = np.append(np.full(len(self.witnesses), (self.count - len(far)) / len(self.witnesses)), ones)
        return _parts(points, weights, cut(merges(points, "ward", work), min(2, len(points))), p)

    def merged(self, other: "_Cluster", p: int) -> "_Cluster":
        sums = [
            own.sums + far.sums[0] + far.count * own.kept.distances(far.clustroid)[:, 0] ** 2
            for own, far in ((self, other), (other, self))
        ]
        count = self.count + other.count
        shares = [own.witnesses.take(slice(math.ceil(_WITNESSES * own.count / count))) for own in (self, other)]
        kept = _features(self.kept.joined([other.kept]), np.concatenate(sums), p)
        return _Cluster(count, *kept, shares[0].joined(shares[1:]))


def _parts(points: Points, weights: Array, labels: Array, p: int) -> list[_Cluster]:
    members = [np.flatnonzero(labels == own) for own in range(labels.max() + 1)]
    return [_Cluster.of(points.take(rows), weights[rows], p) for rows in members]


def _ends(distances: Array, p: int) -> Array:
    """The p + 1 least and the p greatest."""
    order = np.argsort(distances, kind="stable")
    return order if len(order) <= 2 * p + 1 else np.concatenate([order[: p + 1], order[-p:]])


def _features(points: Points, sums: Array, p: int) -> tuple[Points, Array]:
    clustroid = int(sums.argmin())
    distances = points.take(slice(clustroid, clustroid + 1)).distances(points)[0]
    distances[clustroid] = -1
    ends = _ends(distances, p)
    return points.take(ends), sums[ends]


def _clustroids(clusters: list[_Cluster]) -> Points:
    return clusters[0].clustroid.joined([each.clustroid for each in clusters[1:]])


class _Node:
    """A leaf has clusters. Any other node has children, each known by a sample of the clustroids below it."""

    def __init__(self, clustroids: Points, numbers: Array, work: Work) -> None:
        self._children: list[_Node] = []
        own = clustroids.take(numbers)
        self._samples, self._owners = own, numbers
        if len(numbers) > _BRANCHES * _SAMPLED_CLUSTROIDS:
            labels = cut(merges(own, "ward", work), _BRANCHES)
            parts = [np.flatnonzero(labels == child) for child in range(_BRANCHES)]
            self._children = [_Node(clustroids, numbers[part], work) for part in parts]
            sampled = np.concatenate([part[:: -(-len(part) // _SAMPLED_CLUSTROIDS)] for part in parts])
            self._samples, self._owners = own.take(sampled), labels[sampled]

    def route(self, points: Points, work: Work) -> Iterator[tuple[int, Points]]:
        """Each cluster that some of the points belong to, and those points."""
        owners = self._owners[self._samples.finder(work)(points, 1, work).cases[:, 0]]
        order = np.argsort(owners, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
            owner, own = int(owners[rows][0]), points.take(rows)
            yield from self._children[owner].route(own, work) if self._children else [(owner, own)]


def grgpf(
    task: Task,
    k: int,
    *,
    kept_points: Annotated[int, Range(1, 100)] = 5,
    max_clusters: Annotated[int | None, Range(2, 20_000)] = None,
) -> Clustering:
    """The tree holds at most `max_clusters` small clusters, which merge into k at the end."""
    work, room = task.work, max(max_clusters or max(6 * k, 96), 2 * k)
    first = task.points.take(slice(max(_FIRST_ROWS, 3 * room)))
    if count_distinct(task.take(np.arange(len(first))), k) < k:
        first = task.points
    _, firsts, copies = np.unique(first.ranks(), return_index=True, return_counts=True)
    chosen = np.argsort(firsts)[: max(_FIRST_ROWS, 3 * room)]
    distinct = first.take(firsts[chosen])
    labels = cut(merges(distinct, "ward", work), min(room // 2, len(distinct)))
    clusters = _parts(distinct, copies[chosen].astype(np.float64), labels, kept_points)
    limit = 1.5 * float(np.median([each.radius for each in clusters]))
    for batch in task.batches(len(first)):
        root = _Node(_clustroids(clusters), np.arange(len(clusters)), work)
        for number, points in list(root.route(batch, work)):
            clusters[number].add(points, kept_points)
        clusters = [
            part for each in clusters for part in (each.split(kept_points, work) if each.radius > limit else [each])
        ]
        if len(clusters) > room:
            clusters = _merged(clusters, 3 * room // 4, kept_points, work)
            limit = max(1.25 * limit, float(np.median([each.radius for each in clusters])))
    return _final(clusters, k, work)


def _merges(clusters: list[_Cluster], count: int, work: Work) -> Iterator[tuple[int, int]]:
    """The pairs whose merging adds least to the row sums, by Ward's rule, until `count` clusters are left."""
    sizes, clustroids = np.array([each.count for each in clusters]), _clustroids(clusters)
    costs = clustroids.matrix(work) ** 2 * np.outer(sizes, sizes) / np.add.outer(sizes, sizes)
    merging = Merging(costs)
    while merging.count > count:
        work.check()
        one, other, cost = merging.closest()
        yield one, other
        both = (sizes + sizes[one]) * costs[one] + (sizes + sizes[other]) * costs[other] - sizes * cost
        sizes[one] += sizes[other]
        merging.merge(one, other, both / (sizes + sizes[one]))


def _merged(clusters: list[_Cluster], count: int, p: int, work: Work) -> list[_Cluster]:
    left = dict(enumerate(clusters))
    for one, other in _merges(clusters, count, work):
        left[one] = left[one].merged(left.pop(other), p)
    return list(left.values())


def _final(clusters: list[_Cluster], k: int, work: Work) -> Clustering:
    """Each of the k clusters gets the kept point with the least estimated row sum as its clustroid."""
    groups = {number: [each] for number, each in enumerate(clusters)}
    for one, other in _merges(clusters, k, work):
        groups[one] += groups.pop(other)
    found = []
    for parts in groups.values():
        candidates = parts[0].kept.joined([each.kept for each in parts[1:]])
        sums = (candidates.distances(_clustroids(parts)) ** 2 * [each.count for each in parts]).sum(axis=1)
        found.append(candidates.take(sums.argmin()[None]))
    return Clustering(found[0].joined(found[1:]), np.arange(len(found)))
