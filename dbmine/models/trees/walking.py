"""Sending rows down trees."""

from typing import Any, NamedTuple

import numpy as np

from dbmine.features.encoding import Encoding
from dbmine.models.trees.nodes import OBLIQUE, SPREAD, Nodes
from dbmine.runtime import Array
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel

_BLOCK_ROWS = 512
_LISTED_LEVELS = 64  # a category with more is searched, to keep the jumps small

# What each step needs to know of a node, side by side in memory.
_STEP = np.dtype([("cut", np.float64), ("feature", np.uint32), ("jumps", np.uint32)], align=True)


class Map(NamedTuple):
    """Trees laid out for walking. A node that `is_plain` is passed by one look-up in `jumps`, without branching."""

    steps: Array
    jumps: Array  # for each plain split: the next node for a missing value, then for each side or level
    is_plain: Array
    branches: Array
    firsts: Array
    places: Array
    shares: Array  # each node's share of its parent's training rows
    features: Array
    otherwise: Array
    starts: Array
    cuts: Array
    levels: Array
    routes: Array
    terms: Array
    coefficients: Array
    means: Array


def map_of(nodes: Nodes, encoding: Encoding, leaf_rows: Array | None) -> Map:
    """Only trees that spread rows need `leaf_rows`."""
    splits, firsts, has_levels = nodes.splits, nodes.firsts[nodes.splits], nodes.level_counts > 0
    known = np.array([*(len(each.levels) for each in encoding.features), 0])[nodes.features]
    plain = np.where(has_levels, known <= _LISTED_LEVELS, (nodes.cut_counts == 1) & (nodes.features != OBLIQUE))
    sizes = plain * (1 + np.where(has_levels, known, 2))
    offsets = offsets_of(sizes)[:-1]
    jumps = np.repeat(np.where(nodes.otherwise == SPREAD, splits, firsts + nodes.otherwise), sizes)
    two_way = plain & ~has_levels
    jumps[offsets[two_way] + 1], jumps[offsets[two_way] + 2] = firsts[two_way], firsts[two_way] + 1
    owners = np.repeat(np.arange(len(splits)), nodes.level_counts)
    jumps[(offsets[owners] + 1 + nodes.levels)[plain[owners]]] = (firsts[owners] + nodes.routes)[plain[owners]]

    steps, is_plain, shares = np.zeros(len(nodes), _STEP), np.zeros(len(nodes), bool), np.ones(len(nodes))
    steps["feature"][splits], steps["jumps"][splits], is_plain[splits] = nodes.features * plain, offsets, plain
    steps["cut"] = np.nan
    steps["cut"][splits[two_way]] = nodes.cuts[nodes.starts[0, :-1][two_way]]
    if leaf_rows is not None and nodes.spreads:
        rows = nodes.totals(leaf_rows)
        shares = rows / rows[nodes.parents]
    return Map(
        steps,
        jumps.astype(np.uint32),
        is_plain,
        nodes.branches.astype(np.int64),
        nodes.firsts,
        nodes.places,
        shares,
        nodes.features.astype(np.int64),
        nodes.otherwise.astype(np.int64),
        nodes.starts,
        nodes.cuts,
        nodes.levels.astype(np.int64),
        nodes.routes.astype(np.int64),
        nodes.terms.astype(np.int64),
        nodes.coefficients,
        np.array([each.mean for each in encoding.features], np.float64),
    )


@kernel
def add_leaves(trees: Map, roots: Array, matrix: Array, values: Array, columns: Array, sums: Array) -> None:
    """Add to each row of `sums`, from each tree's own column on, the `values` of the leaves that the row reaches."""
    ends, moving = np.empty(_BLOCK_ROWS, np.uint32), np.empty(_BLOCK_ROWS, np.uint32)
    reached, parts = np.empty(0, np.int64), np.empty(0)
    places, branches, width = trees.places, trees.branches, values.shape[1]
    for start in range(0, len(matrix), _BLOCK_ROWS):
        block, out = matrix[start : start + _BLOCK_ROWS], sums[start : start + _BLOCK_ROWS]
        for tree in range(len(roots)):
            _rush(trees.steps, trees.jumps, trees.is_plain, roots[tree], block, ends, moving)
            column = np.uint64(columns[tree])
            for row in range(len(block)):
                if branches[ends[row]] == 0:
                    leaf = np.uint64(places[ends[row]])
                    out[row, column] += values[leaf, 0]
                    for output in range(1, width):
                        out[row, output] += values[leaf, output]
                    continue
                if len(reached) == 0:
                    reached, parts = np.empty(len(branches), np.int64), np.empty(len(branches))
                for at in range(_reach(trees, np.int64(ends[row]), block[row], reached, parts)):
                    if branches[reached[at]] == 0:
                        for output in range(width):
                            out[row, columns[tree] + output] += parts[at] * values[places[reached[at]], output]


