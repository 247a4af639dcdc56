"""Scoring and summing over a design matrix that is only ever made a few hundred rows at a time.

A row has a fixed number of slots, each an amount in one column. A dense slot is always in the same column.
"""

from typing import NamedTuple

import numpy as np

from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel, summing_kernel

NUMBER, ABOVE, BELOW, LOOKUP, LEVELS, STEPS, SPLINE = range(7)
SPLINE_SPAN = 4

FARTHEST = 1e18
"""A value this many standard deviations from the mean counts as missing, so that no product overflows."""

_CHUNK = 256
_STRIDE = _CHUNK + 8  # rows a power of two apart would fight for the same places in the cache
_TILE = 4


class Layout(NamedTuple):
    """A factor fills a line of amounts and places, or a spline four. A slot multiplies two lines or more.

    The last line is all ones.
    """

    factors: Array  # kind, feature, first line, and the start and end of its `numbers`
    moments: Array  # each factor's mean and scale
    numbers: Array  # a factor's points; for a spline its knots, and then each piece's four cubics
    slots: Array  # first column, and the start and end of its `parts`; dense slots come first
    parts: Array  # a line, and how many columns one of its places is worth
    dense: int
    lines: int


@kernel
def _fill_lines(values: Array, start: int, count: int, layout: Layout, amounts: Array, places: Array) -> None:
    for index in range(len(layout.factors)):
        kind, feature, line, first, last = layout.factors[index]
        mean, scale, points = layout.moments[index, 0], layout.moments[index, 1], layout.numbers[first:last]
        given, amount, place = values[feature, start : start + count], amounts[line], places[line]
        if kind in (LOOKUP, LEVELS):
            for row in range(count):
                level = int(given[row]) if given[row] == given[row] else len(points) - 1
                amount[row], place[row] = points[level], level * (kind == LEVELS)
            continue
        limit, inverse = FARTHEST * scale, 1.0 / scale
        if kind == NUMBER:
            for row in range(count):
                amount[row] = (given[row] - mean) * inverse if abs(given[row] - mean) < limit else 0.0
            continue
        for row in range(count):
            amount[row] = given[row] if abs(given[row] - mean) < limit else mean
        if kind in (ABOVE, BELOW):
            slope, knot = inverse if kind == ABOVE else -inverse, points[0]
            for row in range(count):
                amount[row] = max((amount[row] - knot) * slope, 0.0)
            continue
        if kind == STEPS:
            _count_below(points, amount, count, place)
            for row in range(count):
                amount[row], place[row] = 1.0, place[row] if abs(given[row] - mean) < limit else len(points) + 1
        else:
            _fill_spline(points, count, amounts[line : line + SPLINE_SPAN], places[line : line + SPLINE_SPAN])


@kernel
def _count_below(points: Array, values: Array, count: int, place: Array) -> None:
    for row in range(count):
        place[row] = 0
    for point in points:
        for row in range(count):
            place[row] += values[row] > point


@kernel
def _fill_spline(numbers: Array, count: int, amounts: Array, places: Array) -> None:
    """The first line of `amounts` holds the values."""
    pieces = len(numbers) // 17
    starts, ends = numbers[:pieces], numbers[1 : pieces + 1]
    cubics = numbers[pieces + 1 :].reshape(pieces, SPLINE_SPAN, 4)
    _count_below(starts[1:], amounts[0], count, places[0])
    for row in range(count):
        piece = places[0, row]
        amounts[0, row] = min(max((amounts[0, row] - starts[piece]) / (ends[piece] - starts[piece]), 0.0), 1.0)
    for row in range(count):
        piece, t = places[0, row], amounts[0, row]
        for at in range(SPLINE_SPAN):
            amounts[at, row] = cubics[piece, at, 0] + t * (
                cubics[piece, at, 1] + t * (cubics[piece, at, 2] + t * cubics[piece, at, 3])
            )
    for at in range(1, SPLINE_SPAN):
        for row in range(count):
            places[at, row] = places[0, row] + at


@kernel
def _multiply(parts: Array, first: int, last: int, count: int, lines: Array, amount: Array) -> None:
    one, other = parts[first, 0], parts[first + 1, 0]
    for row in range(count):
        amount[row] = lines[one, row] * lines[other, row]
    for part in range(first + 2, last):
        one = parts[part, 0]
        for row in range(count):
            amount[row] *= lines[one, row]


@kernel
def _locate(parts: Array, first: int, last: int, count: int, lines: Array, column: int, place: Array) -> None:
    for part in range(first, last):
        line, stride = parts[part, 0], np.uint32(parts[part, 1])
        if part == first:
            for row in range(count):
                place[row] = column + stride * lines[line, row]
        elif stride:
            for row in range(count):
                place[row] += stride * lines[line, row]


@kernel
def add_scores(values: Array, layout: Layout, weights: Array, scores: Array) -> None:
    """Add weights times the design's transpose. `values` has a row for each feature, and the others for each output."""
    lines, line_places = np.ones((layout.lines, _STRIDE)), np.zeros((layout.lines, _STRIDE), np.uint32)
    parts, table, dense = layout.parts, layout.slots, layout.dense
    amount, place, totals = np.empty(_CHUNK), np.empty(_CHUNK, np.uint32), np.empty((len(weights), _CHUNK))
    for start in range(0, values.shape[1], _CHUNK):
        count = min(_CHUNK, values.shape[1] - start)
        _fill_lines(values, start, count, layout, lines, line_places)
        totals[:] = 0.0
        for slot in range(len(table)):
            column, first, last = table[slot, 0], table[slot, 1], table[slot, 2]
            _multiply(parts, first, last, count, lines, amount)
            if slot >= dense:
                _locate(parts, first, last, count, line_places, column, place)
            for output in range(len(weights)):
                if slot < dense:
                    weight = weights[output, column]
                    for row in range(count):
                        totals[output, row] += weight * amount[row]
                else:
                    for row in range(count):
                        totals[output, row] += weights[output, place[row]] * amount[row]
        for output in range(len(weights)):
            for row in range(count):
                scores[output, start + row] += totals[output, row]


