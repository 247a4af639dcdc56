"""Fayyad and Irani's discretization: split by information gain for as long as a split shortens the description."""

import heapq
import math

import numpy as np

from dbmine.prepare.cuts import between
from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel

_UNIT = 2.0**24  # of a bit. Sums of integers do not depend on the order of rows with equal values.


def entropy_cuts(values: Array, classes: Array, work: Work, max_bins: int | None = None) -> Array:
    """Rising cuts for float64 `values`, given each row's class from 0. Rows with NaN or a negative class do not count.

    With `max_bins`, the splits that gain most come first.
    """
    known = np.flatnonzero(~np.isnan(values) & (classes >= 0))
    order = known[np.argsort(values[known])]
    values, classes = values[order], classes[order].astype(np.int32)
    counts = np.arange(len(values) + 1.0)
    bits = (counts * np.log2(np.maximum(counts, 1)) * _UNIT).round().astype(np.int64)
    waiting: list[tuple[float, int, int, int]] = []

    def consider(start: int, end: int) -> None:
        work.check()
        split = start + _best_split(values[start:end], classes[start:end], np.bincount(classes[start:end]), bits)
        if split > start and (gain := _accepted_gain(classes[start:split], classes[split:end])):
            heapq.heappush(waiting, (-gain, start, split, end))

    consider(0, len(values))
    splits: list[int] = []
    while waiting and len(splits) + 1 < (max_bins or math.inf):
        _, start, split, end = heapq.heappop(waiting)
        splits.append(split)
        consider(start, split)
        consider(split, end)
    places = np.sort(np.array(splits, np.int64))
    return between(values[places - 1], values[places])


def _accepted_gain(left: Array, right: Array) -> float:
    """The bits that a split saves on all its rows, or 0 if the minimum description length rule refuses it."""
    width = max(left.max(), right.max()) + 1
    sides = [np.bincount(side, minlength=width) for side in (left, right)]
    (kinds, entropy), (left_kinds, left_entropy), (right_kinds, right_entropy) = map(_entropy, [sum(sides), *sides])
    rows = len(left) + len(right)
    gain = rows * entropy - len(left) * left_entropy - len(right) * right_entropy
    saved = kinds * entropy - left_kinds * left_entropy - right_kinds * right_entropy
    return gain if gain > math.log2(rows - 1) + math.log2(3**kinds - 2) - saved else 0.0


def _entropy(counts: Array | int) -> tuple[int, float]:
    """How many classes occur, and their entropy in bits."""
    shares = np.extract(counts, counts) / np.sum(counts)
    return len(shares), float(-(shares * np.log2(shares)).sum())


@kernel
def _best_split(values: Array, classes: Array, totals: Array, bits: Array) -> int:
    """How many rows go left for the least entropy, or 0 if all values are equal. `bits[n]` is n log n."""
    left = np.zeros(len(totals), np.int64)
    within, best, best_split = 0, 1 << 62, 0
    for row in range(len(values) - 1):
        moved = left[classes[row]]
        rest = totals[classes[row]] - moved
        within += bits[moved + 1] - bits[moved] + bits[rest - 1] - bits[rest]
        left[classes[row]] += 1
        cost = bits[row + 1] + bits[len(values) - row - 1] - within
        if cost < best and values[row] < values[row + 1]:
            best, best_split = cost, row + 1
    return best_split
