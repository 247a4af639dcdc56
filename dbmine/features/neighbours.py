"""The k nearest cases of each query row: exact, with ties going to the lower case number.

A k-d tree serves where it prunes well. Elsewhere, float32 matrix products rule out the cases that are surely too far.
Both measure what is left by the same float64 sum, so the choice between them never changes an answer.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbmine.runtime.errors import InputError
from dbmine.runtime.kernel import kernel
from dbmine.runtime.work import Work

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Numbers = NDArray[np.int64]

LEAF_ROWS = 48
SPLIT_SAMPLE = 15
MAX_TREE_COLUMNS = 40
TREE_ROW_COST = 10  # a case that the tree visits takes about as long as this many in a matrix product
PROBES = 16
TILE_QUERIES = 32
TILE_PRODUCTS = 1 << 18  # BLAS stays on the calling thread up to this many multiplications
PIECE_QUERIES = 256
MISSING_CASE = -1e150  # past the cap from any value, and still finite
NO_CASE = np.iinfo(np.int64).max
START, END, LEFT, COLUMN, LOWEST_CASE = range(5)  # the fields of a node; its right child follows its left


class Nearest(NamedTuple):
    """For each query, its cases' numbers and their distances, nearest first."""

    cases: Numbers
    distances: Floats


class Neighbours:
    """Case rows, indexed once. Several threads may call `nearest` at the same time.

    The distance is Euclidean, on finite values. With `weights` it is Gower's sum of weight * min(1, |difference|),
    for numbers scaled to a range of 1 and categories coded as integers. There, a column that is NaN in the query
    adds nothing, and one that is NaN in the case alone adds its whole weight.
    """

    def __init__(self, cases: NDArray[np.floating], work: Work, weights: Floats | None = None) -> None:
        work.need(24 * cases.size + 100 * len(cases))
        self._count, width = cases.shape
        self._weights = np.array([] if weights is None else weights, np.float64)
        rows = self._checked(cases)
        self._scan: _Scan | None = None
        if weights is not None:
            self._tree = grow_tree(np.where(np.isnan(rows), MISSING_CASE, rows), self._weights, work.stop)
        elif width > MAX_TREE_COLUMNS and self._count:
            self._scan = _Scan(rows)
        else:
            self._tree = grow_tree(rows.copy(), self._weights, work.stop)
            work.check()
            if self._count > PROBES * LEAF_ROWS and self._visited_share(rows, work) * TREE_ROW_COST > 1:
                self._scan = _Scan(rows)
                del self._tree
        work.check()

    def nearest(self, queries: NDArray[np.floating], k: int, work: Work) -> Nearest:
        """The `k` nearest cases of each query, or all of them if there are fewer."""
        rows, k = self._checked(queries), min(k, self._count)
        work.need(16 * len(rows) * k, "lower k")
        cases, distances = _no_cases_yet(len(rows), k)
        if not cases.size:
            return Nearest(cases, distances)
        # Queries from one leaf read the same cases, so they run together.
        order = np.arange(len(rows)) if self._scan else np.argsort(_home_rows(self._tree, rows))

        def search(start: int) -> None:
            piece = order[start : start + PIECE_QUERIES]
            found, sums = _no_cases_yet(len(piece), k)
            if self._scan:
                self._scan.search(rows[piece], found, sums, work)
            else:
                _search_tree(self._tree, self._weights, rows[piece], found, sums, work.stop)
            _sort_heaps(found, sums)
            cases[piece], distances[piece] = found, sums if len(self._weights) else np.sqrt(sums)
            if len(rows) > 16 * PIECE_QUERIES:
                work.progress(start, len(rows), "rows")

        work.map(search, range(0, len(rows), PIECE_QUERIES))
        work.check()
        return Nearest(cases, distances)

    def _checked(self, matrix: NDArray[np.floating]) -> Floats:
        rows = np.require(matrix, np.float64, ["C", "W"])
        if not len(self._weights) and not np.isfinite(rows).all():
            raise InputError("a feature is infinite or NaN, so it has no distance. Filter out such rows")
        return rows

    def _visited_share(self, rows: Floats, work: Work) -> float:
        probes = rows[np.linspace(0, len(rows) - 1, PROBES).astype(np.int64)]
        visited = _search_tree(self._tree, self._weights, probes, *_no_cases_yet(PROBES, 8), work.stop)
        return visited / (PROBES * len(rows))