@kernel
def tally_leaves(trees: Map, matrix: Array, amounts: Array, sums: Array) -> None:
    """Add each row's `amounts` to the `sums` of the leaves that it reaches in the first tree."""
    ends, moving = np.empty(_BLOCK_ROWS, np.uint32), np.empty(_BLOCK_ROWS, np.uint32)
    places, branches = trees.places, trees.branches
    reached, parts = np.empty(len(branches), np.int64), np.empty(len(branches))
    for start in range(0, len(matrix), _BLOCK_ROWS):
        block = matrix[start : start + _BLOCK_ROWS]
        _rush(trees.steps, trees.jumps, trees.is_plain, np.int64(0), block, ends, moving)
        for row in range(len(block)):
            reached[0], parts[0], count = ends[row], 1.0, 1
            if branches[ends[row]]:
                count = _reach(trees, np.int64(ends[row]), block[row], reached, parts)
            for at in range(count):
                if branches[reached[at]] == 0:
                    for column in range(amounts.shape[1]):
                        sums[places[reached[at]], column] += parts[at] * amounts[start + row, column]


@kernel
def _rush(steps: Array, jumps: Array, is_plain: Array, root: Any, block: Array, ends: Array, moving: Array) -> None:
    """Take each row as far as plain nodes go. All rows move a step at a time, so that their loads overlap."""
    for row in range(len(block)):
        ends[row], moving[row] = root, row
    count = len(block) if is_plain[root] else 0
    while count:
        kept = np.uint64(0)
        for at in range(count):
            mover = moving[at]
            node = ends[mover]
            step = steps[node]
            value = block[mover, step.feature]
            side = np.int64(value if step.cut != step.cut else 0.0) + (value > step.cut)
            ends[mover] = after = jumps[np.uint64(step.jumps + (side + 1 if value == value else 0))]
            moving[kept] = mover
            kept += np.uint64(is_plain[after] & (after != node))
        count = np.int64(kept)  # type: ignore[assignment]


@kernel
def _reach(trees: Map, node: Any, row: Array, reached: Array, parts: Array) -> int:
    """List the nodes from `node` down that a row passes, with the part of it that reaches each, and count them."""
    reached[0], parts[0], done, count = node, 1.0, 0, 1
    while done < count:
        node = reached[done]
        if trees.branches[node]:
            split = trees.places[node]
            branch = trees.otherwise[split]
            value = row[trees.features[split]]
            if trees.features[split] == OBLIQUE:
                total = 0.0
                for at in range(trees.starts[2, split], trees.starts[2, split + 1]):
                    term = trees.terms[at]
                    total += trees.coefficients[at] * (row[term] if np.isfinite(row[term]) else trees.means[term])
                branch = 0 if total <= trees.cuts[trees.starts[0, split]] else 1
            elif value == value and trees.starts[0, split] < trees.starts[0, split + 1]:
                branch = 0
                for at in range(trees.starts[0, split], trees.starts[0, split + 1]):
                    branch += value > trees.cuts[at]
            elif value == value:
                low, high = trees.starts[1, split], trees.starts[1, split + 1] - 1
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if trees.levels[middle] < value else (low, middle)
                if trees.levels[low] == value:
                    branch = trees.routes[low]
            if branch == SPREAD:
                for child in range(trees.firsts[node], trees.firsts[node] + trees.branches[node]):
                    reached[count], parts[count] = child, parts[done] * trees.shares[child]
                    count += 1
            else:
                reached[count], parts[count] = trees.firsts[node] + branch, parts[done]
                count += 1
        done += 1
    return count
