"""Colouring a graph with the fewest colours, by Brélaz's DSATUR with backtracking.

A graph is a matrix of bits with a row for each vertex.
"""

import numpy as np

from dbmine.rough.bitsets import ONE, ZERO, elements_of, pack_rows
from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel, trailing_zeros

_CLIQUE_STARTS = 32
_SOLVED, _IMPOSSIBLE, _GAVE_UP = range(3)


def fewest_colours(graph: Array, steps: int, work: Work) -> tuple[Array, int]:
    """Each vertex's colour, and a number of colours that is proven necessary. Each search may take `steps` steps."""
    degrees = np.bitwise_count(graph).sum(axis=1, dtype=np.int64)
    colours = np.zeros(len(graph), np.int64)
    if not degrees.any():
        return colours, 1
    clique = _large_clique(graph, degrees, work)
    limit = int(degrees.max()) + 1
    while limit >= len(clique):
        attempt = np.full(len(graph), -1, np.int64)
        outcome = _colour(graph, degrees, clique, limit, steps, attempt, work)
        if outcome != _SOLVED:
            return colours, limit + 1 if outcome == _IMPOSSIBLE else len(clique)
        colours, limit = attempt, int(attempt.max())
    return colours, len(clique)


def _large_clique(graph: Array, degrees: Array, work: Work) -> Array:
    best: list[int] = []
    for start in np.argsort(-degrees, kind="stable")[:_CLIQUE_STARTS]:
        clique, common = [start], graph[start]
        while degrees[start] >= len(best) and len(options := elements_of(common)):
            work.check()
            is_cheap = len(options) * len(common) <= 1 << 14
            ranks = np.bitwise_count(graph[options] & common).sum(axis=1) if is_cheap else degrees[options]
            clique.append(options[ranks.argmax()])
            common = common & graph[clique[-1]]
        best = max(best, clique, key=len)
    return np.array(best)


def _colour(graph: Array, degrees: Array, clique: Array, limit: int, steps: int, colours: Array, work: Work) -> int:
    """Colour with at most `limit` colours.

    A vertex with fewer neighbours than that can always be coloured last, and unconnected parts do not affect each
    other. Searching without the first, and the second apart, saves backtracking over choices that do not matter.
    """
    work.need(4 * len(graph) * limit, "pass fewer bound attributes")
    is_hard, degrees, easy = np.ones(len(graph), bool), degrees.copy(), []
    is_first = limit > degrees.max()  # the first colouring cannot fail, and DSATUR's order makes it a good one
    while not is_first and len(peeled := np.flatnonzero(is_hard & (degrees < limit))):
        work.check()
        is_hard[peeled] = False
        easy.append(peeled)
        for vertex in peeled:
            degrees[elements_of(graph[vertex])] -= 1
    taken, saturation = np.zeros((limit, len(graph)), np.int32), np.zeros(len(graph), np.int64)
    parts = [np.arange(len(graph))] if is_first else _connected_parts(graph, is_hard)
    for part in parts:
        # The clique goes first, since its colours are forced.
        ranks = degrees + len(graph) * np.isin(np.arange(len(graph)), clique)
        outcome = _search(graph, part, ranks, steps, taken, saturation, colours, work.stop)
        work.check()
        if outcome != _SOLVED:
            return outcome
    for vertex in (vertex for peeled in reversed(easy) for vertex in peeled):
        colours[vertex] = taken[:, vertex].argmin()
        _paint(graph, int(vertex), taken[colours[vertex]], saturation, 1)
    return _SOLVED


def _connected_parts(graph: Array, is_included: Array) -> list[Array]:
    unseen, parts = pack_rows(is_included), []
    while len(frontier := elements_of(unseen)[:1]):
        unseen[frontier // 64] ^= ONE << np.uint64(frontier[0] % 64)
        part = []
        while len(frontier):
            part.append(frontier)
            reached = np.bitwise_or.reduce(graph[frontier]) & unseen
            unseen ^= reached
            frontier = elements_of(reached)
        parts.append(np.concatenate(part))
    return parts


@kernel
def _paint(graph: Array, vertex: int, taken: Array, saturation: Array, change: int) -> int:
    """Tell the neighbours that a vertex takes or gives up a colour. Returns how many they are."""
    count = 0
    for word in range(graph.shape[1]):
        bits = graph[vertex, word]
        while bits:
            neighbour = 64 * word + trailing_zeros(bits)
            bits &= bits - ONE
            saturation[neighbour] -= taken[neighbour] > 0
            taken[neighbour] += change
            saturation[neighbour] += taken[neighbour] > 0
            count += 1
    return count


@kernel
def _search(
    graph: Array, order: Array, ranks: Array, steps: int, taken: Array, saturation: Array, colours: Array, stop: Array
) -> int:
    """`order[:depth]` is coloured, with `used[depth]` colours. Only steps after the first dead end are counted."""
    used = np.zeros(len(order) + 1, np.int64)
    depth, is_new, has_failed = 0, True, False
    while 0 <= depth < len(order):
        if stop[0] or steps < 0:
            return _GAVE_UP
        if is_new:
            best, best_key = depth, -1
            for index in range(depth, len(order)):
                key = saturation[order[index]] << 32 | ranks[order[index]]
                if key > best_key:
                    best, best_key = index, key
            order[depth], order[best] = order[best], order[depth]
        vertex, cost = order[depth], len(order) - depth
        if not is_new:
            cost += _paint(graph, vertex, taken[colours[vertex]], saturation, ZERO - 1)
        colour, end = colours[vertex] + 1, min(used[depth] + 1, len(taken))
        while colour < end and taken[colour, vertex]:
            colour += 1
        is_new = colour < end
        if is_new:
            colours[vertex], used[depth + 1] = colour, max(used[depth], colour + 1)
            cost += _paint(graph, vertex, taken[colour], saturation, ZERO + 1)
            depth += 1
        else:
            colours[vertex], depth, has_failed = -1, depth - 1, True
        steps -= cost * has_failed
    return _SOLVED if depth > 0 else _IMPOSSIBLE