def _no_cases_yet(queries: int, k: int) -> tuple[Numbers, Floats]:
    return np.full((queries, k), NO_CASE), np.full((queries, k), np.inf)


@kernel
def _sift(cases: Numbers, sums: Floats, query: int, size: int, case: int, total: float) -> None:
    """Put a case in the place of the worst one, which is first in the query's heap."""
    at = 0
    while 2 * at + 1 < size:
        left, right = 2 * at + 1, min(2 * at + 2, size - 1)
        child = right if (sums[query, right], cases[query, right]) > (sums[query, left], cases[query, left]) else left
        if (sums[query, child], cases[query, child]) < (total, case):
            break
        sums[query, at], cases[query, at] = sums[query, child], cases[query, child]
        at = child
    sums[query, at], cases[query, at] = total, case


@kernel
def _sort_heaps(cases: Numbers, sums: Floats) -> None:
    for query in range(len(cases)):
        for size in range(cases.shape[1] - 1, 0, -1):
            case, total = cases[query, size], sums[query, size]
            cases[query, size], sums[query, size] = cases[query, 0], sums[query, 0]
            _sift(cases, sums, query, size, case, total)


class _Tree(NamedTuple):
    nodes: Numbers
    cuts: Floats
    low: Floats
    high: Floats
    values: Floats  # leaf after leaf, each column after column
    cases: Numbers


def grow_tree(rows: Floats, weights: Floats, stop: NDArray[np.uint8]) -> _Tree:
    """Index `rows`, which this overwrites."""
    cases = np.arange(len(rows))
    nodes, cuts = np.empty((2 * len(rows) + 1, 5), np.int64), np.empty(2 * len(rows) + 1)
    spare_rows = np.empty_like(rows)
    count = _split_nodes(rows, cases, weights, nodes, cuts, spare_rows, np.empty_like(cases), stop)
    low, high = np.full((count, rows.shape[1]), np.inf), np.full((count, rows.shape[1]), -np.inf)
    tree = _Tree(nodes[:count].copy(), cuts[:count].copy(), low, high, spare_rows.reshape(-1), cases)
    _fill_leaves(tree, rows)
    return tree


