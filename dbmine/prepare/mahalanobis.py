"""Rows that lie far from the centre of their table, given how its columns vary together."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.special import chdtrc, chdtri

from dbmine.runtime import Array, Work

_TAIL = chdtrc(1, 3.0**2)  # how often a normal value is three standard deviations out
_RIDGE = 1e-9  # keeps the correlations invertible when one column follows from others
_ROWS_A_COLUMN = 10  # with fewer complete rows than this, the others help to estimate the covariance
_PIECE_CELLS = 1 << 17


def far_rows(columns: Sequence[Array], limit: float | None, work: Work) -> Array:
    """Whether each row's distance, over the columns that it has, passes `limit`, or the row has an infinite value.

    Without a limit, as few rows of a normal distribution pass as lie three standard deviations out in one column.
    """
    step = max(_PIECE_CELLS // len(columns), 256)
    pieces = [slice(start, start + step) for start in range(0, len(columns[0]), step)]
    is_far = np.zeros(len(columns[0]), bool)
    varying, origins = [], []
    for column, (has_infinite, origin) in zip(columns, work.map(_survey, columns), strict=True):
        if has_infinite:
            is_far |= np.isinf(column)
        if origin is not None:
            varying.append(column)
            origins.append(origin)
    if not varying:
        return is_far
    centre, scale, correlations = _shape(varying, np.array(origins), pieces, work)
    strengths, axes = np.linalg.eigh(correlations)
    whitening = axes.T / np.sqrt(np.maximum(strengths, _RIDGE))[:, None]
    freedom = np.clip(np.arange(len(varying) + 1)[::-1], 1, max(int((strengths > _RIDGE).sum()), 1))
    limits = chdtri(freedom, _TAIL) if limit is None else np.full(len(freedom), limit * limit)

    def judge(piece: slice) -> None:
        values, gaps = _centred(varying, centre, piece)
        counts = gaps.sum(axis=0, dtype=np.int16)
        is_far[piece] |= _squared_distances(values / scale[:, None], gaps, counts, whitening) > limits[counts]

    work.map(judge, pieces)
    return is_far


def _survey(column: Array) -> tuple[bool, float | None]:
    """Whether a value is infinite, and the mean of the finite ones unless they are all the same."""
    is_finite = np.isfinite(column)
    finite = column if is_finite.all() else column[is_finite]
    varies = len(finite) > 0 and finite.min() < finite.max()
    return len(finite) < len(column) and bool(np.isinf(column).any()), float(finite.mean()) if varies else None


def _centred(columns: Sequence[Array], centre: Array, piece: slice) -> tuple[Array, Array]:
    """A matrix row for each column, with 0 in its gaps, and where those are."""
    values = np.array([column[piece] for column in columns])
    values -= centre[:, None]
    gaps = ~np.isfinite(values)
    np.putmask(values, gaps, 0)
    return values, gaps


def _shape(columns: Sequence[Array], means: Array, pieces: list[slice], work: Work) -> tuple[Array, Array, Array]:
    """The centre, the standard deviations and the correlations."""

    def moments(only_complete: bool, share: list[slice]) -> Array:
        sums = np.zeros((len(columns) + 1,) * 2)
        for piece in share:
            work.check()
            values, gaps = _centred(columns, means, piece)
            extended = np.vstack([values, np.ones(values.shape[1])])
            if only_complete:
                extended *= ~gaps.any(axis=0)
            sums += extended @ extended.T
        return sums

    for only_complete in True, False:
        sums = np.sum(work.map(partial(moments, only_complete), [pieces[first::8] for first in range(8)]), axis=0)
        count = max(sums[-1, -1], 1)
        shift = sums[-1, :-1] / count
        covariance = sums[:-1, :-1] / count - np.outer(shift, shift)
        all_vary = (covariance.diagonal() > 1e-12 * shift * shift).all()
        if all_vary and count >= min(_ROWS_A_COLUMN * len(columns), len(columns[0]) / 2):
            break
    scale = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    return means + shift, scale, covariance / np.outer(scale, scale)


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
