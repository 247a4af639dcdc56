"""Sums over the kernel values of many rows, which are worked out a piece at a time and never all held."""

import numpy as np

from dbmine.features.encoding import Encoded
from dbmine.features.points import Points
from dbmine.models.kernels.shape import Basis
from dbmine.runtime import Array, Work

_PIECE_ROWS = 512
_STRIPES = 8  # fixed, so that the number of threads does not change the rounding


def all_points(rows: Encoded, work: Work) -> Array:
    points = Points(rows.encoding)
    work.need(8 * len(rows) * (points.width + len(rows.features) + 64), "leave out features with many levels")
    return points.of(rows)


def first_distinct(points: Array, count: int) -> Array:
    """Rows come shuffled, so this is a random sample."""
    distinct = {point.tobytes(): point for point in points[: 8 * count]}
    return np.array(list(distinct.values())[:count])


def sums(basis: Basis, points: Array, solution: Array, work: Work) -> Array:
    """`solution` has a row for each vector, and a last one of intercepts."""
    step = 16 * _PIECE_ROWS
    pieces = work.map(lambda at: basis.sums(points[at : at + step], solution[:-1]), range(0, len(points), step))
    return np.asarray(np.concatenate(pieces) + solution[-1])


def moments(
    basis: Basis, points: Array, rows: Array, weights: Array, targets: Array, work: Work
) -> tuple[Array, Array]:
    """ZᵀWZ and ZᵀWY, where Z is the kernel values of `rows` and a column of ones. Weights are positive."""
    size = len(basis) + 1

    def add_up(starts: range) -> tuple[Array, Array]:
        gram, products = np.zeros((size, size)), np.zeros((size, targets.shape[1]))
        buffer = np.empty((_PIECE_ROWS, size))
        for start in starts:
            work.check()
            piece = slice(start, start + _PIECE_ROWS)
            roots = np.sqrt(weights[piece])[:, None]
            values = buffer[: len(roots)]
            np.multiply(basis.values(points[rows[piece]]), roots, out=values[:, :-1])
            values[:, -1:] = roots
            gram += values.T @ values
            products += values.T @ (targets[piece] * roots)
        return gram, products

    starts = range(0, len(rows), _PIECE_ROWS)
    stripes = min(_STRIPES, 1 + len(starts) // 4)
    parts = work.map(add_up, [starts[stripe::stripes] for stripe in range(stripes)])
    return np.sum([gram for gram, _ in parts], axis=0), np.sum([products for _, products in parts], axis=0)
