"""Radial basis function networks, trained in two stages as Moody and Darken did."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.spatial.distance import cdist

from dbmine.models.kernels.moments import all_points, first_distinct, moments
from dbmine.models.kernels.shape import Basis
from dbmine.models.kernels.targets import CALIBRATION_ROWS, Targets
from dbmine.models.shape import Shape, Training
from dbmine.runtime import Array, Range
from dbmine.runtime.blas import one_blas_thread

_ROWS_A_CENTRE = 40
_NEAR_CENTRES = 3
_ALPHAS = 10.0 ** np.arange(-6, 3.5, 0.5)


@one_blas_thread()
def rbf(
    training: Training,
    *,
    n_centers: Annotated[
        int | None, Range(1, 5000), "Hidden units; by default three times the square root of the rows, up to 400."
    ] = None,
    spread: Annotated[float, Range(1e-3, 1e3), "A unit's width, in distances to the nearest other centres."] = 1.5,
    alpha: Annotated[
        float | None, Range(above=0), "The output layer's ridge penalty; by default chosen by cross-validation."
    ] = None,
) -> Shape:
    """A radial basis function network. K-means places Gaussian hidden units, each as wide as the gap to its
    neighbours, and ridge regression on all rows gives the output layer. Probabilities are calibrated on leave-one-out
    scores."""
    targets, work = Targets(training), training.work
    points = all_points(training.rows, work)
    count = n_centers or min(int(3 * len(points) ** 0.5), 400)
    work.need(points.nbytes + 16 * len(points) * targets.columns + 200 * count**2 + 8 * _ROWS_A_CENTRE * count**2)
    sample, seeds = points[: _ROWS_A_CENTRE * count], first_distinct(points, count)
    centres = kmeans(sample, seeds, thresh=3e-3)[0] if len(seeds) > 1 else sample.mean(axis=0, keepdims=True)
    basis = Basis("rbf", centres, 0.5 / (spread * _gaps(centres)) ** 2)
    goals = targets.matrix(slice(None))
    ridge = _Ridge(*moments(basis, points, np.arange(len(points)), targets.weights, goals, work))
    last = slice(-min(CALIBRATION_ROWS, 4_000_000 // len(basis)), None)
    held_out = ridge.held_out_scorer(basis.values(points[last]), goals[last], targets.weights[last])

    def error(penalty: float) -> float:
        work.check()
        return float(targets.weights[last] @ ((held_out(penalty) - goals[last]) ** 2).sum(axis=1))

    alpha = alpha or min(_ALPHAS, key=error)
    scores = held_out(alpha)
    coefficients, intercepts = ridge.solve(alpha)
    if targets.classes:
        is_rare = ~targets.may_be_held_out()[last]
        scores[is_rare] = basis.sums(points[last][is_rare], coefficients) + intercepts
    return targets.shape(basis, coefficients, intercepts, scores)


def _gaps(centres: Array) -> Array:
    """Each centre's distance to its nearest others. Their median is the least, so that no unit is a mere spike."""
    if len(centres) == 1:
        return np.ones(1)
    nearest = np.sort(cdist(centres, centres, "sqeuclidean"), axis=1)[:, 1 : 1 + _NEAR_CENTRES]
    gaps = np.sqrt(nearest.mean(axis=1))
    return np.asarray(np.maximum(gaps, max(np.median(gaps), 1e-6)))


class _Ridge:
    """Ridge regression with a free intercept, diagonalised once for all penalties."""

    def __init__(self, gram: Array, products: Array) -> None:
        self._weight = gram[-1, -1]
        self._means, self._goal_means = gram[-1, :-1] / self._weight, products[-1] / self._weight
        strengths, self._axes = np.linalg.eigh(gram[:-1, :-1] - np.outer(self._means, gram[-1, :-1]))
        self._strengths = np.maximum(strengths, 1e-12 * self._weight)
        self._products = self._axes.T @ (products[:-1] - np.outer(self._means, products[-1]))

    def solve(self, alpha: float) -> tuple[Array, Array]:
        coefficients = self._axes @ (self._products / (self._strengths + alpha)[:, None])
        return coefficients, self._goal_means - self._means @ coefficients

    def held_out_scorer(self, values: Array, goals: Array, weights: Array) -> Callable[[float], Array]:
        """For a penalty, what these training rows would each score if they were left out."""
        turned = (values - self._means) @ self._axes
        squares = turned**2

        def scores(alpha: float) -> Array:
            shrink = 1 / (self._strengths + alpha)
            errors = goals - self._goal_means - turned @ (self._products * shrink[:, None])
            leverages = weights * (squares @ shrink + 1 / self._weight)
            return np.asarray(goals - errors / np.maximum(1 - leverages, 1e-9)[:, None])

        return scores