@kernel
def _choose_cut(rows: Floats, start: int, end: int, weights: Floats, sample: Floats) -> tuple[int, float]:
    """The most spread column and a value near its middle that has rows below it; column -1 if all rows are equal."""
    step, best, widest = (end - start) // SPLIT_SAMPLE, -1, 0.0
    for column in range(rows.shape[1]):
        spread = 0.0
        for at in range(1, SPLIT_SAMPLE):
            gap = abs(rows[start + at * step, column] - rows[start + at // 2 * step, column])
            spread += weights[column] * min(gap, 1.0) if len(weights) else gap
        if spread > widest:
            best, widest = column, spread
    if best < 0:
        for row in range(start + 1, end):
            for column in range(rows.shape[1]):
                if rows[row, column] != rows[start, column]:
                    return column, max(rows[row, column], rows[start, column])
        return -1, 0.0
    for size in range(SPLIT_SAMPLE):
        at, value = size, rows[start + size * step, best]
        while at and sample[at - 1] > value:
            sample[at] = sample[at - 1]
            at -= 1
        sample[at] = value
    middle = SPLIT_SAMPLE // 2
    while sample[middle] == sample[0]:
        middle += 1
    return best, sample[middle]


@kernel
def _split_nodes(
    rows: Floats,
    cases: Numbers,
    weights: Floats,
    nodes: Numbers,
    cuts: Floats,
    spare_rows: Floats,
    spare_cases: Numbers,
    stop: NDArray[np.uint8],
) -> int:
    """Splits keep the rows' order, so each node's first case is its lowest. Returns the number of nodes."""
    sample, width = np.empty(SPLIT_SAMPLE), rows.shape[1]
    nodes[0, START], nodes[0, END] = 0, len(rows)
    node, count = 0, 1
    while node < count:
        start, end = nodes[node, START], nodes[node, END]
        nodes[node, LEFT], nodes[node, LOWEST_CASE] = 0, cases[start] if end else 0
        if end - start > LEAF_ROWS and not stop[0]:
            column, cut = _choose_cut(rows, start, end, weights, sample)
            middle = (start + end) // 2
            if column >= 0:
                middle, moved = start, 0
                for row in range(start, end):
                    is_left = rows[row, column] < cut
                    for at in range(width):  # writing to both sides is quicker than a branch
                        rows[middle, at] = spare_rows[moved, at] = rows[row, at]
                    cases[middle] = spare_cases[moved] = cases[row]
                    middle += is_left
                    moved += not is_left
                for row in range(moved):
                    for at in range(width):
                        rows[middle + row, at] = spare_rows[row, at]
                    cases[middle + row] = spare_cases[row]
            nodes[node, LEFT], nodes[node, COLUMN], cuts[node] = count, column, cut
            nodes[count, START], nodes[count, END] = start, middle
            nodes[count + 1, START], nodes[count + 1, END] = middle, end
            count += 2
        node += 1
    return count


@kernel
def _fill_leaves(tree: _Tree, rows: Floats) -> None:
    nodes, _, low, high, values, _ = tree
    width = rows.shape[1]
    for node in range(len(nodes) - 1, -1, -1):
        start, end, left = nodes[node, START], nodes[node, END], nodes[node, LEFT]
        for column in range(width):
            if left:
                low[node, column] = min(low[left, column], low[left + 1, column])
                high[node, column] = max(high[left, column], high[left + 1, column])
                continue
            for row in range(start, end):
                value = values[start * width + column * (end - start) + row - start] = rows[row, column]
                low[node, column], high[node, column] = min(low[node, column], value), max(high[node, column], value)


@kernel
def _home_rows(tree: _Tree, queries: Floats) -> Numbers:
    nodes, homes = tree.nodes, np.empty(len(queries), np.int64)
    for query in range(len(queries)):
        node = 0
        while nodes[node, LEFT] and nodes[node, COLUMN] >= 0:
            node = nodes[node, LEFT] + (queries[query, nodes[node, COLUMN]] >= tree.cuts[node])
        homes[query] = nodes[node, START]
    return homes


@kernel
def _search_tree(
    tree: _Tree, weights: Floats, queries: Floats, cases: Numbers, sums: Floats, stop: NDArray[np.uint8]
) -> int:
    """A box's bound is summed in the order of a distance, so rounding never puts it above one. Counts cases visited."""
    nodes, _, low, high, values, numbers = tree
    width, is_gower, visited = queries.shape[1], len(weights) > 0, 0
    waiting, bounds, totals = np.empty(len(nodes) + 1, np.int64), np.empty(len(nodes) + 1), np.empty(LEAF_ROWS)
    for query in range(len(queries)):
        waiting[0], bounds[0], depth = 0, 0.0, 1
        while depth and not stop[0]:
            depth -= 1
            node = waiting[depth]
            if (bounds[depth], nodes[node, LOWEST_CASE]) > (sums[query, 0], cases[query, 0]):
                continue
            left = nodes[node, LEFT]
            if left:
                to_left, to_right = 0.0, 0.0
                for column in range(width):
                    value = queries[query, column]
                    left_gap = max(max(low[left, column] - value, value - high[left, column]), 0.0)
                    right_gap = max(max(low[left + 1, column] - value, value - high[left + 1, column]), 0.0)
                    if not is_gower:
                        to_left += left_gap * left_gap
                        to_right += right_gap * right_gap
                    elif value == value:
                        to_left += weights[column] * min(left_gap, 1.0)
                        to_right += weights[column] * min(right_gap, 1.0)
                waiting[depth], bounds[depth] = left + (to_right >= to_left), max(to_left, to_right)
                waiting[depth + 1], bounds[depth + 1] = left + (to_right < to_left), min(to_left, to_right)
                depth += 2
                continue
            start, size = nodes[node, START], nodes[node, END] - nodes[node, START]
            visited += size
            for row in range(size):
                totals[row] = 0.0
            for column in range(width):
                value, first = queries[query, column], np.uint64(start * width + column * size)
                if not is_gower:
                    for row in range(size):
                        gap = values[first + np.uint64(row)] - value
                        totals[row] += gap * gap
                elif value == value:
                    weight = weights[column]
                    for row in range(size):
                        totals[row] += weight * min(abs(values[first + np.uint64(row)] - value), 1.0)
            for row in range(size):
                if totals[row] <= sums[query, 0] and (
                    totals[row] < sums[query, 0] or numbers[start + row] < cases[query, 0]
                ):
                    _sift(cases, sums, query, cases.shape[1], numbers[start + row], totals[row])
    return visited


class _Scan:
    """|q - c|² is |q|² + |c|² - 2 q·c. With both squares shrunk by the worst rounding, float32 gives a lower bound."""

    def __init__(self, rows: Floats) -> None:
        count, width = rows.shape
        self._rows = rows
        self._centre = np.median(rows[:: max(count // 256, 1)], axis=0)
        self._scale = 1 / max(float((rows.max(0) - rows.min(0)).max(initial=0)), 1e-100)
        self._shrink = 1 - (2 * width + 16) * float(np.finfo(np.float32).eps)
        tile = min(max(TILE_PRODUCTS // (TILE_QUERIES * (width + 1)) // 16 * 16, 16), 256)
        self._tiles = np.zeros((-(-count // tile), width + 1, tile), np.float32)
        for first in range(0, len(self._tiles), 64):
            scaled, squares = self._scaled(rows[first * tile : (first + 64) * tile])
            block = np.zeros((len(self._tiles[first : first + 64]) * tile, width + 1), np.float32)
            block[: len(scaled), :width], block[: len(scaled), width] = scaled, squares
            self._tiles[first : first + 64] = block.reshape(-1, tile, width + 1).transpose(0, 2, 1)

    def _scaled(self, rows: Floats) -> tuple[Floats, Floats]:
        scaled = (rows - self._centre) * self._scale
        return scaled, np.einsum("ij,ij->i", scaled, scaled) * self._shrink - 1e-30

    def search(self, queries: Floats, cases: Numbers, sums: Floats, work: Work) -> None:
        scaled, squares = self._scaled(queries)
        too_far = ~(squares < 1e60)  # for float32, so every case is measured
        scaled[too_far], squares[too_far] = 0, -np.inf
        factors = np.ones((len(queries), scaled.shape[1] + 1), np.float32)
        factors[:, :-1] = -2 * scaled
        _scan_tiles(self._tiles, self._rows, factors, squares, self._scale**2, queries, cases, sums, work.stop)


@kernel
def _scan_tiles(
    tiles: Singles,
    rows: Floats,
    factors: Singles,
    squares: Floats,
    scale: float,
    queries: Floats,
    cases: Numbers,
    sums: Floats,
    stop: NDArray[np.uint8],
) -> None:
    size = tiles.shape[2]
    products = np.empty((TILE_QUERIES, size), np.float32)
    for tile in range(len(tiles)):
        if stop[0]:
            return
        for first in range(0, len(queries), TILE_QUERIES):
            last = min(first + TILE_QUERIES, len(queries))
            np.dot(factors[first:last], tiles[tile], products[: last - first])
            for line in range(last - first):
                query = first + line
                limit, is_close = np.float32(sums[query, 0] * scale - squares[query]), False
                for at in range(size):
                    is_close |= products[line, at] <= limit
                for at in range(min(size, len(rows) - tile * size) if is_close else 0):
                    if products[line, at] <= limit:
                        case, total = tile * size + at, 0.0
                        for column in range(rows.shape[1]):
                            gap = rows[case, column] - queries[query, column]
                            total += gap * gap
                        if total < sums[query, 0] or cases[query, 0] == NO_CASE:
                            _sift(cases, sums, query, cases.shape[1], case, total)
                            limit = np.float32(sums[query, 0] * scale - squares[query])
