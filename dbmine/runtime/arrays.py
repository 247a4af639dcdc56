"""The array shapes that methods and the bridge exchange."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def offsets_of(lengths: Array) -> Array:
    """Where each of several consecutive runs starts, followed by where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def nulls_for_nan(values: Any) -> Any:
    """Numbers as a result column in which NaN is NULL."""
    values = np.asarray(values)
    return pa.array(values, mask=np.isnan(values))


@dataclass(frozen=True)
class Lists:
    """A column of lists: row i is `values[offsets[i]:offsets[i + 1]]`. Nest it for lists of lists."""

    offsets: Array
    values: Any

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> "Lists":
        start, end, _ = rows.indices(len(self))
        offsets = self.offsets[start : max(start, end) + 1]
        return Lists(offsets - offsets[0], self.values[int(offsets[0]) : int(offsets[-1])])

    @property
    def nbytes(self) -> int:
        return int(self.offsets.nbytes + self.values.nbytes)

    def take(self, rows: Array) -> "Lists":
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        offsets = offsets_of(lengths)
        return Lists(offsets, self.values.take(np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])))
