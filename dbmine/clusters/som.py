"""Kohonen's self-organising map, trained in batches."""

import math
from typing import Annotated

import numpy as np

from dbmine.clusters.centres import means, place, totals
from dbmine.clusters.embedding import principal_axes
from dbmine.clusters.kmeans import plus_plus, search
from dbmine.clusters.points import Vectors
from dbmine.clusters.task import Clustering, Task
from dbmine.runtime import Array, InputError, Range

_SAMPLE_ROWS = 20_000
_USUAL_UNITS = 400


def som(
    task: Task,
    k: int | None,
    *,
    rows: Annotated[int | None, Range(1, 100)] = None,
    columns: Annotated[int | None, Range(1, 100)] = None,
    epochs: Annotated[int, Range(1, 10_000)] = 30,
) -> Clustering:
    """Each row goes to its nearest unit. k-means joins the units into k clusters; without k, each is a cluster."""
    side = min(math.ceil(math.sqrt(max(min(5 * math.sqrt(len(task)), _USUAL_UNITS), 4 * (k or 1)))), 100)
    shape = rows or columns or side, columns or rows or side
    if k and k > math.prod(shape):
        raise InputError(f"k is {k}, but the map has only {math.prod(shape)} units. Raise params.rows or lower k")
    units, sizes = task.once((shape, epochs), lambda: _train(task.sample(_SAMPLE_ROWS), shape, epochs, k or 1))
    chosen = {"rows": shape[0], "columns": shape[1]}
    if k is None:
        return Clustering(Vectors(units), np.arange(len(units)), chosen=chosen)
    centres, _ = search(units, sizes, k, task.random(), task.work)
    return Clustering(Vectors(units), place(units, centres, task.work).labels, chosen=chosen)


def _train(task: Task, shape: tuple[int, int], epochs: int, least: int) -> tuple[Array, Array]:
    """The units that are nearest to some row, and to how many. They start on the plane of the principal axes."""
    values, weights, count = task.values, np.ones(len(task)), math.prod(shape)
    axes, deviations = principal_axes(values - values.mean(axis=0), 2)
    spots = np.stack(np.meshgrid(*(np.linspace(-1.5, 1.5, size) * (size > 1) for size in shape), indexing="ij"), -1)
    spots = spots.reshape(count, 2)[:, :: 1 if shape[0] >= shape[1] else -1]
    units = np.ascontiguousarray(values.mean(axis=0) + np.einsum("ua,a,ca->uc", spots, deviations, axes))
    for epoch, radius in enumerate(np.geomspace(max(max(shape) / 3, 1), 0.2, epochs)):
        task.work.progress(epoch, epochs, "epochs")
        sums = totals(values, weights, place(values, units, task.work).labels, count, task.work).reshape(*shape, -1)
        down, across = (
            np.exp(-((np.arange(size)[:, None] - np.arange(size)) ** 2) / (2 * radius**2)) for size in shape
        )
        units = means(np.einsum("bj,ajc->abc", across, np.einsum("ai,ijc->ajc", down, sums)).reshape(count, -1), units)
    labels = place(values, units, task.work).labels
    if len(np.unique(labels)) < least:  # distant outliers can press all other rows into a few units
        units = np.concatenate([units, plus_plus(values, weights, least, task.random())])
        labels = place(values, units, task.work).labels
    sizes = np.bincount(labels, minlength=len(units)).astype(np.float64)
    return units[sizes > 0], sizes[sizes > 0]
