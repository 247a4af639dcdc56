"""Spectral clustering after Ng, Jordan and Weiss, on a graph that links each distinct point to its nearest."""

from typing import Annotated, Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.linalg import eigh
from scipy.sparse import coo_array, diags_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial.distance import squareform

from dbmine.clusters.centres import lloyd
from dbmine.clusters.hierarchical import cut
from dbmine.clusters.kmeans import search
from dbmine.clusters.points import Points, Vectors
from dbmine.clusters.quality import neighbour_links
from dbmine.clusters.task import Clustering, Task
from dbmine.runtime import Array, Range, Work
from dbmine.runtime.blas import one_blas_thread

_DENSE_ROWS = 400
_USUAL_VECTORS = 10


def spectral(task: Task, k: int, *, n_neighbors: Annotated[int | None, Range(1, 1000)] = None) -> Clustering:
    _, firsts, copies = np.unique(task.points.ranks(), return_index=True, return_inverse=True)
    points = task.points.take(firsts)
    if k == 1:
        return Clustering(points, np.zeros(len(points), int), np.zeros(len(task), int))
    n_neighbors = n_neighbors or max(min(10, len(points) // (2 * k)), 1)
    graph = task.once(n_neighbors, lambda: _graph(points, n_neighbors, task.work))
    count, parts = connected_components(graph, directed=False)
    if count >= k:
        labels = cut(_single_linkage(points, parts, task.work), k)[parts]
    else:
        wanted = max(k, _USUAL_VECTORS)
        vectors = task.once((n_neighbors, wanted), lambda: _eigenvectors(task, graph, parts, wanted))[:, :k]
        rows, weights = vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.ones(len(points))
        labels = lloyd(rows, weights, search(rows, weights, k, task.random(), task.work)[0], 0.0, task.work)[1]
    return Clustering(points, labels, labels[copies])


def _graph(points: Points, n_neighbors: int, work: Work) -> Any:
    ends = neighbour_links(points, n_neighbors, work)
    links = coo_array((np.ones(len(ends[0])), ends), shape=(len(points), len(points))).tocsr()
    return links + links.T


def _single_linkage(points: Points, parts: Array, work: Work) -> Array:
    """The graph says nothing about which of its separate parts belong together, so their gaps decide."""
    order, sizes = np.argsort(parts, kind="stable"), np.bincount(parts)
    work.need(16 * len(sizes) ** 2)
    starts, in_order = np.cumsum(sizes) - sizes, points.take(order)

    def gaps_from(part: int) -> Array:
        own = in_order.take(slice(starts[part], starts[part] + sizes[part]))
        least = own.by_blocks(in_order, lambda _, block: np.minimum.reduceat(block.min(axis=0), starts), work)
        return np.asarray(np.min(least, axis=0))

    return np.asarray(hierarchy.single(squareform(np.array(work.map(gaps_from, range(len(sizes)))), checks=False)))


@one_blas_thread()
def _eigenvectors(task: Task, graph: Any, parts: Array, count: int) -> Array:
    """The leading ones of the normalised adjacency matrix. Each part is solved alone, since their eigenvalues tie."""
    scales = diags_array(graph.sum(axis=1) ** -0.5)
    matrix, found = (scales @ graph @ scales).tocsr(), []
    for part in range(parts.max() + 1):
        rows = np.flatnonzero(parts == part)
        values, vectors = _leading(task, matrix[rows][:, rows], min(count - parts.max(), len(rows)))
        found += [(-value, rows, vector) for value, vector in zip(values.round(12), vectors.T, strict=True)]
    whole = np.zeros((len(parts), count))
    for column, (_, rows, vector) in enumerate(sorted(found, key=lambda each: each[0])[:count]):
        whole[rows, column] = vector
    return whole


def _leading(task: Task, matrix: Any, count: int) -> Any:
    size = matrix.shape[0]
    if size <= max(_DENSE_ROWS, 3 * count):
        task.work.need(24 * size**2)
        return eigh(matrix.toarray(), subset_by_index=(size - count, size - 1))
    start = task.random().normal(size=size)
    if isinstance(task.points, Vectors) and task.points.values.shape[1] <= 3:  # its factors are then sparse
        values, vectors = eigsh((eye_array(size) - matrix).tocsc(), count, sigma=-1e-6, v0=start)
        return 1 - values, vectors

    def multiply(vector: Array) -> Any:
        task.work.check()
        return matrix @ vector

    operator = LinearOperator(matrix.shape, multiply, dtype=np.float64)
    return eigsh(operator, count, which="LA", v0=start, ncv=min(2 * count + 40, size), tol=1e-8)
