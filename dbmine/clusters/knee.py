"""The distances to the kth neighbour, and where their curve turns upward."""

import numpy as np

from dbmine.clusters.points import Points
from dbmine.runtime import Array, Work

_PIECE_CELLS = 1 << 22


def kth_distances(points: Points, queries: Points, k: int, work: Work) -> Array:
    """Rising. Each query is one of the points, and is not its own neighbour."""
    find, size = points.finder(work), _PIECE_CELLS // (k + 1) + 1
    starts = range(0, len(queries), size)
    found = [find(queries.take(slice(at, at + size)), k + 1, work).distances[:, -1].copy() for at in starts]
    return np.sort(np.concatenate(found))


def knee(distances: Array) -> float:
    """The rising distance that lies furthest below the line from the first quartile to the last distance."""
    distances = distances[len(distances) // 4 :]  # a few rows that lie unusually close are no knee
    line = np.linspace(distances[0], distances[-1], len(distances))
    return float(distances[(line - distances).argmax()])
