"""Functional decomposition, F = H(A, G(B)): G colours the graph of the combinations of B that conflict."""

import numpy as np

from dbmine.rough.bitsets import NONE, ONE, word_count
from dbmine.rough.colouring import fewest_colours
from dbmine.rough.pairs import Pairs
from dbmine.rough.table import DecisionTable, distinct_rows
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.kernel import kernel

MAX_COMBINATIONS = 50_000
_STEPS = 1 << 30


def concepts(table: DecisionTable, bound_count: int, exact: bool, work: Work) -> tuple[Array, Array]:
    """A row for each combination of the first `bound_count` attributes, in ascending order, and its concept."""
    levels = table.levels[:bound_count].tolist()
    combinations, examples = distinct_rows(list(table.values[:bound_count]), levels, len(table), work)
    pairs = Pairs.of(table, work).alike_in(range(bound_count, table.attribute_count), work)
    involved, vertices = np.unique(combinations[pairs.rows], return_inverse=True)
    if len(involved) > MAX_COMBINATIONS:
        raise InputError(
            f"{len(involved):,} combinations of bound conflict, and the limit is {MAX_COMBINATIONS:,}. "
            "Pass fewer bound attributes, or ones with fewer values"
        )
    # Combinations with the same conflicts can share a concept, so one of them stands for all.
    graph = _graph(vertices, len(involved), pairs, work)
    numbers: dict[bytes, int] = {}
    twins = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in graph], np.int64)
    if len(numbers) < len(graph):
        graph = _graph(twins[vertices], len(numbers), pairs, work)
    twin_colours, necessary = fewest_colours(graph, _STEPS if exact else _STEPS >> 6, work)
    colours = np.zeros(len(examples), np.int64)
    colours[involved] = twin_colours[twins]
    if exact and necessary <= colours.max():
        raise InputError(
            f"the concept needs between {necessary} and {colours.max() + 1} values, and finding the fewest would take "
            "too long. Pass exact := false to accept more than the fewest, or fewer bound attributes"
        )
    _, firsts, colours = np.unique(colours, return_index=True, return_inverse=True)
    return examples, firsts.argsort().argsort()[colours]


def _graph(vertices: Array, count: int, pairs: Pairs, work: Work) -> Array:
    words = word_count(count)
    work.need(24 * count * words, "pass fewer bound attributes")
    graph = np.zeros((count, words), np.uint64)
    _connect(vertices, pairs.bounds, graph, np.zeros(words, np.uint64), np.empty(words, np.int64), work.stop)
    work.check()
    return graph


@kernel
def _connect(vertices: Array, bounds: Array, graph: Array, facing: Array, filled: Array, stop: Array) -> None:
    for side in range(len(bounds) - 1):
        count = 0
        for vertex in vertices[bounds[side ^ 1] : bounds[(side ^ 1) + 1]]:
            if facing[vertex // 64] == 0:
                filled[count] = vertex // 64
                count += 1
            facing[vertex // 64] |= ONE << np.uint64(vertex % 64)
        for vertex in vertices[bounds[side] : bounds[side + 1]]:
            for index in range(count):
                graph[vertex, filled[index]] |= facing[filled[index]]
            graph[vertex, vertex // 64] &= ~(ONE << np.uint64(vertex % 64))
        for index in range(count):
            facing[filled[index]] = NONE
        if stop[0]:
            return
