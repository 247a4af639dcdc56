"""DBSCAN's three passes over a k-d tree, in memory that grows with the rows alone.

The tree is cut into cells: its leaves, or higher nodes in which all points are within `eps` of each other.
"""

import math
from typing import NamedTuple

import numpy as np

from dbmine.features.neighbours import END, LEFT, START, grow_tree
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.kernel import kernel

_CHUNK = 64  # points that are measured side by side
_PIECE_CELLS = 512
_PROBES = 32
_MOST_STEPS = 2e12  # comparisons of one coordinate: several minutes
_LEAF, _CLIQUE = 1, 2
_NO_CORE, _SEVERAL = -1, -2


class _Cells(NamedTuple):
    nodes: Array
    low: Array
    high: Array
    kinds: Array  # of each node, or 0 above the cells
    columns: Array  # the points, column by column, in the tree's order
    limit: float  # the greatest squared distance that is within eps


def dense_groups(rows: Array, keys: Array, eps: float, min_points: int, work: Work) -> tuple[Array, Array]:
    """For each row, a number that its cluster shares, or -1; and whether it is a core point."""
    work.need(3 * rows.nbytes + (70 + 4 * work.threads) * len(rows))
    tree = grow_tree(rows.copy(), np.empty(0), work.stop)
    work.check()
    columns, kinds = np.ascontiguousarray(rows.take(tree.cases, axis=0).T), np.zeros(len(tree.nodes), np.uint8)
    cells = _Cells(tree.nodes, tree.low, tree.high, kinds, columns, _squared(eps))
    found = _find_cells(cells)
    pieces = [found[start : start + _PIECE_CELLS] for start in range(0, len(found), _PIECE_CELLS)]
    is_core, parents, heads = np.zeros(len(rows), bool), np.arange(len(rows), dtype=np.int32), np.empty(len(kinds), int)
    _refuse_endless(cells, found, min_points, is_core, work)
    work.map(lambda piece: _mark_cores(cells, piece, min_points, is_core, work.stop), pieces)
    work.map(lambda piece: _link_within(cells, piece, is_core, parents, heads), pieces)

    def link(share: Array) -> Array:
        own = parents.copy()
        _link_between(cells, share, is_core, own, heads, work.stop)
        return own

    groups, *others = work.map(link, np.array_split(found, min(work.threads, len(pieces))))
    for other in others or [groups]:
        _absorb(groups, other)
    ties = keys.take(tree.cases)
    work.map(lambda piece: _place_borders(cells, piece, is_core, heads, ties, groups, work.stop), pieces)
    work.check()
    labels, cores = np.empty(len(rows), np.int64), np.empty(len(rows), bool)
    labels[tree.cases], cores[tree.cases] = groups, is_core
    return labels, cores


