"""The pairs of rows with different decisions that some attributes do not tell apart, without listing them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dbmine.rough.table import UNKNOWN, DecisionTable
from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel


@dataclass(frozen=True)
class Pairs:
    """Blocks that each pair every row of one side with every row of the other. No pair is in two blocks.

    Side s is `rows[bounds[s]:bounds[s + 1]]`, and block b has the sides 2b and 2b + 1. A partition of the rows would
    not do, since a row with an unknown value stays paired with rows of every value.
    """

    table: DecisionTable
    rows: Array
    bounds: Array

    @classmethod
    def of(cls, table: DecisionTable, work: Work) -> "Pairs":
        """All pairs. Halving the decisions again and again puts a row into few blocks."""
        starts = np.searchsorted(table.decisions, np.arange(table.decisions[-1] + 2))
        size = len(table) * int(table.decisions[-1]).bit_length()
        work.need(4 * size)
        rows, bounds = np.empty(size, np.uint32), np.zeros(2 * len(starts) - 3, np.int64)
        _pair_decisions(starts, rows, bounds)
        return cls(table, rows[: bounds[-1]], bounds)

    @cached_property
    def side_sizes(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    @cached_property
    def block_sizes(self) -> Array:
        return np.asarray(self.side_sizes[::2] * self.side_sizes[1::2])

    @cached_property
    def count(self) -> int:
        return int(self.block_sizes.sum())

    def sides(self) -> Array:
        """The side that each of `rows` is on."""
        return np.repeat(np.arange(len(self.side_sizes)), self.side_sizes)

    def alike_in(self, attributes: Iterable[int], work: Work) -> "Pairs":
        """The pairs that none of these attributes tells apart."""
        pairs = self
        for attribute in attributes:
            if len(pairs.rows) == 0:
                break
            work.check()
            room, level = 2 * len(pairs.rows), self.table.levels[attribute]
            work.need(12 * room, "pass fewer rows or NULLs")
            rows, bounds = np.empty(room, np.uint32), np.empty(room + 1, np.int64)
            tallies = np.zeros((level, 2), np.int64), np.empty(level + 1, np.uint32)
            sides = _split(pairs.rows, pairs.bounds, self.table.values[attribute], *tallies, rows, bounds)
            pairs = Pairs(self.table, rows[: bounds[sides]], bounds[: sides + 1])
        return pairs

    def merit(self, attribute: int, stride: int = 1) -> tuple[float, int]:
        """How far an attribute lowers Gini impurity, and how many pairs it tells apart, in every `stride`th block."""
        level = self.table.levels[attribute]
        tallies = np.zeros((level, 2), np.int64), np.empty(level + 1, np.uint32)
        return _merit(self.rows, self.bounds, stride, self.table.values[attribute], *tallies)

    def sample(self, count: int) -> tuple[Array, Array]:
        """Both rows of `count` random pairs; the same ones each time."""
        ends = self.block_sizes.cumsum()
        picks = np.random.default_rng(0).integers(ends[-1], size=count)
        blocks = np.searchsorted(ends, picks, side="right")
        first, second = np.divmod(ends[blocks] - 1 - picks, self.side_sizes[2 * blocks + 1])
        return self.rows[self.bounds[2 * blocks] + first], self.rows[self.bounds[2 * blocks + 1] + second]


@kernel
def _pair_decisions(starts: Array, rows: Array, bounds: Array) -> None:
    decisions, side, step = len(starts) - 1, 0, 1
    while step < decisions:
        for low in range(0, decisions - step, 2 * step):
            for first in low, low + step:
                end = bounds[side]
                for row in range(starts[first], starts[min(first + step, decisions)]):
                    rows[end] = row
                    end += 1
                side += 1
                bounds[side] = end
        step *= 2


@kernel
def _split(rows: Array, bounds: Array, column: Array, tally: Array, seen: Array, kept: Array, ends: Array) -> int:
    """Split each block by value, and pair its unknown rows with the whole other side. Returns the number of sides."""
    side_count, end, ends[0] = 0, 0, 0
    for block in range(0, len(bounds) - 1, 2):
        start, middle, stop = bounds[block], bounds[block + 1], bounds[block + 2]
        if middle - start == 1 or stop - middle == 1:  # the commonest case, and here unknowns need no second block
            lone, first, last = (start, middle, stop) if middle - start == 1 else (middle, start, middle)
            kept[end] = rows[lone]
            own, place = column[rows[lone]], end + 1
            for index in range(np.uint64(first), np.uint64(last)):
                value = column[rows[index]]
                kept[place] = rows[index]
                place += (value == own) | (value == UNKNOWN) | (own == UNKNOWN)
            if place > end + 1:
                ends[side_count + 1], ends[side_count + 2] = end + 1, place
                side_count, end = side_count + 2, place
            continue
        seen_count = _tally(rows, start, middle, stop, column, tally, seen)
        unknown_first, unknown_second = tally[UNKNOWN, 0], tally[UNKNOWN, 1]
        for value in seen[:seen_count]:  # each tally becomes the place for its next row, or -1
            is_kept = value != UNKNOWN and tally[value, 0] > 0 and tally[value, 1] > 0
            for side in range(2):
                size, tally[value, side] = tally[value, side], end if is_kept else -1
                if is_kept:
                    side_count, end = side_count + 1, end + size
                    ends[side_count] = end
        for side in range(2):
            for index in range(np.uint64(bounds[block + side]), np.uint64(bounds[block + side + 1])):
                value = column[rows[index]]
                if tally[value, side] >= 0:
                    kept[tally[value, side]] = rows[index]
                    tally[value, side] += 1
        for value in seen[:seen_count]:
            tally[value, 0] = tally[value, 1] = 0
        for second_is_unknown in False, True:
            if (unknown_second and unknown_first < middle - start) if second_is_unknown else unknown_first:
                for index in range(start, middle):
                    if (column[rows[index]] == UNKNOWN) != second_is_unknown:
                        kept[end] = rows[index]
                        end += 1
                ends[side_count + 1] = end
                for index in range(middle, stop):
                    if not second_is_unknown or column[rows[index]] == UNKNOWN:
                        kept[end] = rows[index]
                        end += 1
                side_count += 2
                ends[side_count] = end
    return side_count


@kernel
def _tally(rows: Array, start: int, middle: int, stop: int, column: Array, tally: Array, seen: Array) -> int:
    """Count a block's values on each side, list them in `seen`, and return how many there are."""
    count = 0
    for index in range(np.uint64(start), np.uint64(stop)):
        value = np.uint32(column[rows[index]])
        seen[count] = value
        count += tally[value, 0] + tally[value, 1] == 0
        tally[value, np.uint64(index >= np.uint64(middle))] += 1
    return count


@kernel
def _merit(rows: Array, bounds: Array, stride: int, column: Array, tally: Array, seen: Array) -> tuple[float, int]:
    gain, apart = 0.0, 0
    for block in range(0, len(bounds) - 1, 2 * stride):
        start, middle, stop = bounds[block], bounds[block + 1], bounds[block + 2]
        seen_count = _tally(rows, start, middle, stop, column, tally, seen)
        first, second = middle - start - tally[UNKNOWN, 0], stop - middle - tally[UNKNOWN, 1]
        tally[UNKNOWN, 0] = tally[UNKNOWN, 1] = 0
        apart += first * second
        gain += first * second / max(first + second, 1)
        for index in range(seen_count):
            value = seen[index]
            alike = tally[value, 0] * tally[value, 1]
            apart -= alike
            gain -= alike / max(tally[value, 0] + tally[value, 1], 1)
            tally[value, 0] = tally[value, 1] = 0
    return gain, apart
