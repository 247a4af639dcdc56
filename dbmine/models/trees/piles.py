"""Nodes whose rows wait on disk, as their bins' codes.

A node too large for memory is summed and divided a chunk at a time. Its children are gathered in runs that fit, and
each run is then loaded and grown to its leaves. This is RainForest's RF-Write.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from dbmine.models.trees.level import EVERY_BRANCH, Children, Level, children_of, descend, runs_of, some_nodes
from dbmine.runtime import Array, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.disk import DiskArray

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Router: TypeAlias = Callable[[Array, Level], Array]
"""From codes and the level of their rows to each row's branch."""

_GROWING_BYTES = 48  # a row, beside its codes
_MOST_CHUNK_ROWS = 1 << 18


def chunk_rows(row_bytes: int, work: Work) -> int:
    """How many rows a thread takes at a time."""
    return int(np.clip(work.spill_bytes / (2 * work.threads * row_bytes), 64, _MOST_CHUNK_ROWS))


def in_turn(task: Callable[[Item], Answer], items: Sequence[Item], work: Work) -> Iterator[Answer]:
    """Like `work.map`, with only an answer for each thread in memory."""
    for start in range(0, len(items), work.threads):
        yield from work.map(task, items[start : start + work.threads])


class Pile:
    """Neighbouring nodes of one depth, in pieces. Only a lone node is ever too large to load."""

    def __init__(self, codes: Array, level: Level, work: Work) -> None:
        """Empty, for codes and levels like these."""
        self.work, self.width, self.node_count = work, level.width, level.node_count
        self.feature_count, self._code_type = len(codes), codes.dtype
        self._types = [each.dtype for each in level[2:5]]
        self._file = DiskArray(np.uint8, work)
        self._pieces: list[tuple[Array, slice, list[slice]]] = []
        self._row_bytes = len(codes) * codes.itemsize + _GROWING_BYTES
        self.row_count = 0

    @property
    def fitting_rows(self) -> float:
        return self.work.spill_bytes / self._row_bytes

    @property
    def fits(self) -> bool:
        return self.node_count > 1 or self.row_count <= self.fitting_rows

    def add(self, codes: Array, level: Level) -> None:
        """`codes` has a column for each of the level's rows, in their order."""
        if len(level.rows):
            coded, *others = (self._file.append(each.reshape(-1).view(np.uint8)) for each in (codes, *level[2:5]))
            self._pieces.append((level.offsets, coded, others))
            self.row_count += len(level.rows)

    def loaded(self, pieces: slice = slice(None)) -> tuple[Array, Level]:
        """The codes of these pieces, and their rows by node, each node's in the order in which they were added."""
        chosen = self._pieces[pieces]
        sizes = np.array([np.diff(offsets) for offsets, _, _ in chosen])
        starts = offsets_of(sizes.sum(axis=1))
        codes = np.empty((self.feature_count, starts[-1]), self._code_type)
        for start, end, (_, coded, _) in zip(starts, starts[1:], chosen, strict=False):
            codes[:, start:end] = self._file[coded].view(self._code_type).reshape(len(codes), -1)
        labels, values, weights = (
            np.concatenate([self._file[places[at]] for _, _, places in chosen]).view(kind)
            for at, kind in enumerate(self._types)
        )
        rows = np.arange(starts[-1], dtype=np.uint32)
        if self.node_count > 1:
            nodes = np.tile(np.arange(self.node_count, dtype=np.uint16), len(chosen)).repeat(sizes.ravel())
            rows = np.argsort(nodes, kind="stable").astype(np.uint32)
            labels, values, weights = (each[rows] if len(each) else each for each in (labels, values, weights))
        return codes, Level(offsets_of(sizes.sum(axis=0)), rows, labels, values, weights, self.width)

    def each(self, task: Callable[[Array, Level], Answer]) -> Iterator[Answer]:
        """One pass: the task's answer for the codes and level of each chunk."""
        sizes = np.array([offsets[-1] for offsets, _, _ in self._pieces])
        chunks = runs_of(sizes, chunk_rows(2 * self._row_bytes, self.work))
        return in_turn(lambda pieces: task(*self.loaded(pieces)), chunks, self.work)

    def children(self, route: Router, count: int, spreads: bool) -> Children:
        """Those of a lone node. If it `spreads` rows, a pass of its own finds the branches' shares first."""
        firsts, shares = np.array([0, count]), None
        if spreads:
            known = sum(self.each(lambda codes, level: np.bincount(route(codes, level), level.weights, count)[:count]))
            shares = np.asarray(known / np.sum(known))

        def sum_up(codes: Array, level: Level) -> tuple[Children, Array]:
            taken, examples = route(codes, level), np.full(EVERY_BRANCH + 1, np.nan)
            examples[taken[: len(level.values)]] = level.values
            return children_of(level, taken, firsts, self.work, shares), examples[:count]

        stats, counts, is_mixed = np.zeros((count, self.width)), np.zeros(count, np.int64), np.zeros(count, bool)
        lows, highs = np.full(count, np.inf), np.full(count, -np.inf)
        for own, examples in self.each(sum_up):
            stats, counts, is_mixed = stats + own.stats, counts + own.counts, is_mixed | own.is_mixed
            lows, highs = np.fmin(lows, examples), np.fmax(highs, examples)
        is_mixed |= (lows < highs) | (np.count_nonzero(stats[:, 1:], axis=1) > 1)
        return Children(stats, counts, is_mixed, stats[:, 0] / stats[:, 0].sum() if shares is None else shares)

    def divided(self, route: Router, children: Children, goes_on: Array) -> list[tuple[slice, "Pile"]]:
        """The children of a lone node that go on growing: each run of them, and its pile."""
        firsts, runs = np.array([0, len(goes_on)]), runs_of(children.counts[goes_on], self.fitting_rows)

        def divide(codes: Array, level: Level) -> list[tuple[Array, Level]]:
            taken = route(codes, level)
            own = children_of(level, taken, firsts, self.work, children.shares)
            below = descend(level, taken, firsts, own, goes_on, self.work)
            return [(codes.take(part.rows, axis=1), part) for part in (some_nodes(below, run) for run in runs)]

        piles: list[Pile] = []
        for parts in self.each(divide):
            piles = piles or [Pile(*part, self.work) for part in parts]
            for pile, part in zip(piles, parts, strict=True):
                pile.add(*part)
        return list(zip(runs, piles, strict=True))
