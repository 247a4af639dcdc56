"""Grid-based clustering: dense cells that touch, at a side or a corner, form a cluster.

A sparse cell joins its nearest dense one if it touches that.
"""

from typing import Annotated

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from dbmine.clusters.points import Vectors
from dbmine.clusters.task import NOISE, Clustering, Task, cells_of
from dbmine.runtime import Array, Range, Work

_OUTLYING_SHARE = 0.005
_SPAN_ROWS = 100_000
_MOST_BINS = 128
_PIECE_CELLS = 2048


def grid(
    task: Task,
    k: int | None,
    *,
    bins: Annotated[int | None, Range(1, 1_000_000)] = None,
    min_points: Annotated[int | None, Range(1)] = None,
) -> Clustering:
    values, width = task.values, task.values.shape[1]
    task.work.need(4 * values.nbytes)
    bins = bins or int(np.clip(round(2 * len(task) ** (1 / (width + 1.2))), 3, _MOST_BINS))
    cells = _layout(task.sample(_SPAN_ROWS).values, bins)
    places = cells_of(values, cells)
    firsts, cell_of_row, sizes = _occupied(places)
    if min_points is None:
        min_points = max(int(np.ceil(sizes.mean() / 2)), 2)
    places, is_dense = places[firsts], sizes >= min_points
    dense, clusters = places[is_dense], np.full(len(sizes), NOISE)
    clusters[is_dense] = _touching(dense, task.work)
    if len(dense):
        nearest = Vectors(dense).finder(task.work)(Vectors(places[~is_dense]), 1, task.work).cases[:, 0]
        touches = np.abs(places[~is_dense] - dense[nearest]).max(axis=1) <= 1
        clusters[~is_dense] = np.where(touches, clusters[is_dense][nearest], NOISE)
    middles = Vectors(cells[0] + (places[clusters != NOISE] + 0.5) * cells[1])
    chosen = {"bins": bins, "min_points": min_points}
    return Clustering(middles, clusters[clusters != NOISE], clusters[cell_of_row], 0.0, cells, chosen)


def _layout(sample: Array, bins: int) -> Array:
    """`bins` cells span each column but for its outliers, which lie in further cells of the same width."""
    low, high = np.quantile(sample, [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE], axis=0, method="nearest")
    spans = np.where(high > low, high - low, np.ptp(sample, axis=0))
    # A little more, so that round values do not lie on a cell's edge.
    widths = np.where(spans > 0, spans * (1 + 2**-13.5) / bins, 1.0)
    return np.array([low - widths * 2**-16.3, widths])


def _occupied(places: Array) -> tuple[Array, Array, Array]:
    """A row of each occupied cell, each row's cell, and how many rows each cell has."""
    codes, count = np.zeros(len(places), np.int64), 1
    for column in places.T:
        own = (column - column.min()).astype(np.int64)
        if (size := int(own.max()) + 1) * count >= 2**62:
            codes, own = (np.unique(each, return_inverse=True)[1] for each in (codes, own))
            count, size = int(codes.max()) + 1, int(own.max()) + 1
        codes, count = codes * size + own, count * size
    if count > 4 * len(places):
        codes = np.unique(codes, return_inverse=True)[1]
    sizes = np.bincount(codes)
    cell_of_row = (np.cumsum(sizes > 0) - 1)[codes]
    firsts = np.empty(np.count_nonzero(sizes), np.int64)
    firsts[cell_of_row] = np.arange(len(places))
    return firsts, cell_of_row, sizes[sizes > 0]


def _touching(places: Array, work: Work) -> Array:
    """A number for each group of cells. The pairs that touch are found a few cells at a time, since they are many."""
    groups, tree = np.arange(len(places)), KDTree(places)
    size = max(min(_PIECE_CELLS, (1 << 22) // max(min(3 ** places.shape[1], len(places)), 1)), 1)
    for start in range(0, len(places), size):
        work.progress(start, len(places), "cells")
        pairs = KDTree(places[start : start + size]).sparse_distance_matrix(tree, 1, np.inf, output_type="ndarray")
        ends = groups[start + pairs["i"]], groups[pairs["j"]]
        links = coo_array((np.ones(len(pairs), bool), ends), shape=(len(places), len(places)))
        groups = connected_components(links, directed=False)[1][groups]
    return np.unique(groups, return_inverse=True)[1]
