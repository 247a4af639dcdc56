"""One-off values, such as a typing slip or a bulk order, which would bend the level and the season if they stayed."""

import numpy as np
from scipy.ndimage import median_filter

from dbmine.runtime import Array

_DEVIATIONS = 7  # how far out a spike lies, in standard deviations of the other values
_MOST_SHARE = 0.025  # more of them are how the series behaves, and its bounds must allow for that
_LEAST_CYCLES = 4
_NEIGHBOURS = 7
_NORMAL_TOP_TENTH = 1.645


def spikes(values: Array, period: int, year: float | None, is_holiday: Array) -> Array:
    """The steps far from their neighbours and their season. Not the last one, which may be the start of a new level,
    nor a holiday, nor one with its like a `period` or a `year` of steps away.
    """
    steps = np.flatnonzero(values == values)
    if len(steps) * _MOST_SHARE < 1 or len(steps) < _LEAST_CYCLES * period:
        return steps[:0]
    scores = np.zeros(len(values))
    scores[steps] = _scores(values[steps], steps, period)
    found = np.flatnonzero((np.abs(scores) > _DEVIATIONS) & ~is_holiday)
    if len(found) and values[steps].min() > 0:  # a season that grows with the level makes no spikes
        found = np.intersect1d(found, steps[np.abs(_scores(np.log(values[steps]), steps, period)) > _DEVIATIONS])
    lags = [period] * (period > 1) + ([round(year) + slip for slip in (-1, 0, 1)] if year else [])
    for lag in (*lags, *(-lag for lag in lags)):
        is_inside = (found + lag >= 0) & (found + lag < len(values))
        found = found[~is_inside | (scores.take(found + lag, mode="clip") / scores[found] < 0.5)]
    return found[found < steps[-1]] if len(found) <= _MOST_SHARE * len(steps) else steps[:0]


def _scores(known: Array, steps: Array, period: int) -> Array:
    if period > 1:
        rest, phases = known - median_filter(known, 2 * period + 1, mode="mirror"), steps % period
        counts = np.bincount(phases)
        middles = (counts.cumsum() - counts)[phases] + counts[phases] // 2
        known = known - rest[np.lexsort((rest, phases))][middles]
    rest = known - median_filter(known, _NEIGHBOURS, mode="mirror")
    # Steps, since a running median leaves nothing of a steady rise.
    spread = np.quantile(np.abs(np.diff(known)), 0.9) / _NORMAL_TOP_TENTH / np.sqrt(2)
    return np.asarray(rest / spread if spread > 1e-9 * np.abs(known).max() else 0 * rest)