def _refuse_endless(cells: _Cells, found: Array, min_points: int, is_core: Array, work: Work) -> None:
    """In many dimensions the tree rules little out, and each point that is no core is compared with most others."""
    width, count = cells.columns.shape
    if count**2 * width <= _MOST_STEPS:
        return
    probes, near, steps = found[:: len(found) // _PROBES + 1].copy(), np.empty(len(cells.nodes) + 2, np.int64), 0
    _mark_cores(cells, probes, min_points, is_core, work.stop)
    for cell in probes:
        others = cells.nodes[near[: _near_cells(cells, cell, 0, near)]]
        outside = np.count_nonzero(~is_core[cells.nodes[cell, START] : cells.nodes[cell, END]])
        steps += width * int(8 * len(others) + outside * (others[:, END] - others[:, START]).sum())
    if steps * len(found) / len(probes) > _MOST_STEPS:
        raise InputError(
            f"'dbscan' would compare nearly every pair of {count:,} rows, since they spread over {width} dimensions. "
            "Use 'kmeans' or 'cure', or pass a sample or a few coordinates from embed"
        )


def _squared(eps: float) -> float:
    limit = min(eps, 1e150) ** 2
    while math.sqrt(above := math.nextafter(limit, math.inf)) <= min(eps, 1e150):
        limit = above
    return limit


@kernel
def _find_cells(cells: _Cells) -> Array:
    waiting, found, depth, count = np.zeros(len(cells.nodes) + 1, np.int64), np.empty(len(cells.nodes), np.int64), 1, 0
    while depth:
        depth -= 1
        node, diagonal = waiting[depth], 0.0
        for column in range(len(cells.columns)):
            diagonal += (cells.high[node, column] - cells.low[node, column]) ** 2
        if diagonal <= cells.limit or not cells.nodes[node, LEFT]:
            cells.kinds[node], found[count] = _CLIQUE if diagonal <= cells.limit else _LEAF, node
            count += 1
        else:
            waiting[depth], waiting[depth + 1] = cells.nodes[node, LEFT] + 1, cells.nodes[node, LEFT]
            depth += 2
    return found[:count]


@kernel
def _near_cells(cells: _Cells, cell: int, first_point: int, near: Array) -> int:
    """List the cells whose box is within reach, from a point on. The end of `near` serves as the stack."""
    nodes, low, high, kinds, _, limit = cells
    top, count = len(near) - 1, 0
    near[top] = 0
    while top < len(near):
        node, square = near[top], 0.0
        top += 1
        for column in range(low.shape[1]):
            square += max(low[node, column] - high[cell, column], low[cell, column] - high[node, column], 0.0) ** 2
        if square > limit or nodes[node, END] <= first_point:
            continue
        if kinds[node]:
            near[count] = node
            count += 1
        else:
            top -= 2
            near[top], near[top + 1] = nodes[node, LEFT], nodes[node, LEFT] + 1
    return count


@kernel
def _to_box(columns: Array, point: int, low: Array, high: Array, node: int) -> float:
    square = 0.0
    for column in range(len(columns)):
        square += max(low[node, column] - columns[column, point], columns[column, point] - high[node, column], 0.0) ** 2
    return square


@kernel
def _measure(columns: Array, point: int, start: int, end: int, squares: Array) -> int:
    """Squared distances to the next chunk of points. Returns how many those are."""
    size, first = min(_CHUNK, end - start), np.uint64(start)
    for at in range(size):
        squares[at] = 0.0
    for column in range(len(columns)):
        value = columns[column, point]
        for at in range(size):
            squares[at] += (columns[column, first + np.uint64(at)] - value) ** 2
    return size


@kernel
def _mark_cores(cells: _Cells, own: Array, min_points: int, is_core: Array, stop: Array) -> None:
    nodes, low, high, kinds, columns, limit = cells
    near, squares = np.empty(len(nodes) + 2, np.int64), np.empty(_CHUNK)
    for cell in own:
        start, end, listed = nodes[cell, START], nodes[cell, END], -1
        for point in range(start, end):
            count = end - start if kinds[cell] == _CLIQUE else 0
            for at in range(0 if count else _measure(columns, point, start, end, squares)):
                count += squares[at] <= limit
            if count < min_points and listed < 0:
                listed = _near_cells(cells, cell, 0, near)
            for index in range(listed):
                if count >= min_points or stop[0]:
                    break
                other = near[index]
                if other != cell and _to_box(columns, point, low, high, other) <= limit:
                    first = nodes[other, START]
                    while first < nodes[other, END] and count < min_points:
                        for at in range(_measure(columns, point, first, nodes[other, END], squares)):
                            count += squares[at] <= limit
                        first += _CHUNK
            is_core[point] = count >= min_points


@kernel
def _link_within(cells: _Cells, own: Array, is_core: Array, parents: Array, heads: Array) -> None:
    """A cell's head is one of its core points, if all of them are linked inside it."""
    nodes, _, _, kinds, columns, limit = cells
    squares, queue, is_open = np.empty(_CHUNK), np.empty(_CHUNK + 1, np.int64), np.empty(_CHUNK, np.bool_)
    for cell in own:
        start, end, heads[cell] = nodes[cell, START], nodes[cell, END], _NO_CORE
        if kinds[cell] == _CLIQUE:
            for point in range(start, end):
                if is_core[point]:
                    heads[cell] = parents[point] = point if heads[cell] == _NO_CORE else heads[cell]
            continue
        left = 0
        for at in range(end - start):
            is_open[at] = is_core[start + at]
            left += is_open[at]
        for first in range(end - start):
            if not is_open[first]:
                continue
            heads[cell] = start + first if heads[cell] == _NO_CORE else _SEVERAL
            queue[0], is_open[first], done, size = start + first, False, 0, 1
            while done < size and size < left:
                for at in range(_measure(columns, queue[done], start, end, squares)):
                    is_reached = is_open[at] & (squares[at] <= limit)
                    queue[size], is_open[at] = start + at, is_open[at] ^ is_reached
                    size += is_reached
                done += 1
            for at in range(size):
                parents[queue[at]] = start + first
            left -= size


@kernel
def _root(parents: Array, point: int) -> int:
    while parents[point] != point:
        parents[point] = parents[parents[point]]
        point = parents[point]
    return point


@kernel
def _link_between(cells: _Cells, own: Array, is_core: Array, parents: Array, heads: Array, stop: Array) -> None:
    nodes, low, high, _, columns, limit = cells
    near, squares = np.empty(len(nodes) + 2, np.int64), np.empty(_CHUNK)
    for cell in own:
        if heads[cell] == _NO_CORE or stop[0]:
            continue
        for index in range(_near_cells(cells, cell, nodes[cell, END], near)):
            other = near[index]
            head, last = heads[other], nodes[other, END]
            for point in range(nodes[cell, START], nodes[cell, END] if head != _NO_CORE else 0):
                if not is_core[point]:
                    continue
                root = _root(parents, point)
                is_done = head >= 0 and root == _root(parents, head)
                if not is_done and _to_box(columns, point, low, high, other) <= limit:
                    first = nodes[other, START]
                    while first < last and not is_done:
                        for at in range(_measure(columns, point, first, last, squares)):
                            if squares[at] <= limit and is_core[first + at]:
                                reached = _root(parents, first + at)
                                parents[max(root, reached)] = root = min(root, reached)
                                if head >= 0:
                                    is_done = True
                                    break
                        first += _CHUNK
                if (is_done and heads[cell] >= 0) or stop[0]:
                    break


@kernel
def _absorb(parents: Array, others: Array) -> None:
    """Add another thread's links, and point each core at its root. A parent always comes before its child."""
    for point in range(len(parents)):
        if parents[point] != others[point]:
            one, other = _root(parents, point), _root(parents, np.int64(others[point]))  # type: ignore[arg-type]
            parents[max(one, other)] = min(one, other)
    for point in range(len(parents)):
        parents[point] = parents[parents[point]]


@kernel
def _place_borders(
    cells: _Cells, own: Array, is_core: Array, heads: Array, ties: Array, groups: Array, stop: Array
) -> None:
    """A point that is no core joins the nearest core within reach; of several, the one with the least of `ties`."""
    nodes, low, high, _, columns, limit = cells
    near, squares = np.empty(len(nodes) + 2, np.int64), np.empty(_CHUNK)
    for cell in own:
        listed = -1
        for point in range(nodes[cell, START], nodes[cell, END]):
            if is_core[point] or stop[0]:
                continue
            if listed < 0:
                listed = _near_cells(cells, cell, 0, near)
            best, least = -1, limit
            for index in range(listed):
                other = near[index]
                if heads[other] == _NO_CORE or _to_box(columns, point, low, high, other) > least:
                    continue
                for first in range(nodes[other, START], nodes[other, END], _CHUNK):
                    for at in range(_measure(columns, point, first, nodes[other, END], squares)):
                        if squares[at] <= least and is_core[first + at]:
                            is_better = best < 0 or squares[at] < least or ties[first + at] < ties[best]
                            best, least = first + at if is_better else best, squares[at]
            groups[point] = groups[best] if best >= 0 else -1
