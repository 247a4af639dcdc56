"""Reducts and the core."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dbmine.rough.bitsets import as_lists, elements_of
from dbmine.rough.comparisons import SPLIT_COST, Comparisons
from dbmine.rough.covers import minimal_covers
from dbmine.rough.pairs import Pairs
from dbmine.rough.table import DecisionTable
from dbmine.runtime import Array, Lists, Work

_ROWS_JUDGED = 1 << 18
_ROWS_FOR_THREADS = 1 << 13
_PAIRS_COMPARED_AT_ONCE = 1 << 18


def all_reducts(table: DecisionTable, work: Work) -> Iterator[Lists]:
    return minimal_covers(Comparisons(table, work).complete(Pairs.of(table, work)), work, as_lists)


def shortest_reducts(table: DecisionTable, work: Work) -> Iterator[Lists]:
    """Looks for covers of each size in turn. A tall table's are covers of a few comparisons, then checked on it."""
    pairs, comparisons = Pairs.of(table, work), Comparisons(table, work)
    checker = _Checker(pairs, comparisons, work)
    for size in range(table.attribute_count + 1):
        work.progress(size, None, "attributes")
        is_found = False
        for covers in minimal_covers(comparisons.sets(), work, np.asarray, max_size=size):
            if (reducts := checker.reducts_among(covers)).shape[1]:
                is_found = True
                yield as_lists(reducts)
        if is_found:
            return


class _Checker:
    """Tries sets of attributes on the rows, and adds the comparisons that they miss."""

    def __init__(self, pairs: Pairs, comparisons: Comparisons, work: Work) -> None:
        self._pairs = pairs
        self._comparisons = comparisons
        self._work = work
        self._budget = pairs.count  # once checks have cost as much as finding all comparisons might, find them
        self._is_complete = pairs.count <= _PAIRS_COMPARED_AT_ONCE
        self._is_late = False
        if self._is_complete:
            comparisons.add_each(pairs)

    def reducts_among(self, covers: Array) -> Array:
        if self._is_complete and not self._is_late:
            return covers
        passed = []
        covers = self._meeting(covers, self._comparisons.sets())
        while covers.shape[1] and not self._is_complete:
            cover, covers = covers[:, :1], covers[:, 1:]
            missed = self._missed(cover)
            if missed.shape[1] == 0:
                passed.append(cover)
            if self._budget < 0:
                missed, self._is_complete, self._is_late = self._comparisons.complete(self._pairs), True, True
            covers = self._meeting(covers, missed)
        return np.ascontiguousarray(np.concatenate([*passed, covers], axis=1))

    def _missed(self, cover: Array) -> Array:
        left = self._pairs
        for attribute in elements_of(cover[:, 0]):
            self._budget -= SPLIT_COST * (len(left.rows) + 1000)
            left = left.alike_in([attribute], self._work)
        if left.count and (sample := self._comparisons.add_sample(left)).shape[1]:
            return sample
        self._comparisons.add_each(left)
        sets = self._comparisons.sets()
        return sets[:, ~(sets & cover).any(axis=0)]

    def _meeting(self, covers: Array, sets: Array) -> Array:
        start = 0
        while start < sets.shape[1] and covers.shape[1]:
            self._work.check()
            end = start + 1 + (1 << 20) // covers.size
            shared = np.bitwise_or.reduce(covers[:, :, None] & sets[:, None, start:end])
            covers = covers[:, shared.min(axis=1) > 0]
            start = end
        return covers


def one_reduct(table: DecisionTable, work: Work) -> Iterator[Lists]:
    """Adds the attribute that best sorts the decisions until none helps, then drops those that became needless."""
    left = pairs = Pairs.of(table, work)
    chosen: list[int] = []
    while (attribute := _best_attribute(left, work)) is not None:
        chosen.append(attribute)
        work.progress(len(chosen), None, "attributes")
        left = left.alike_in([attribute], work)
    reduct = sorted(_needed(pairs, chosen, work, drop=True))
    yield Lists(np.array([0, len(reduct)]), np.array(reduct, np.int32))


def _best_attribute(pairs: Pairs, work: Work) -> int | None:
    attributes = range(pairs.table.attribute_count if len(pairs.rows) else 0)
    # Of very many blocks, a share is enough to judge by, unless it shows no attribute to be of use.
    stride = max(1, min(len(pairs.rows) // _ROWS_JUDGED, len(pairs.bounds) // 1024))
    for step in sorted({stride, 1}, reverse=True):
        merit = partial(pairs.merit, stride=step)
        merits = work.map(merit, attributes) if len(pairs.rows) > _ROWS_FOR_THREADS else list(map(merit, attributes))
        if useful := [attribute for attribute in attributes if merits[attribute][1]]:
            return max(useful, key=merits.__getitem__)
    return None


def core(table: DecisionTable, work: Work) -> list[int]:
    return sorted(_needed(Pairs.of(table, work), list(range(table.attribute_count)), work, drop=False))


def _needed(pairs: Pairs, attributes: list[int], work: Work, drop: bool) -> list[int]:
    """The attributes that alone tell some pair apart. With `drop`, one found needless is no longer counted on.

    Halving shares the splits, so that m attributes take m log m of them rather than m squared.
    """
    if len(pairs.rows) == 0:
        return []
    if len(attributes) <= 1:
        return [attribute for attribute in attributes if pairs.merit(attribute)[1]]
    first, second = attributes[: len(attributes) // 2], attributes[len(attributes) // 2 :]
    needed = _needed(pairs.alike_in(second, work), first, work, drop)
    return needed + _needed(pairs.alike_in(needed if drop else first, work), second, work, drop)
