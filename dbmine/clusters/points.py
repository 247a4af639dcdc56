"""Rows as things with a distance between them: vectors, strings or sets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.clusters.centres import place
from dbmine.features.neighbours import Nearest, Neighbours
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.disk import is_on_disk

Answer = TypeVar("Answer")
Finder = Callable[[Any, int, Work], Nearest]

MAX_PAIRED_ROWS = 20_000
"""For a method that measures every pair."""

_BLOCK_PAIRS = 1 << 19
_FEW_CENTRES = 256


class Points(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Array | slice) -> Self: ...

    @abstractmethod
    def joined(self, others: Sequence[Self]) -> Self: ...

    @abstractmethod
    def distances(self, others: Self) -> Array:
        """A float64 row for each of these points, and a column for each of the others."""

    @abstractmethod
    def ranks(self) -> Array:
        """Each point's place, from 0, among the distinct ones in their own order."""

    @abstractmethod
    def stored(self) -> Any:
        """As JSON values."""

    def by_blocks(self, others: Self, use: Callable[[slice, Array], Answer], work: Work) -> list[Answer]:
        """Pass the distances to `use`, a few of these rows at a time, on all threads."""
        size = max(_BLOCK_PAIRS // max(len(others), 1), 1)

        def measure(start: int) -> Answer:
            rows = slice(start, min(start + size, len(self)))
            return use(rows, self.take(rows).distances(others))

        return work.map(measure, range(0, len(self), size))

    def matrix(self, work: Work, dtype: type = np.float64) -> Array:
        """The distance between every two points."""
        work.need(len(self) ** 2 * np.dtype(dtype).itemsize)
        matrix: Array = np.empty((len(self), len(self)), dtype)
        self.by_blocks(self, matrix.__setitem__, work)
        return matrix

    def finder(self, work: Work) -> Finder:
        """Gives the k nearest of these points for each query. Of equals, the first comes first."""

        def find(queries: Points, k: int, work: Work) -> Nearest:
            k = min(k, len(self))
            found = Nearest(np.empty((len(queries), k), np.int64), np.empty((len(queries), k)))

            def keep(rows: slice, block: Array) -> None:
                order = block.argmin(axis=1)[:, None] if k == 1 else _least_columns(block, k)
                found.cases[rows], found.distances[rows] = order, np.take_along_axis(block, order, 1)

            queries.by_blocks(self, keep, work)
            return found

        return find


def _least_columns(block: Array, k: int) -> Array:
    rows, columns = np.nonzero(block <= np.partition(block, k - 1, axis=1)[:, k - 1 : k])
    order = np.lexsort((block[rows, columns], rows))
    return np.asarray(columns[order][np.searchsorted(rows, np.arange(len(block)))[:, None] + np.arange(k)])


@dataclass(frozen=True)
class Vectors(Points):
    """With Minkowski's distance of order `p`. For the cosine distance, `values` have length 1."""

    values: Array
    p: float = 2.0
    is_cosine: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> Self:
        is_gathered = not isinstance(rows, slice) and not is_on_disk(self.values)
        return replace(self, values=self.values.take(cast(Array, rows), axis=0) if is_gathered else self.values[rows])

    def joined(self, others: Sequence[Self]) -> Self:
        return replace(self, values=np.concatenate([self.values, *(each.values for each in others)]))

    def distances(self, others: Self) -> Array:
        from scipy.spatial.distance import cdist

        if self.p == 2:
            return self.from_euclidean(cdist(self.values, others.values))
        return np.asarray(cdist(self.values, others.values, "minkowski", p=self.p))

    def from_euclidean(self, distances: Array) -> Array:
        return distances**2 / 2 if self.is_cosine else distances

    def ranks(self) -> Array:
        order = np.lexsort(self.values.T[::-1])
        in_order, ranks = self.values[order], np.zeros(len(self), np.int64)
        ranks[order[1:]] = np.cumsum((in_order[1:] != in_order[:-1]).any(axis=1))
        return ranks

    def stored(self) -> Any:
        return np.ascontiguousarray(self.values)

    def finder(self, work: Work) -> Finder:
        if self.p != 2:
            return super().finder(work)
        index = Neighbours(self.values, work) if len(self) > _FEW_CENTRES else None

        def find(queries: Self, k: int, work: Work) -> Nearest:
            if index is None and k == 1:
                labels, distances, _ = place(queries.values, self.values, work)
                return Nearest(labels[:, None], self.from_euclidean(distances)[:, None])
            cases, distances = (index or Neighbours(self.values, work)).nearest(queries.values, k, work)
            return Nearest(cases, self.from_euclidean(distances))

        return find


@dataclass(frozen=True)
class _ArrowPoints(Points):
    values: Any

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> Self:
        return replace(self, values=self.values[rows] if isinstance(rows, slice) else self.values.take(rows))

    def joined(self, others: Sequence[Self]) -> Self:
        return replace(self, values=pa.concat_arrays([self.values, *(each.values for each in others)]))

    def ranks(self) -> Array:
        items = [tuple(each) for each in self.stored()]
        places = {item: rank for rank, item in enumerate(sorted(set(items)))}
        return np.array([places[item] for item in items], np.int64)

    def stored(self) -> Any:
        return self.values.to_pylist()


class Strings(_ArrowPoints):
    """With the LCS distance: how many characters must be deleted and inserted."""

    def distances(self, others: Self) -> Array:
        from rapidfuzz.distance import Indel
        from rapidfuzz.process import cdist

        return np.asarray(cdist(self.stored(), others.stored(), scorer=Indel.distance, dtype=np.float64))


class Sets(_ArrowPoints):
    """Sorted lists of distinct texts, with Jaccard's distance. Two empty sets are equal."""

    @classmethod
    def of(cls, lists: Sequence[Sequence[str]]) -> Self:
        return cls(pa.array([sorted(set(each)) for each in lists], pa.large_list(pa.large_string())))

    def distances(self, others: Self) -> Array:
        known = pc.unique((self if len(self) < len(others) else others).values.flatten())
        shared = (self._marks(known) @ others._marks(known).T).toarray()
        either = np.add.outer(self._sizes(), others._sizes()) - shared
        return np.asarray((either - shared) / np.maximum(either, 1))

    def _sizes(self) -> Array:
        return np.asarray(self.values.value_lengths(), np.float64)

    def _marks(self, known: Any) -> Any:
        from scipy.sparse import csr_array

        columns = pc.index_in(self.values.flatten(), known).fill_null(-1).to_numpy()
        offsets, is_known = self.values.offsets.to_numpy(), columns >= 0
        starts = np.append(0, np.cumsum(is_known))[offsets - offsets[0]]
        return csr_array((np.ones(starts[-1]), columns[is_known], starts), shape=(len(self), len(known) + 1))


def is_euclidean(points: Points) -> bool:
    """Whether a spatial index can find their neighbours."""
    return isinstance(points, Vectors) and points.p == 2


def refuse_many(count: int, method: str, instead: str, limit: int = MAX_PAIRED_ROWS) -> None:
    if count > limit:
        raise InputError(
            f"{method} compares every pair of rows, so it takes at most {limit:,}, and t has {count:,}. "
            f"Use {instead}, or pass a sample"
        )
