"""k-medoids, by the `kmedoids` package's FasterPAM."""

from typing import Annotated

import numpy as np
from kmedoids import fasterpam

from dbmine.clusters.task import Clustering, Task
from dbmine.runtime import Array, Range


def kmedoids(task: Task, k: int, *, n_init: Annotated[int, Range(1, 1000)] = 3) -> Clustering:
    matrix = task.once("matrix", lambda: _narrow_matrix(task))
    found = []
    for start in range(n_init):
        task.work.progress(start, n_init, "starts")
        # On one thread, since the package shuffles its rows on several.
        found.append(fasterpam(matrix, _spread_out(matrix, k, task.random(start)), max_iter=1000, n_cpu=1))
    medoids = np.sort(np.asarray(min(found, key=lambda each: each.loss).medoids, np.int64))
    return Clustering(task.points.take(medoids), np.arange(len(medoids)))


def _narrow_matrix(task: Task) -> Array:
    """In float32, scaled to fit it."""
    task.work.need(4 * len(task) ** 2)
    matrix = np.empty((len(task), len(task)), np.float32)
    scale = 2.0 ** -np.frexp(task.points.take(slice(1)).distances(task.points).max())[1]
    task.points.by_blocks(task.points, lambda rows, block: matrix.__setitem__(rows, block * scale), task.work)
    return matrix


def _spread_out(matrix: Array, k: int, random: np.random.Generator) -> Array:
    """Rows drawn in proportion to their distance from those before them."""
    chosen = [int(random.integers(len(matrix)))]
    gaps = matrix[chosen[0]].astype(np.float64)
    while len(chosen) < k and gaps.any():
        chosen.append(int(random.choice(len(matrix), p=gaps / gaps.sum())))
        np.minimum(gaps, matrix[chosen[-1]], out=gaps)
    return np.array(chosen)
