"""Sending rows down trees."""

from typing import Any, NamedTuple

import numpy as np

from dbmine.features.encoding import Encoding
from dbmine.models.trees.nodes import OBLIQUE, SPREAD, Nodes
from dbmine.runtime import Array
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel

_BLOCK_ROWS = 512
_FEW_LEVELS = 64
_MOST_JUMPS = 8_000_000  # past this, categories with more than a few levels are searched instead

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
    is_small = (known <= _FEW_LEVELS) | (known[has_levels].sum() <= _MOST_JUMPS)
    plain = np.where(has_levels, is_small, (nodes.cut_counts == 1) & (nodes.features != OBLIQUE))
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


def add_leaves(trees: Map, roots: Array, matrix: Array, values: Array, columns: Array, sums: Array) -> None:
    """Add to each row of `sums`, from each tree's own column on, the `values` of the leaves that the row reaches."""
    _walk(trees, roots, matrix, values, columns, sums, False)


def tally_leaves(trees: Map, matrix: Array, amounts: Array, sums: Array) -> None:
    """Add each row's `amounts` to the `sums` of the leaves that it reaches in the first tree."""
    first = np.zeros(1, np.int64)
    _walk(trees, first, matrix, sums, first, amounts, True)


@kernel
def _walk(
    trees: Map, roots: Array, matrix: Array, by_leaf: Array, columns: Array, by_row: Array, tallies: bool
) -> None:
    ends, moving = np.empty(_BLOCK_ROWS, np.uint32), np.empty(_BLOCK_ROWS, np.uint32)
    places, branches, width = trees.places, trees.branches, np.uint64(by_leaf.shape[1])
    for tree in range(len(roots)):  # tree by tree, so that each stays in the cache
        column, size = (
            np.uint64(columns[tree]),
            (roots[tree + 1] if tree + 1 < len(roots) else len(places)) - roots[tree],
        )
        for start in range(0, len(matrix), _BLOCK_ROWS):
            block, out = matrix[start : start + _BLOCK_ROWS], by_row[start : start + _BLOCK_ROWS]
            _rush(trees.steps, trees.jumps, trees.is_plain, roots[tree], block, ends, moving)
            stuck = 0
            for row in range(np.uint64(len(block))):
                leaf = np.uint64(places[ends[row]])
                if tallies or branches[ends[row]]:
                    moving[stuck] = row
                    stuck += 1
                elif width == 1:
                    out[row, column] += by_leaf[leaf, 0]
                else:
                    for output in range(width):
                        out[row, output] += by_leaf[leaf, output]
            if stuck:
                _finish(trees, size, block, ends, moving[:stuck], by_leaf, columns[tree], out, tallies)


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
def _finish(
    trees: Map,
    size: int,
    block: Array,
    ends: Array,
    rows: Array,
    by_leaf: Array,
    column: int,
    by_row: Array,
    tallies: bool,
) -> None:
    """Take rows the rest of the way through splits of any kind, in a tree of `size` nodes."""
    _, _, _, branches, firsts, places, shares, features, otherwise, starts, cuts, levels, routes = trees[:13]
    terms, coefficients, means = trees.terms, trees.coefficients, trees.means
    waiting, parts = np.empty(size, np.int64), np.empty(size)
    for row in rows:
        waiting[0], parts[0], count = ends[row], 1.0, 1
        while count:
            count -= 1
            node, part = waiting[count], parts[count]
            place = places[node]
            if branches[node] == 0:
                for output in range(by_leaf.shape[1]):
                    if tallies:
                        by_leaf[place, output] += part * by_row[row, output]
                    else:
                        by_row[row, column + output] += part * by_leaf[place, output]
                continue
            branch, value = otherwise[place], block[row, features[place]]
            if features[place] == OBLIQUE:
                total = 0.0
                for at in range(starts[2, place], starts[2, place + 1]):
                    value = block[row, terms[at]]
                    total += coefficients[at] * (value if np.isfinite(value) else means[terms[at]])
                branch = 0 if total <= cuts[starts[0, place]] else 1
            elif value == value and starts[0, place] < starts[0, place + 1]:
                branch = 0
                for at in range(starts[0, place], starts[0, place + 1]):
                    branch += value > cuts[at]
            elif value == value:
                low, span = starts[1, place], starts[1, place + 1] - starts[1, place]
                while span > 1:
                    low += span // 2 * (levels[low + span // 2] <= value)
                    span -= span // 2
                branch = routes[low] if levels[low] == value else branch
            if branch != SPREAD:
                waiting[count] = firsts[node] + branch
                count += 1
                continue
            for child in range(firsts[node], firsts[node] + branches[node]):
                waiting[count], parts[count] = child, part * shares[child]
                count += 1
