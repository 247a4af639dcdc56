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
    """A factor fills a line of amounts and places, or a spline four. A slot multiplies lines."""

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
        knots = (len(points) + 16) // 17 if kind == SPLINE else len(points)
        for row in range(count):
            place[row] = 0
        for at in range(int(kind == SPLINE), knots - int(kind == SPLINE)):
            knot = points[at]
            for row in range(count):
                place[row] += amount[row] > knot
        for row in range(count):
            if kind == STEPS:
                amount[row], place[row] = 1.0, place[row] if abs(given[row] - mean) < limit else knots + 1
                continue
            piece = place[row]
            t = min(max((amount[row] - points[piece]) / (points[piece + 1] - points[piece]), 0.0), 1.0)
            for each in range(SPLINE_SPAN):
                at = knots + 16 * piece + 4 * each
                amounts[line + each, row] = points[at] + t * (
                    points[at + 1] + t * (points[at + 2] + t * points[at + 3])
                )
                places[line + each, row] = piece + each


@kernel
def _fill_slot(slot: int, count: int, layout: Layout, lines: tuple[Array, Array], amount: Array, place: Array) -> None:
    column, first, last = layout.slots[slot]
    for row in range(count):
        amount[row] = 1.0
    for part in range(first, last):
        own = lines[0][layout.parts[part, 0]]
        for row in range(count):
            amount[row] *= own[row]
    if slot >= layout.dense:
        for row in range(count):
            place[row] = column
        for part in range(first, last):
            own_place, stride = lines[1][layout.parts[part, 0]], layout.parts[part, 1]
            for row in range(count):
                place[row] += stride * own_place[row]


@kernel
def add_scores(values: Array, layout: Layout, weights: Array, scores: Array) -> None:
    """Add weights times the design's transpose. `values` has a row for each feature, and the others for each output."""
    lines = np.empty((layout.lines, _STRIDE)), np.zeros((layout.lines, _STRIDE), np.uint32)
    amount, place = np.empty(_CHUNK), np.empty(_CHUNK, np.uint32)
    for start in range(0, values.shape[1], _CHUNK):
        count = min(_CHUNK, values.shape[1] - start)
        _fill_lines(values, start, count, layout, lines[0], lines[1])
        for slot in range(len(layout.slots)):
            _fill_slot(slot, count, layout, lines, amount, place)
            for output in range(len(weights)):
                own, score = weights[output], scores[output, start : start + count]
                if slot < layout.dense:
                    weight = own[layout.slots[slot, 0]]
                    for row in range(count):
                        score[row] += weight * amount[row]
                else:
                    for row in range(count):
                        score[row] += own[place[row]] * amount[row]


@summing_kernel
def add_sums(values: Array, layout: Layout, targets: Array, sums: Array, row_weights: Array, grams: Array) -> None:
    """Add targets times the design to `sums`, and a Gram matrix for each row of `row_weights` to `grams`.

    A pair of different columns is added on one side of the diagonal or the other.
    """
    slots, dense = len(layout.slots), layout.dense
    lines = np.empty((layout.lines, _STRIDE)), np.zeros((layout.lines, _STRIDE), np.uint32)
    amounts, places = np.zeros((slots + _TILE, _STRIDE)), np.empty((slots, _STRIDE), np.uint32)
    weighted, across = np.zeros((2, _STRIDE)), np.empty((_CHUNK, dense))
    mixed = np.zeros((len(grams), sums.shape[1] if slots > dense else 0, dense))
    for start in range(0, values.shape[1], _CHUNK):
        count = min(_CHUNK, values.shape[1] - start)
        _fill_lines(values, start, count, layout, lines[0], lines[1])
        for slot in range(slots):
            amount, place = amounts[slot], places[slot]
            _fill_slot(slot, count, layout, lines, amount, place)
            for output in range(len(sums)):
                own, target, total = sums[output], targets[output, start : start + count], 0.0
                if slot < dense:
                    for row in range(count):
                        total += target[row] * amount[row]
                    own[layout.slots[slot, 0]] += total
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
