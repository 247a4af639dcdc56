"""Each row's nearest centre by Euclidean distance, and Lloyd's iteration on top of that.

Rows may wait on disk. All that is kept for each row then does too, and every step is a pass over them.
"""

from typing import NamedTuple

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.disk import blocks, edited, empty_beside
from dbmine.runtime.kernel import kernel, summing_kernel

_TILE = 64  # rows that are measured side by side, in vector registers
_PIECE_ROWS = 1 << 15


class Placed(NamedTuple):
    """Each row's nearest centre, the first of equals, and its distances from that and from the next nearest."""

    labels: Array
    nearest: Array
    second: Array


def place(rows: Array, centres: Array, work: Work) -> Placed:
    placed = Placed(*(empty_beside(rows, dtype, work) for dtype in (np.int64, np.float64, np.float64)))
    centres = np.ascontiguousarray(centres)

    def place_piece(piece: slice) -> None:
        own = rows[piece]
        with edited(piece, *placed) as answers:
            _place(own, np.arange(len(own)), centres, *answers)

    work.map(place_piece, _pieces(len(rows), centres.size))
    return placed


def totals(rows: Array, weights: Array, labels: Array, count: int, work: Work) -> Array:
    """For each of `count` clusters, the weighted sum of its rows, and in one more column its weight."""

    def add_piece(piece: slice) -> Array:
        sums = np.zeros((count, rows.shape[1] + 1))
        _add_rows(rows[piece], weights[piece], labels[piece], sums)
        return sums

    return np.asarray(sum(work.map(add_piece, _pieces(len(rows), 0))))


def means(sums: Array, otherwise: Array) -> Array:
    """The centres that `totals` stand for. An empty cluster keeps its row of `otherwise`."""
    return np.asarray(np.divide(sums[:, :-1], sums[:, -1:], out=otherwise.copy(), where=sums[:, -1:] > 1e-9))


def lloyd(rows: Array, weights: Array, centres: Array, tolerance: float, work: Work) -> tuple[Array, Array]:
    """Centres and labels, once a move would save at most the share `tolerance` of the squared error.

    Hamerly's two bounds for each row spare most rows a measurement.
    """
    labels, upper, lower = place(rows, centres, work)
    sums = totals(rows, weights, labels, len(centres), work)
    error = sum(float(np.einsum("i,i,i", weights[own], upper[own], upper[own])) for own in blocks(len(rows)))
    pieces, moves = _pieces(len(rows), centres.size), np.empty(len(centres))

    def reassign(piece: slice) -> Array:
        changes = np.zeros_like(sums)
        with edited(piece, labels, upper, lower) as (own_labels, own_upper, own_lower):
            _reassign(rows[piece], weights[piece], centres, moves, own_labels, own_upper, own_lower, changes)
        return changes

    unspent = 2 * error  # true savings sum to less than the error, so rounding cannot keep this going
    while True:
        moved = np.empty_like(centres)
        saving = _move(sums, centres, moved, moves)
        unspent -= saving
        if not saving > max(tolerance, 1e-12) * error or unspent < 0:
            return centres, labels
        centres = moved
        for changes in work.map(reassign, pieces):
            sums += changes


def _pieces(count: int, cost: int) -> list[slice]:
    """Of a size that the number of threads does not decide, and short enough to cancel between."""
    size = min(max((1 << 22) // max(cost, 1), 4096), _PIECE_ROWS) if count < 4 * _PIECE_ROWS else _PIECE_ROWS
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


@summing_kernel
def _place(rows: Array, chosen: Array, centres: Array, labels: Array, nearest: Array, second: Array) -> None:
    """Measure the chosen rows. The answers go to their places in `chosen`."""
    width = rows.shape[1]
    tile, squares = np.zeros((width, _TILE)), np.empty(_TILE)
    best, least, next_least = np.empty(_TILE, np.int64), np.empty(_TILE), np.empty(_TILE)
    for start in range(0, len(chosen), _TILE):
        size = min(_TILE, len(chosen) - start)
        for at in range(size):
            row = rows[chosen[start + at]]
            for column in range(width):
                tile[column, at] = row[column]
        for at in range(_TILE):
            best[at], least[at], next_least[at] = 0, np.inf, np.inf
        for centre in range(len(centres)):
            for at in range(len(squares)):
                squares[at] = 0.0
            for first in range(width // 4):
                a, b, c, d = tile[4 * first], tile[4 * first + 1], tile[4 * first + 2], tile[4 * first + 3]
                p, q = centres[centre, 4 * first], centres[centre, 4 * first + 1]
                r, s = centres[centre, 4 * first + 2], centres[centre, 4 * first + 3]
                for at in range(len(a)):
                    squares[at] += (a[at] - p) ** 2 + (b[at] - q) ** 2 + (c[at] - r) ** 2 + (d[at] - s) ** 2
            for column in range(width - width % 4, width):
                a, p = tile[column], centres[centre, column]
                for at in range(len(a)):
                    squares[at] += (a[at] - p) ** 2
            for at in range(tile.shape[1]):
                square, known, runner_up, label = squares[at], least[at], next_least[at], best[at]
                larger = known if square < known else square
                best[at] = centre if square < known else label
                least[at] = square if square < known else known
                next_least[at] = larger if larger < runner_up else runner_up
        for at in range(size):
            labels[start + at] = best[at]
            nearest[start + at], second[start + at] = np.sqrt(least[at]), np.sqrt(next_least[at])


@kernel
def _add_row(row: Array, weight: float, sums: Array) -> None:
    for column in range(len(row)):
        sums[column] += weight * row[column]
    sums[len(row)] += weight


@kernel
def _add_rows(rows: Array, weights: Array, labels: Array, sums: Array) -> None:
    for row in range(len(rows)):
        _add_row(rows[row], weights[row], sums[labels[row]])


@kernel
def _move(sums: Array, centres: Array, moved: Array, moves: Array) -> float:
    """Put each centre at its cluster's mean, and return how much squared error that saves."""
    saving, width = 0.0, centres.shape[1]
    for centre in range(len(centres)):
        weight, square = sums[centre, width], 0.0
        for column in range(width):
            moved[centre, column] = sums[centre, column] / weight if weight > 1e-9 else centres[centre, column]
            square += (moved[centre, column] - centres[centre, column]) ** 2
        moves[centre] = np.sqrt(square)
        saving += weight * square
    return saving


@kernel
def _reassign(
    rows: Array, weights: Array, centres: Array, moves: Array, labels: Array, upper: Array, lower: Array, changes: Array
) -> None:
    doubtful, count, longest = np.empty(len(rows), np.int64), 0, 0.0
    for move in moves:
        longest = max(longest, move)
    for row in range(len(rows)):
        upper[row] += moves[labels[row]]
        lower[row] -= longest
        doubtful[count] = row
        count += upper[row] * (1 + 1e-12) >= lower[row]
    found, nearest, second = np.empty(count, np.int64), np.empty(count), np.empty(count)
    _place(rows, doubtful[:count], centres, found, nearest, second)
    for at in range(count):
        row = doubtful[at]
        if found[at] != labels[row]:
            _add_row(rows[row], -weights[row], changes[labels[row]])
            _add_row(rows[row], weights[row], changes[found[at]])
            labels[row] = found[at]
        upper[row], lower[row] = nearest[at], second[at]
