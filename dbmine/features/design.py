"""Encoded rows as a matrix with no gaps, for methods that add, multiply or measure distances."""

import numpy as np

from dbmine.features.encoding import Encoded, Encoding
from dbmine.runtime import Array
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel


class Design:
    """A number takes one column, with its mean in place of a missing or infinite value. A category takes a column for
    each level: `mark` in the row's own, and 0 in all of them for an unseen level.

    Feature i has the columns from `starts[i]` up to `starts[i + 1]`. If `scaled`, numbers are standardised.
    """

    def __init__(self, encoding: Encoding, *, scaled: bool = True, mark: float = 1.0) -> None:
        features = encoding.features
        self.starts = offsets_of(np.array([len(each.levels) if each.is_category else 1 for each in features], int))
        self.width = int(self.starts[-1])
        self._is_category = np.array([each.is_category for each in features], bool)
        self._means = np.array([each.mean for each in features], np.float64)
        self._origins = self._means * scaled
        self._scales = np.array([each.scale if scaled else 1.0 for each in features], np.float64)
        self._mark = mark

    def matrix(self, rows: Encoded, dtype: type = np.float64) -> Array:
        """Ask `Work.need` for `len(rows) * width` numbers first."""
        return self.of_matrix(rows.matrix, dtype)

    def of_matrix(self, encoded: Array, dtype: type = np.float64) -> Array:
        """The same from an `Encoded.matrix`."""
        design: Array = np.zeros((len(encoded), self.width), dtype)
        _fill(encoded, self.starts, self._is_category, self._means, self._origins, self._scales, self._mark, design)
        return design


@kernel
def _fill(
    values: Array,
    starts: Array,
    is_category: Array,
    means: Array,
    origins: Array,
    scales: Array,
    mark: float,
    out: Array,
) -> None:
    for row in range(len(values)):
        for index in range(len(is_category)):
            value = values[row, index]
            if not is_category[index]:
                out[row, starts[index]] = ((value if np.isfinite(value) else means[index]) - origins[index]) / scales[
                    index
                ]
            elif value == value:
                out[row, starts[index] + int(value)] = mark