@summing_kernel
def add_sums(values: Array, layout: Layout, targets: Array, sums: Array, row_weights: Array, grams: Array) -> None:
    """Add targets times the design to `sums`, and a Gram matrix for each row of `row_weights` to `grams`.

    A pair of different columns is added on one side of the diagonal or the other.
    """
    slots = len(layout.slots)
    lines, line_places = np.ones((layout.lines, _STRIDE)), np.zeros((layout.lines, _STRIDE), np.uint32)
    parts, table, dense = layout.parts, layout.slots, layout.dense
    amounts, places = np.zeros((slots + _TILE, _STRIDE)), np.empty((slots, _STRIDE), np.uint32)
    weighted, across = np.zeros((2, _STRIDE)), np.empty((_CHUNK, dense))
    mixed = np.zeros((len(grams), sums.shape[1] if slots > dense else 0, dense))
    for start in range(0, values.shape[1], _CHUNK):
        count = min(_CHUNK, values.shape[1] - start)
        _fill_lines(values, start, count, layout, lines, line_places)
        for slot in range(slots):
            amount, place = amounts[slot], places[slot]
            column, first, last = table[slot, 0], table[slot, 1], table[slot, 2]
            _multiply(parts, first, last, count, lines, amount)
            if slot >= dense:
                _locate(parts, first, last, count, line_places, column, place)
            for output in range(len(sums)):
                own, target, total = sums[output], targets[output, start : start + count], 0.0
                if slot < dense:
                    for row in range(count):
                        total += target[row] * amount[row]
                    own[column] += total
                else:
                    for row in range(count):
                        own[place[row]] += target[row] * amount[row]
        if slots > dense and len(grams):
            for slot in range(dense):
                for row in range(count):
                    across[row, slot] = amounts[slot, row]
        for index in range(len(grams)):
            weights = row_weights[index, start : start + count]
            _add_dense_pairs(amounts, weights, layout, weighted, grams[index])
            _add_sparse_pairs(amounts, places, across, weights, weighted[0], grams[index], mixed[index])
    for index in range(len(grams)):
        for column in range(mixed.shape[1]):
            for slot in range(dense):
                grams[index, column, layout.slots[slot, 0]] += mixed[index, column, slot]


@summing_kernel
def _add_dense_pairs(amounts: Array, weights: Array, layout: Layout, weighted: Array, gram: Array) -> None:
    """Two columns against four at a time, so that eight sums share six loads."""
    upper, lower = weighted[0], weighted[1]
    for left in range(0, layout.dense, 2):
        for row in range(len(weights)):
            upper[row] = weights[row] * amounts[left, row]
        for row in range(len(weights)):
            lower[row] = weights[row] * amounts[left + 1, row]
        for right in range(left, layout.dense, _TILE):
            a, b, c, d = amounts[right], amounts[right + 1], amounts[right + 2], amounts[right + 3]
            ua = ub = uc = ud = la = lb = lc = ld = 0.0
            for row in range(len(weights)):
                u, v = upper[row], lower[row]
                ua, ub, uc, ud = ua + u * a[row], ub + u * b[row], uc + u * c[row], ud + u * d[row]
                la, lb, lc, ld = la + v * a[row], lb + v * b[row], lc + v * c[row], ld + v * d[row]
            for at, total in enumerate((ua, ub, uc, ud, la, lb, lc, ld)):
                one, other = left + at // _TILE, right + at % _TILE
                if one <= other < layout.dense:
                    gram[layout.slots[one, 0], layout.slots[other, 0]] += total


@summing_kernel
def _add_sparse_pairs(
    amounts: Array, places: Array, across: Array, weights: Array, weighted: Array, gram: Array, mixed: Array
) -> None:
    dense = across.shape[1]
    for left in range(dense, len(places)):
        place = places[left]
        for row in range(len(weights)):
            weighted[row] = weights[row] * amounts[left, row]
            for slot in range(dense):
                mixed[place[row], slot] += weighted[row] * across[row, slot]
        for right in range(left, len(places)):
            amount, other = amounts[right], places[right]
            for row in range(len(weights)):
                gram[place[row], other[row]] += weighted[row] * amount[row]


@kernel
def probabilities(scores: Array) -> Array:
    """A row for each class, from a row of log odds against the first for each later one."""
    others, count = scores.shape
    shares, tops, totals = np.empty((others + 1, count)), np.zeros(count), np.zeros(count)
    for other in range(others):
        for row in range(count):
            tops[row] = max(tops[row], scores[other, row])
    for each in range(others + 1):
        for row in range(count):
            shares[each, row] = np.exp((scores[each - 1, row] if each else 0.0) - tops[row])
            totals[row] += shares[each, row]
    for each in range(others + 1):
        for row in range(count):
            shares[each, row] /= totals[row]
    return shares
