"""Splits that lower an impurity most, as CART, ID3 and C4.5 look for."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from dbmine.models.trees.histograms import Sets, Verdicts
from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel

Criterion = Literal["gini", "entropy", "error"]

_GINI, _ENTROPY, _ERROR = range(3)
_EXHAUSTIVE_LEVELS = 8
_ORDERINGS = 8
_SLACK = 1 - 1e-9  # keeps rounding from deciding a tie


@dataclass(frozen=True)
class Gain:
    """A judge whose score is the fall in impurity per unit of weight, and whose aside is the entropy of the branches.

    For a number target, 'gini' is the variance. Each branch needs the weight `least`; of a `many_way` split of a
    category, two do. If the tree `spreads` rows with missing values, a gain is that among the known rows, scaled by
    their share. Otherwise such rows take the better branch. With `charges_cuts`, a number pays for its choice of cut
    as in C4.5's release 8. With `charges_levels`, a wide category pays for each level what chance would gain.
    """

    criterion: Criterion = "gini"
    least: float = 0.0
    many_way: bool = False
    spreads: bool = False
    charges_cuts: bool = False
    charges_levels: bool = True

    def __call__(self, sets: Sets) -> Verdicts:
        verdicts, criterion = Verdicts.blank(sets), get_args(Criterion).index(self.criterion)
        ways = self.many_way, self.spreads, self.charges_cuts, self.charges_levels
        _judge(sets, criterion, self.least * _SLACK, *ways, verdicts)
        return verdicts


@kernel
def _judge(
    sets: Sets,
    criterion: int,
    least: float,
    many_way: bool,
    spreads: bool,
    charges_cuts: bool,
    charges_levels: bool,
    verdicts: Verdicts,
) -> None:
    offsets, stats, routes, width = sets.offsets, sets.stats, verdicts.routes, sets.stats.shape[1]
    sides = np.empty((3, width))  # the stats of the left branch, of the right one, and of both
    for pair in range(len(sets.features)):
        start, known_end = offsets[pair], offsets[pair + 1] - sets.has_missing[pair]
        end = known_end if spreads else offsets[pair + 1]
        if end - start < 2:
            continue
        for column in range(width):
            total = 0.0
            for entry in range(np.uint64(start), np.uint64(end)):
                total += stats[entry, column]
            sides[0, column], sides[2, column] = 0.0, total
        whole = sides[2, 0] + (stats[end, 0] if end < offsets[pair + 1] else 0.0)
        if not sets.is_category[pair]:
            floor = max(least, min(25.0, 0.1 * sides[2, 0] / (width - 1))) if charges_cuts else least
            gain, last = _best_cut(stats, start, end - 1, sides, criterion, floor)
            if known_end < end:
                for column in range(width):
                    sides[0, column] = stats[known_end, column]
                other_gain, other_last = _best_cut(stats, start, known_end - 1, sides, criterion, floor)
                routes[known_end] = other_gain * _SLACK <= gain
                if not routes[known_end]:
                    gain, last = other_gain, other_last
            for entry in range(last + 1, known_end):
                routes[entry] = 1
            gain -= math.log2(end - start - 1) if charges_cuts else 0.0
        elif many_way:
            gain, large = -_purity(sides, 2, criterion), 0
            for entry in range(start, end):
                gain += _purity(stats, entry, criterion)
                large += stats[entry, 0] >= least
                routes[entry] = entry - start
            gain, verdicts.branches[pair] = max(gain, 0.0) if large > 1 else -np.inf, end - start
        else:
            gain = _best_subset(stats[start:end], sides, criterion, least, routes[start:end])
        if charges_levels:
            gain -= (end - start - 2) * sets.noise[pair, int(criterion == _ENTROPY)]
        verdicts.scores[pair] = gain / whole if gain >= 0 else -np.inf
        if many_way:
            weights = np.zeros(verdicts.branches[pair] + 1)
            for entry in range(start, offsets[pair + 1]):
                weights[routes[entry] if entry < end else len(weights) - 1] += stats[entry, 0] / whole
            for weight in weights:
                verdicts.asides[pair] -= weight * math.log2(max(weight, 1e-300))


@kernel
def _purity(stats: Array, row: int, criterion: int) -> float:
    """Minus the impurity times the weight, up to a term that no split changes."""
    total = 0.0
    for column in range(1, stats.shape[1]):
        part = stats[row, column]
        if criterion == _GINI:
            total += part * (part / stats[row, 0])
        elif criterion == _ERROR:
            total = max(total, part)
        elif part > 0:
            total += part * math.log2(part / stats[row, 0])
    return total


@kernel
def _best_cut(stats: Array, start: int, end: int, sides: Array, criterion: int, least: float) -> tuple[float, int]:
    """Add the entries to the left side one by one. Gives the best gain, and the last entry that it has on the left."""
    best, last, width, whole = -np.inf, start, np.uint64(stats.shape[1]), sides[2, 0]
    least, before = max(least, whole * 1e-14), 0.0 if criterion == _GINI else _purity(sides, 2, criterion)
    left = sides[0, 0]
    for entry in range(np.uint64(start), np.uint64(max(start, end))):
        left += stats[entry, 0]
        right, squares = whole - left, 0.0
        for column in range(np.uint64(1), width):
            sides[0, column] += stats[entry, column]
            squares += (sides[0, column] * whole - sides[2, column] * left) ** 2
        if left < least or right < least:
            continue
        if criterion == _GINI:
            gain = squares / (left * right * whole)
        else:
            sides[0, 0] = left
            for column in range(width):
                sides[1, column] = sides[2, column] - sides[0, column]
            gain = max(_purity(sides, 0, criterion) + _purity(sides, 1, criterion) - before, 0.0)
        if gain * _SLACK > best:
            best, last = gain, np.int64(entry)  # type: ignore[assignment]
    return best, last


@kernel
def _best_subset(stats: Array, sides: Array, criterion: int, least: float, routes: Array) -> float:
    """Two groups of levels. For two classes or a number, the best are the two ends of the levels ordered by their mean.

    With more classes, all groupings of a few levels are tried, and otherwise the orders by the commonest classes.
    """
    (count, width), best = stats.shape, -np.inf
    if width > 3 and count <= _EXHAUSTIVE_LEVELS:
        for members in range(1, 1 << (count - 1)):
            lowest = 0
            while not members >> lowest & 1:
                lowest += 1
            for column in range(width):
                sides[0, column] = 0.0
                for entry in range(lowest + 1, count):
                    sides[0, column] += (members >> entry & 1) * stats[entry, column]
            gain, _ = _best_cut(stats, lowest, lowest + 1, sides, criterion, least)
            if gain * _SLACK > best:
                best = gain
                for entry in range(count):
                    routes[entry] = 1 - (members >> entry & 1)
        return best
    ordered, means = np.empty((count, width)), np.empty(count)
    columns = rising_order(sides[2, 1:])
    for column in columns[-_ORDERINGS if width > 3 else -1 :]:
        for entry in range(count):
            means[entry] = stats[entry, column + 1] / stats[entry, 0]
        order = rising_order(means)
        for each in range(width):
            sides[0, each] = 0.0
            for entry in range(count):
                ordered[entry, each] = stats[order[entry], each]
        gain, last = _best_cut(ordered, np.int64(0), count - 1, sides, criterion, least)  # type: ignore[arg-type]
        if gain * _SLACK > best:
            best = gain
            for entry in range(count):
                routes[order[entry]] = entry > last
    return best


@kernel
def rising_order(values: Array) -> Array:
    """Shell's sort of the places, with ties in their own order. It compiles many times faster than `np.argsort`."""
    order = np.arange(len(values))
    for gap in (301, 57, 10, 4, 1):
        for start in range(gap, len(values)):
            moved, at = order[start], start
            while at >= gap and (values[order[at - gap]], order[at - gap]) > (values[moved], moved):
                order[at] = order[at - gap]
                at -= gap
            order[at] = moved
    return order
