"""The rows at one depth of a growing tree, grouped by node, and moving them down to the next.

Rows are summed as *stats*: their weight, followed by the weight of each class, or by the weighted sum of the target.
"""

from typing import Any, NamedTuple

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel

EVERY_BRANCH = 65_535
"""In place of the branch that a row takes: each gets a fraction of the row."""

_LEAST_FRACTION = 0.01  # a smaller part of a row counts in its node but goes no further, or parts would multiply
_TASK_ROWS = 60_000


class Level(NamedTuple):
    """Node i has the rows from `offsets[i]` up to `offsets[i + 1]`. An array that does not apply is empty."""

    offsets: Array
    rows: Array  # uint32 places in the training rows
    labels: Array  # uint16 classes
    values: Array  # a regression's targets
    weights: Array  # empty if all are 1
    width: int  # of stats

    @property
    def node_count(self) -> int:
        return len(self.offsets) - 1


class Children(NamedTuple):
    stats: Array
    counts: Array  # of rows that can go further
    is_mixed: Array  # whether their targets differ
    shares: Array  # of the parent's rows that took one branch


def node_ranges(level: Level) -> list[tuple[int, int]]:
    """Runs of nodes that are each worth a task."""
    if len(level.rows) <= _TASK_ROWS:
        return [(0, level.node_count)]
    bounds = np.unique(np.append(level.offsets.searchsorted(range(0, len(level.rows), _TASK_ROWS)), level.node_count))
    return list(zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True))


def runs_of(sizes: Array, most: float) -> list[slice]:
    """Neighbours whose sizes add up to at most `most`. A larger one stands alone."""
    offsets, runs, start = offsets_of(sizes), [], 0
    while start < len(sizes):
        end = max(int(offsets.searchsorted(offsets[start] + int(most), "right")) - 1, start + 1)
        runs.append(slice(start, end))
        start = end
    return runs


def some_nodes(level: Level, nodes: slice) -> Level:
    offsets = level.offsets[nodes.start : nodes.stop + 1]
    rows, labels, values, weights = (each[offsets[0] : offsets[-1]] for each in level[1:5])
    return Level(offsets - offsets[0], rows, labels, values, weights, level.width)


def children_of(level: Level, taken: Array, firsts: Array, work: Work, shares: Array | None = None) -> Children:
    """`taken` is each row's branch, and `firsts` where each node's children start among all of them.

    A level that holds only a part of its nodes' rows needs the `shares` of the whole.
    """
    count = firsts[-1]
    shares = np.full(count, -1.0) if shares is None else shares
    found = Children(np.zeros((count, level.width)), np.zeros(count, np.int64), np.zeros(count, bool), shares)
    work.map(lambda nodes: _sum_up(level, taken, firsts, found, *nodes), node_ranges(level))
    return found


def descend(level: Level, taken: Array, firsts: Array, children: Children, goes_on: Array, work: Work) -> Level:
    """The level of those children that go on growing."""
    offsets = offsets_of(children.counts[goes_on])
    total = int(offsets[-1])
    work.need(48 * total)
    # The rows of the other children are all written to one spare place, which saves a branch.
    arrays = [np.empty(total + 1 if len(each) else 0, each.dtype) for each in level[1:5]]
    starts = np.full(len(goes_on), total)
    starts[goes_on] = offsets[:-1]
    below = Level(offsets, arrays[0], arrays[1], arrays[2], arrays[3], level.width)
    work.map(
        lambda nodes: _move(level, taken, firsts, children.shares, starts, goes_on, below, *nodes), node_ranges(level)
    )
    return Level(offsets, arrays[0][:total], arrays[1][:total], arrays[2][:total], arrays[3][:total], level.width)


@kernel
def _sum_up(level: Level, taken: Array, firsts: Array, children: Children, first_node: int, end_node: int) -> None:
    offsets, _, labels, values, weights, width = level
    stats, counts, is_mixed, shares = children
    is_weighted, has_classes = len(weights) > 0, len(labels) > 0
    for node in range(first_node, end_node):
        first, end, spread = firsts[node], firsts[node + 1], 0
        if first == end:
            continue
        latest = np.empty(0 if has_classes else end - first)
        for at in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            if taken[at] == EVERY_BRANCH:
                spread += 1
                continue
            child: Any = np.uint64(first + taken[at])
            weight = weights[at] if is_weighted else 1.0
            if has_classes:
                stats[child, np.uint64(1 + labels[at])] += weight
            else:
                stats[child, 0] += weight
                stats[child, 1] += weight * values[at]
                is_mixed[child] |= (counts[child] > 0) & (latest[taken[at]] != values[at])
                latest[taken[at]] = values[at]
            counts[child] += 1
        known = 0.0
        for child in range(first, end):
            for column in range(1, width if has_classes else 1):
                stats[child, 0] += stats[child, column]
            known += stats[child, 0]
        for child in range(first, end if shares[first] < 0 else 0):
            shares[child] = stats[child, 0] / known
        for at in range(offsets[node], offsets[node + 1] if spread else 0):
            for child in range(first, end if taken[at] == EVERY_BRANCH else 0):
                part = weights[at] * shares[child]
                stats[child, 0] += part
                stats[child, 1 + labels[at] if has_classes else 1] += part if has_classes else part * values[at]
                counts[child] += part >= _LEAST_FRACTION
                is_mixed[child] |= not has_classes
        for child in range(first, end if has_classes else 0):
            present = 0
            for column in range(1, width):
                present += stats[child, column] > 0
            is_mixed[child] = present > 1


@kernel
def _move(
    level: Level,
    taken: Array,
    firsts: Array,
    shares: Array,
    places: Array,
    goes_on: Array,
    below: Level,
    first_node: int,
    end_node: int,
) -> None:
    offsets, rows, labels, values, weights, _ = level
    _, new_rows, new_labels, new_values, new_weights, _ = below
    is_weighted, has_classes = len(weights) > 0, len(labels) > 0
    for node in range(first_node, end_node):
        first, end = firsts[node], firsts[node + 1]
        for at in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1] if first < end else 0)):
            is_spread = taken[at] == EVERY_BRANCH
            child = np.uint64(first if is_spread else first + taken[at])
            while True:
                if not is_spread or weights[at] * shares[child] >= _LEAST_FRACTION:
                    place = np.uint64(places[child])
                    places[child] += goes_on[child]
                    new_rows[place] = rows[at]
                    if has_classes:
                        new_labels[place] = labels[at]
                    else:
                        new_values[place] = values[at]
                    if is_weighted:
                        new_weights[place] = weights[at] * shares[child] if is_spread else weights[at]
                child += np.uint64(1)
                if not is_spread or child == np.uint64(end):
                    break
