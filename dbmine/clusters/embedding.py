"""Coordinates for each point: principal components, factor scores, multidimensional scaling and FastMap."""

import warnings

import numpy as np

from dbmine.clusters.points import Points, Vectors
from dbmine.clusters.task import Task
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.blas import one_blas_thread
from dbmine.runtime.kernel import summing_kernel

MAX_SCALED_ROWS = 10_000
_PIVOT_HOPS = 3
_STRESS_TOLERANCE = 1e-6
_DENSE_ROWS = 300


@one_blas_thread()
def principal_axes(centred: Array, count: int) -> tuple[Array, Array]:
    """A column for each axis, and the standard deviation along it. Axes that the rows lack are zero."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    is_real, missing = variances > 1e-15 * variances[0], count - len(variances)
    return np.pad(axes * _signs(axes) * is_real, ((0, 0), (0, missing))), np.pad(
        (variances * is_real) ** 0.5, (0, missing)
    )


def _signs(columns: Array) -> Array:
    """Turn each column so that its first large value is positive."""
    sizes = np.abs(columns)
    firsts = (sizes >= sizes.max(axis=0) * (1 - 1e-6)).argmax(axis=0)
    return np.where(columns[firsts, np.arange(columns.shape[1])] < 0, -1.0, 1.0)


@one_blas_thread()
def pca(task: Task, dimensions: int) -> Array:
    task.work.need(task.values.nbytes + 24 * task.values.shape[1] ** 2)
    centred = task.values - np.einsum("ij->j", task.values) / len(task)
    return np.asarray(centred @ principal_axes(centred, dimensions)[0])


@one_blas_thread()
def factor(task: Task, dimensions: int) -> Array:
    """Maximum-likelihood factors, rotated by varimax, with the one that explains most first."""
    from sklearn.decomposition import FactorAnalysis

    width = task.values.shape[1]
    if dimensions > min(width, len(task) - 1):
        raise InputError(f"{dimensions} factors need as many features, and more rows. Lower dimensions")
    task.work.need(2 * task.values.nbytes + 48 * width**2)
    mean = np.einsum("ij->j", task.values) / len(task)
    centred = task.values - mean
    # The fit depends on the covariances alone, so a few rows that have the same ones stand in for all.
    axes, deviations = principal_axes(centred, width)
    if not deviations.any():
        return np.zeros((len(task), dimensions))
    root = (axes * deviations).T * width**0.5
    spreads = np.sqrt((root**2).mean(axis=0))
    spreads[spreads == 0] = 1
    analysis = FactorAnalysis(dimensions, tol=1e-6 * width, max_iter=10_000, svd_method="lapack", rotation="varimax")
    with warnings.catch_warnings(action="ignore"):  # a feature with no noise of its own is approached for ever
        analysis.fit(np.concatenate([root, -root]) / spreads)
    loadings = analysis.components_.T
    order = np.argsort(-(loadings**2).sum(axis=0), kind="stable")
    weights = analysis.transform(np.diag(1 / spreads)) - analysis.transform(np.zeros((1, width)))
    return np.asarray(centred @ (weights * _signs(loadings))[:, order])


def fastmap(task: Task, dimensions: int) -> Array:
    """Each axis runs between two far-apart pivots, and takes its part out of the distances."""
    coordinates, longest = np.zeros((len(task), dimensions)), 0.0

    def squares_from(pivot: int) -> Array:
        task.work.check()
        squares = task.points.take(slice(pivot, pivot + 1)).distances(task.points)[0] ** 2
        for column in coordinates.T[:axis]:
            squares -= (column - column[pivot]) ** 2
        return np.asarray(np.maximum(squares, 0))

    def furthest(squares: Array) -> int:
        far = np.flatnonzero(squares >= squares.max() * (1 - 1e-9))
        return int(far[task.keys[far].argmin()])

    for axis in range(dimensions):
        from_second = squares_from(int(task.keys.argmin()))
        for _ in range(_PIVOT_HOPS):
            second = furthest(from_first := from_second)
            from_second = squares_from(second)
        longest = max(longest, length := from_first[second])
        if length <= 1e-12 * longest:
            break
        coordinates[:, axis] = (from_first + length - from_second) / (2 * length**0.5)
    return coordinates


def mds(task: Task, dimensions: int) -> Array:
    """Least stress by SMACOF, from Torgerson's classical solution."""
    _, firsts, copies = np.unique(task.points.ranks(), return_index=True, return_inverse=True)
    points, weights, work = task.points.take(firsts), np.bincount(copies).astype(np.float64), task.work
    matrix = points.matrix(work)
    columns, stress = np.ascontiguousarray(_classical(task, points, matrix, dimensions).T), np.inf
    floor = 1e-9 * float(np.einsum("ij,ij", matrix, matrix))
    while True:
        columns, lowered = _guttman(matrix, weights, columns, work)
        if not lowered < stress * (1 - _STRESS_TOLERANCE * len(points) ** 0.5 / 4) or lowered <= floor * 1e-9:
            return np.asarray((columns.T * _signs(columns.T))[copies])
        stress = lowered


@one_blas_thread()
def _classical(task: Task, points: Points, matrix: Array, dimensions: int) -> Array:
    from scipy.sparse.linalg import eigsh

    if isinstance(points, Vectors) and points.p == 2 and not points.is_cosine:
        return pca(Task(points, task.keys, task.seed, task.work), dimensions)
    task.work.need(2 * matrix.nbytes)
    products = matrix**2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    products /= -2
    if len(matrix) <= max(_DENSE_ROWS, 3 * dimensions):
        values, vectors = np.linalg.eigh(products)
    else:
        values, vectors = eigsh(products, dimensions, which="LA", v0=task.random().normal(size=len(matrix)))
    found = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :dimensions]
    return np.pad(found, ((0, 0), (0, dimensions - found.shape[1])))


def _guttman(matrix: Array, weights: Array, columns: Array, work: Work) -> tuple[Array, float]:
    """Better coordinates, and the stress of those given."""
    moved, size = np.empty_like(columns), max((1 << 19) // len(matrix), 1)
    starts = range(0, len(matrix), size)
    stresses = work.map(lambda at: _move_rows(matrix, weights, columns, at, min(at + size, len(matrix)), moved), starts)
    return moved / weights.sum(), sum(stresses)


@summing_kernel
def _move_rows(matrix: Array, weights: Array, columns: Array, start: int, end: int, moved: Array) -> float:
    stress, ratios = 0.0, np.empty(len(matrix))
    for row in range(start, end):
        wanted, own = matrix[row], 0.0
        for other in range(len(ratios)):
            ratios[other] = 0.0
        for column in columns:
            value = column[row]
            for other in range(len(ratios)):
                ratios[other] += (value - column[other]) ** 2
        for other in range(len(ratios)):
            gap = np.sqrt(ratios[other])
            own += weights[other] * (gap - wanted[other]) ** 2
            ratios[other] = weights[other] * wanted[other] / gap if gap > 0 else 0.0
        for axis in range(len(columns)):
            column, value, total = columns[axis], columns[axis, row], 0.0
            for other in range(len(ratios)):
                total += ratios[other] * (value - column[other])
            moved[axis, row] = total
        stress += weights[row] * own
    return stress
