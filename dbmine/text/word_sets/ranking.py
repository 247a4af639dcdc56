"""Interest, and keeping the sets that have most of it.

A set is a row of rising codes, padded with -1. Of two sets with equal interest, the one whose row sorts first wins.
"""

import threading
from typing import NamedTuple

import numpy as np

from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel

_GRID = 2.0**36


def rarities_of(frequencies: Array, document_count: int) -> Array:
    """log2(N / documents), on a grid so that sums are exact and equal sets tie in whatever order they are added."""
    return np.asarray(np.rint(np.log2(document_count / np.maximum(frequencies, 1)) * _GRID) / _GRID)


def interests_of(sets: Array, counts: Array, rarities: Array, document_count: int) -> Array:
    total = np.where(sets >= 0, rarities[sets], 0).sum(axis=1)
    return np.asarray((total - rarities_of(counts, document_count)) / (sets >= 0).sum(axis=1))


@kernel
def best_case(total: float, size: int, rarest: float, max_size: int) -> float:
    """The most interest that a set can reach by gaining words no rarer than `rarest`, if it loses no document.

    `total` is the set's interest times its size. The bound is monotone in the size, so one of the ends has it.
    """
    return max(total / size, (total + (max_size - size) * rarest) / max_size)


class Standing(NamedTuple):
    """All that a search elsewhere needs to know of the best sets."""

    top: int
    max_size: int
    worst: tuple[float, list[int]]


class Best:
    """The best sets so far. Several threads may offer at once."""

    def __init__(self, top: int, max_size: int, work: Work) -> None:
        self.sets = np.empty((0, max_size), np.int32)
        self.counts = np.empty(0, np.int64)
        self.interests = np.empty(0)
        self._top = top
        self._work = work
        self._offers: list[tuple[Array, Array, Array]] = []
        self._offered = 0
        self._worst: tuple[float, list[int]] = -np.inf, []
        self._lock = threading.Lock()

    @classmethod
    def behind(cls, standing: Standing, work: Work) -> "Best":
        """No sets yet, but the floor of those that were found elsewhere."""
        best = cls(standing.top, standing.max_size, work)
        best._worst = standing.worst
        return best

    @property
    def standing(self) -> Standing:
        return Standing(self._top, self.sets.shape[1], self._worst)

    def floor(self, start: list[int]) -> float:
        """What a set whose row sorts after `start` must exceed."""
        interest, row = self._worst
        return interest if row <= start else float(np.nextafter(interest, -np.inf))

    def offer(self, sets: Array, counts: Array, interests: Array) -> None:
        with self._lock:
            self._offers.append((sets, counts, interests))
            self._offered += len(counts)
            if 4 * self._offered > len(self.counts):
                self.settle()

    def settle(self) -> None:
        offers = [(self.sets, self.counts, self.interests), *self._offers]
        self._work.need(3 * sum(array.nbytes for offer in offers for array in offer), "lower top")
        sets, counts, interests = (np.concatenate(column) for column in zip(*offers, strict=True))
        order = np.lexsort([*sets.T[::-1], -interests])[: self._top]
        self._work.need_rows(len(order), "lower top")
        self.sets, self.counts, self.interests = sets[order], counts[order], interests[order]
        self._offers, self._offered = [], 0
        if len(order) == self._top:
            self._worst = float(self.interests[-1]), [code for code in self.sets[-1].tolist() if code >= 0]
