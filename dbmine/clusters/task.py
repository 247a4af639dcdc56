"""What a clustering algorithm gets, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from dbmine.clusters.points import Finder, Points, Vectors
from dbmine.features.shuffling import generator, rows_with_least
from dbmine.runtime import Array, Work

Kept = TypeVar("Kept")

NOISE = -1
BATCH_ROWS = 1 << 14


@dataclass(frozen=True)
class Task:
    """At least one point. They come in the order of their random `keys`, unless the algorithm takes any order.

    With a `stream`, they are a sample, and that function gives every row but the first so many of the sample.
    """

    points: Points
    keys: Array
    seed: int
    work: Work
    stream: Callable[[int], Iterator[Points]] | None = None
    _kept: dict[object, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def values(self) -> Array:
        assert isinstance(self.points, Vectors)
        return self.points.values

    def random(self, *path: int) -> np.random.Generator:
        return generator(self.seed, *path)

    def take(self, rows: Array) -> "Task":
        return Task(self.points.take(rows), self.keys[rows], self.seed, self.work)

    def sample(self, size: int) -> "Task":
        """In the order of the keys."""
        return self.take(rows_with_least(self.keys, size))

    def batches(self, skipped: int = 0) -> Iterator[Points]:
        """All rows but the first few of `points`."""
        if self.stream:
            return self.stream(skipped)
        return (self.points.take(slice(at, at + BATCH_ROWS)) for at in range(skipped, len(self), BATCH_ROWS))

    def once(self, key: object, compute: Callable[[], Kept]) -> Kept:
        """Work that the runs for several k share."""
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Clustering:
    """A row belongs to the cluster of its nearest exemplar, or is noise if that is further than `reach`.

    With `cells`, the origin and the width of a grid in two rows, it belongs to the exemplar in its own cell.
    `labels` are those of the task's points, where the algorithm knows them.
    """

    exemplars: Points
    clusters: Array
    labels: Array | None = None
    reach: float | None = None
    cells: Array | None = None
    chosen: dict[str, Any] = field(default_factory=dict)  # params that the rows decided

    @classmethod
    def around(cls, centres: Array, labels: Array | None = None) -> "Clustering":
        return cls(Vectors(centres), np.arange(len(centres)), labels)

    @cached_property
    def _finder(self) -> Finder:
        return self._in_cells(self.exemplars).finder(Work("", 1, 2**62))

    def _in_cells(self, points: Points) -> Points:
        if self.cells is None:
            return points
        assert isinstance(points, Vectors)
        return Vectors(cells_of(points.values, self.cells))

    def place(self, points: Points, work: Work) -> tuple[Array, Array]:
        """Each point's cluster, and how far it is from the exemplar."""
        if len(self.exemplars) == 0:
            return np.full(len(points), NOISE), np.zeros(len(points))
        found = self._finder(self._in_cells(points), 1, work)
        nearest, distances = found.cases[:, 0], found.distances[:, 0]
        labels = self.clusters[nearest]
        if self.reach is not None:
            labels = np.where(distances <= self.reach, labels, NOISE)
        if self.cells is not None:
            assert isinstance(points, Vectors) and isinstance(self.exemplars, Vectors)
            distances = np.linalg.norm(points.values - self.exemplars.values[nearest], axis=1)
        return labels, distances

    def renumbered(self, numbers: Array) -> "Clustering":
        """With cluster i called `numbers[i]`, which may be NOISE."""
        lookup = np.append(numbers, NOISE)
        return replace(
            self, clusters=lookup[self.clusters], labels=None if self.labels is None else lookup[self.labels]
        )


def cells_of(values: Array, cells: Array) -> Array:
    return np.asarray(np.floor((values - cells[0]) / cells[1]).clip(-1e15, 1e15))


def numbered_by_key(groups: Array, keys: Array) -> Array:
    """Numbers from 0 for groups, in the order of their least keys, which the order of the rows does not change."""
    present = np.flatnonzero(np.bincount(groups + 1)[1:])
    least = np.full(groups.max() + 2, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, groups, keys)
    numbers = np.empty(len(least), np.int64)
    numbers[present[np.argsort(least[present])]], numbers[NOISE] = np.arange(len(present)), NOISE
    return np.asarray(numbers.take(groups))
