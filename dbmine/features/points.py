"""Rows as points in space, for methods that square or exponentiate what they get."""

import numpy as np

from dbmine.features.design import Design
from dbmine.features.encoding import Encoded, Encoding
from dbmine.runtime import Array

FARTHEST = 1e4
"""A number counts as at most this many standard deviations from its mean. Stored models rely on the value."""


class Points:
    """A standardised `Design`. Two levels of a category lie √2 apart, as two draws of a number do on average."""

    def __init__(self, encoding: Encoding) -> None:
        self._design = Design(encoding)
        self.width = self._design.width

    def of(self, rows: Encoded, dtype: type = np.float64) -> Array:
        return self.of_matrix(rows.matrix, dtype)

    def of_matrix(self, encoded: Array, dtype: type = np.float64) -> Array:
        points = self._design.of_matrix(encoded, dtype)
        return np.clip(points, -FARTHEST, FARTHEST, out=points)
