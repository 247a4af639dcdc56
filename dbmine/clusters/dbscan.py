"""DBSCAN. A border point joins its nearest core point, so the order of the rows decides nothing."""

import math
from typing import Annotated

import numpy as np

from dbmine.clusters.density import dense_groups
from dbmine.clusters.knee import knee, kth_distances
from dbmine.clusters.points import Points, Vectors, refuse_many
from dbmine.clusters.task import NOISE, Clustering, Task, numbered_by_key
from dbmine.runtime import Array, Range, Work

_PROBED_ROWS = 5000


def dbscan(
    task: Task,
    k: int | None,
    *,
    eps: Annotated[float | None, Range(0)] = None,
    min_points: Annotated[int | None, Range(1)] = None,
) -> Clustering:
    points, work = task.points, task.work
    if not (is_spatial := isinstance(points, Vectors) and points.p == 2):
        refuse_many(len(task), "'dbscan' with this metric", "the metric 'euclidean' or 'cosine', or 'grgpf'")
    if min_points is None:
        # Five points say too little about the density to choose eps by, and would make clusters of chance.
        min_points = 5 if eps is not None else max(min(round(2 * math.log(len(task))), len(task) // 8), 3)
    if eps is None:
        distances = kth_distances(points, task.sample(_PROBED_ROWS).points, max(min_points - 1, 1), work)
        eps = knee(distances) * (1 + 1e-9)  # distances that are equal but for rounding stay on one side
    if is_spatial:
        radius = math.sqrt(2 * eps) if isinstance(points, Vectors) and points.is_cosine else eps
        labels, is_core = dense_groups(task.values, task.keys, radius, min(min_points, len(task) + 1), work)
    else:
        labels, is_core = _by_all_pairs(points, eps, min_points, work)
    labels, cores = numbered_by_key(labels, task.keys), np.flatnonzero(is_core)
    return Clustering(points.take(cores), labels[cores], labels, eps, chosen={"eps": eps, "min_points": min_points})


def _by_all_pairs(points: Points, eps: float, min_points: int, work: Work) -> tuple[Array, Array]:
    is_core = np.concatenate(points.by_blocks(points, lambda _, block: (block <= eps).sum(axis=1), work)) >= min_points
    labels, unreached = np.full(len(points), NOISE), np.flatnonzero(is_core)
    while len(unreached):
        first, frontier, unreached = unreached[0], unreached[:1], unreached[1:]
        while len(frontier):
            labels[frontier] = first
            near = points.take(frontier).by_blocks(points.take(unreached), lambda _, own: (own <= eps).any(0), work)
            is_reached = np.any(near, axis=0)
            frontier, unreached = unreached[is_reached], unreached[~is_reached]
    cores, others = np.flatnonzero(is_core), np.flatnonzero(~is_core)
    labels[others] = Clustering(points.take(cores), labels[cores], reach=eps).place(points.take(others), work)[0]
    return labels, is_core
