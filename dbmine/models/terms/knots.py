"""Where a number's curve may bend."""

import numpy as np

from dbmine.features.encoding import Feature
from dbmine.models.terms.kernels import FARTHEST
from dbmine.runtime import Array

SAMPLE_ROWS = 50_000


def is_known(feature: Feature, values: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.abs(values - feature.mean) < FARTHEST * feature.scale)


def spread_places(counts: Array, parts: int) -> Array:
    """Places among distinct values that end about equal parts. A very frequent value fills only one part."""
    if len(counts) <= parts:
        return np.arange(len(counts))
    capped = counts.astype(np.float64)
    for _ in range(12):
        capped = np.minimum(counts, capped.sum() / parts)
    ends = np.cumsum(capped)
    return np.unique(np.searchsorted(ends - capped / 2, np.arange(1, parts + 1) * ends[-1] / parts) - 1).clip(0)


def knots_of(feature: Feature, values: Array, parts: int) -> Array:
    """Rising values from the least to the greatest, with at most `parts` gaps."""
    distinct, counts = np.unique(values[is_known(feature, values)], return_counts=True)
    return np.union1d(distinct[:1], distinct[spread_places(counts, parts)])


def cuts_of(feature: Feature, values: Array, parts: int) -> Array:
    """Points half-way between neighbouring values, which make at most so many parts."""
    distinct, counts = np.unique(values[is_known(feature, values)], return_counts=True)
    places = spread_places(counts, parts)[:-1]
    return np.unique(distinct[places] / 2 + distinct[places + 1] / 2)
