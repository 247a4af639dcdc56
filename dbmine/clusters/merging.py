"""Agglomeration where a merged cluster must be measured afresh, as for medoids and CURE's representatives."""

import numpy as np

from dbmine.runtime import Array


class Merging:
    """Finds the closest pair among clusters, given the distances between them, which it overwrites.

    Each cluster keeps a lower bound on the distance to its nearest, and looks again only when that comes first.
    """

    def __init__(self, matrix: Array) -> None:
        np.fill_diagonal(matrix, np.inf)
        self._matrix = matrix
        self._gone = np.zeros(len(matrix), matrix.dtype)  # infinite for a cluster that is gone
        self._nearest = matrix.argmin(axis=1)
        self._bounds = matrix.min(axis=1)
        self.count = len(matrix)

    @property
    def remaining(self) -> Array:
        return np.flatnonzero(self._gone == 0)

    def closest(self) -> tuple[int, int, float]:
        """Two clusters, the lower number first, and their distance."""
        while True:
            one = int(self._bounds.argmin())
            other = int(self._nearest[one])
            if not self._gone[other] and self._matrix[one, other] == self._bounds[one]:
                return min(one, other), max(one, other), float(self._bounds[one])
            self._look_around(one)

    def drop(self, cluster: int) -> None:
        self._gone[cluster] = self._bounds[cluster] = np.inf
        self.count -= 1

    def merge(self, kept: int, dropped: int, distances: Array) -> None:
        """`distances` run from the merged cluster to every cluster's number."""
        self.drop(dropped)
        row = distances.astype(self._matrix.dtype) + self._gone
        row[kept] = np.inf
        self._matrix[kept] = self._matrix[:, kept] = row
        closer = np.flatnonzero(row < self._bounds)
        self._nearest[closer], self._bounds[closer] = kept, row[closer]
        self._look_around(kept)

    def _look_around(self, cluster: int) -> None:
        row = self._matrix[cluster] + self._gone
        self._nearest[cluster] = row.argmin()
        self._bounds[cluster] = row[self._nearest[cluster]]
