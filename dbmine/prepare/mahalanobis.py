"""Rows that lie far from the centre of their table, given how its columns vary together.

A row is judged over the columns that it has. `far_rows` does so for a matrix. With few columns there are few patterns
of gaps, and `pattern_forms` gives SQL a formula for each.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc, chdtri

from dbmine.runtime import Array, Work
from dbmine.runtime.blas import one_blas_thread

_TAIL = chdtrc(1, 3.0**2)  # how often a normal value is three standard deviations out
_RIDGE = 1e-9  # keeps the correlations invertible when one column follows from others
_ROWS_A_COLUMN = 10
_PIECE_CELLS = 1 << 17


@dataclass(frozen=True)
class _Ellipsoid:
    """`whitening` turns scaled differences from the centre into ones that are uncorrelated and of variance 1."""

    centre: Array
    scale: Array
    whitening: Array
    limits: Array  # of the squared distance, for each number of gaps


def _ellipsoid(moments: Callable[[bool], Array], means: Array, rows: int, limit: float | None) -> _Ellipsoid:
    """`moments(only_complete)` sums the products of differences from `means`, with 0 in gaps and a last column of 1.

    Complete rows decide, unless they are too few. Without a `limit`, as few rows of a normal distribution pass as lie
    three standard deviations out in one column.
    """
    for only_complete in True, False:
        sums = moments(only_complete)
        count = max(sums[-1, -1], 1)
        shift = sums[-1, :-1] / count
        covariance = sums[:-1, :-1] / count - np.outer(shift, shift)
        all_vary = (covariance.diagonal() > 1e-9 * shift * shift).all()
        if all_vary and count >= min(_ROWS_A_COLUMN * len(means), rows / 2):
            break
    scale = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    strengths, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
    freedom = np.clip(np.arange(len(means) + 1)[::-1], 1, max(int((strengths > _RIDGE).sum()), 1))
    limits = chdtri(freedom, _TAIL) if limit is None else np.full(len(freedom), limit * limit)
    return _Ellipsoid(means + shift, scale, axes.T / np.sqrt(np.maximum(strengths, _RIDGE))[:, None], limits)


@one_blas_thread()
def pattern_forms(
    counts: Array, means: Array, covariances: Array, varies: Array, limit: float | None
) -> tuple[Array, Array]:
    """From each pattern's row count, means and covariances, with NaN in its gaps: the centre, and a matrix a pattern.

    A row is far if that quadratic form of its differences from the centre passes 1.
    """
    centre, forms, used = np.zeros(len(varies)), np.zeros_like(covariances), np.flatnonzero(varies)
    if len(used) == 0:
        return centre, forms
    present = ~np.isnan(means[:, used])
    overall = counts @ np.nan_to_num(means[:, used]) / (counts @ present)
    shifts = np.column_stack([np.nan_to_num(means[:, used] - overall), np.ones(len(counts))])
    products = shifts[:, :, None] * shifts[:, None, :]
    products[:, :-1, :-1] += np.nan_to_num(covariances[:, used[:, None], used])

    def moments(only_complete: bool) -> Array:
        return np.tensordot(counts * (present.all(axis=1) | (not only_complete)), products, 1)

    shape = _ellipsoid(moments, overall, counts.sum(), limit)
    both = present[:, :, None] & present[:, None, :]
    root = np.linalg.inv(shape.whitening)
    inverses = np.linalg.inv(np.where(both, root @ root.T, np.eye(len(used)))) * both
    limits = shape.limits[(~present).sum(axis=1), None, None]
    centre[used], forms[:, used[:, None], used] = shape.centre, inverses / np.outer(shape.scale, shape.scale) / limits
    return centre, forms


@one_blas_thread()
def far_rows(columns: Sequence[Array], limit: float | None, work: Work) -> Array:
    """Whether each row's distance passes the limit. A value that is not finite is a gap."""
    is_far = np.zeros(len(columns[0]), bool)
    found = work.map(_mean_unless_constant, columns)
    columns = [column for column, mean in zip(columns, found, strict=True) if mean is not None]
    if not columns:
        return is_far
    means, step = np.array([mean for mean in found if mean is not None]), max(_PIECE_CELLS // len(columns), 256)
    pieces = [slice(start, start + step) for start in range(0, len(is_far), step)]

    def moments(only_complete: bool) -> Array:
        shares = [pieces[first::8] for first in range(8)]
        return np.asarray(np.sum(work.map(partial(_moments, columns, means, only_complete), shares), axis=0))

    def judge(piece: slice) -> None:
        values, gaps = _centred(columns, shape.centre, piece)
        counts = gaps.sum(axis=0, dtype=np.int16)
        distances = _squared_distances(values / shape.scale[:, None], gaps, counts, shape.whitening)
        is_far[piece] = distances > shape.limits[counts]

    shape = _ellipsoid(moments, means, len(is_far), limit)
    work.map(judge, pieces)
    return is_far


def _mean_unless_constant(column: Array) -> float | None:
    finite = column[np.isfinite(column)]
    return float(finite.mean()) if len(finite) and finite.min() < finite.max() else None


def _centred(columns: Sequence[Array], centre: Array, piece: slice) -> tuple[Array, Array]:
    """A matrix row for each column, with 0 in its gaps, and where those are."""
    values = np.array([column[piece] for column in columns])
    values -= centre[:, None]
    gaps = ~np.isfinite(values)
    np.putmask(values, gaps, 0)
    return values, gaps


def _moments(columns: Sequence[Array], means: Array, only_complete: bool, pieces: list[slice]) -> Array:
    sums = np.zeros((len(columns) + 1,) * 2)
    for piece in pieces:
        values, gaps = _centred(columns, means, piece)
        extended = np.vstack([values, np.ones(values.shape[1])])
        if only_complete:
            extended *= ~gaps.any(axis=0)
        sums += extended @ extended.T
    return sums


def _squared_distances(values: Array, gaps: Array, counts: Array, whitening: Array) -> Array:
    """The distance over a row's own columns is its distance with the likeliest values in its gaps."""
    if counts.any():
        precision = whitening.T @ whitening
        for rows, absent in _by_gap_count(gaps, counts):
            pulls = np.take_along_axis(values[:, rows].T @ precision, absent, axis=1)
            blocks = precision[absent[:, :, None], absent[:, None, :]]
            fills = pulls / blocks[:, 0] if absent.shape[1] == 1 else np.linalg.solve(blocks, pulls[..., None])[..., 0]
            values[absent, rows[:, None]] = -fills
    white = whitening @ values
    return np.asarray(np.einsum("ij,ij->j", white, white))


def _by_gap_count(gaps: Array, counts: Array) -> Iterator[tuple[Array, Array]]:
    """Rows with equally many gaps, and the columns of each one's gaps."""
    for count in np.flatnonzero(np.bincount(counts)[1:]) + 1:
        rows = np.flatnonzero(counts == count)
        yield rows, np.nonzero(gaps[:, rows].T)[1].reshape(len(rows), count)
