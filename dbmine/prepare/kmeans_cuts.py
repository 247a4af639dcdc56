"""k-means on a line, where dynamic programming finds the optimum."""

import numpy as np

from dbmine.prepare.cuts import between
from dbmine.runtime import Array, Work

_PLACES = 1024  # with more distinct values, only so many places are tried, and Lloyd's steps then move the cuts
_LLOYD_STEPS = 300


def kmeans_cuts(values: Array, bins: int, work: Work) -> Array:
    """Rising cuts that leave the least squared error about the bins' means. Only finite values count."""
    values = np.sort(values)
    values = values[np.searchsorted(values, -np.inf, "right") : np.searchsorted(values, np.inf)]
    splits = np.flatnonzero(values[1:] != values[:-1]) + 1
    if len(splits) >= bins:
        scaled = values / max(-values[0], values[-1])  # so that no square overflows
        scaled -= scaled[len(scaled) // 2]
        sums = np.zeros(len(values) + 1)
        np.cumsum(scaled, out=sums[1:])
        splits = _refined(scaled, sums, _optimal(sums, _places(scaled, splits, bins), bins, work))
    return between(values[splits - 1], values[splits])


def _places(values: Array, splits: Array, bins: int) -> Array:
    """Where a bin may start or end: evenly among the distinct values, and evenly along the line."""
    if len(splits) > max(_PLACES, bins):
        by_rank = splits[np.linspace(0, len(splits) - 1, max(_PLACES // 2, bins)).astype(int)]
        splits = np.append(by_rank, np.searchsorted(values, np.linspace(values[0], values[-1], _PLACES // 2)))
    return np.unique(np.append(splits, [0, len(values)]))


def _optimal(sums: Array, places: Array, bins: int, work: Work) -> Array:
    """The least squared error has the greatest sum, over the bins, of total² / count."""
    counts, totals = places[:, None] - places, sums[places][:, None] - sums[places]
    worth = np.where(counts > 0, totals**2 / np.maximum(counts, 1), -np.inf)
    best, starts = worth[:, 0], []
    for _ in range(bins - 1):
        work.check()
        longer = worth + best
        starts.append(longer.argmax(axis=1))
        best = longer[np.arange(len(places)), starts[-1]]
    chosen = [len(places) - 1]
    for start in reversed(starts):
        chosen.append(start[chosen[-1]])
    return places[chosen[:0:-1]]


def _refined(values: Array, sums: Array, splits: Array) -> Array:
    ends = np.concatenate([[0], splits, [len(values)]])
    for _ in range(_LLOYD_STEPS):
        means = np.diff(sums[ends]) / np.diff(ends)
        moved = np.concatenate([[0], np.searchsorted(values, (means[1:] + means[:-1]) / 2, "right"), [len(values)]])
        if (moved == ends).all() or np.diff(moved).min() <= 0:
            break
        ends = moved
    return ends[1:-1]
