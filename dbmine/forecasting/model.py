"""A forecast of evenly spaced values: trend, seasons and holidays, both added and multiplied."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from dbmine.forecasting.effects import calendar_effects
from dbmine.forecasting.seasons import Component, season
from dbmine.forecasting.spikes import spikes
from dbmine.forecasting.trend import TRUST, extend_trend
from dbmine.runtime import Array, Work

_LOG_ODDS = 1.0  # that a positive series' parts multiply, before any data
_WIDENING = 1.05  # real series break with their past more often than any model of that past expects
_LEAST_FOR_GROWTH = 8  # fewer values, such as a launch's first, are no ground for compounding
_LEAST_CLOSURES = 2


class Calendar(NamedTuple):
    """What is known of the past and future steps, apart from their values."""

    periods: list[int]
    years: Array | None  # each step's time in years, if a yearly season is not among the periods
    holidays: Array  # a column for each name


def predict(values: Array, calendar: Calendar, horizon: int, confidence: float, work: Work) -> Array:
    """Three rows: forecast, lower and upper. `values` has NaN for a gap. One value alone gives NaN for the bounds."""
    least, most = np.nanmin(values), np.nanmax(values)
    is_closed = _closures(values, calendar, horizon)
    values = np.where(is_closed[: len(values)], np.nan, values)
    period = max((each for each in calendar.periods if 2 * each <= len(values)), default=1)
    year = None if calendar.years is None else (len(calendar.years) - 1) / np.ptp(calendar.years)
    values[spikes(values, period, year, calendar.holidays[: len(values)].sum(1) > 0)] = np.nan
    known = values[values == values]
    if known.min() == known.max():
        found = np.full((3, horizon), known[0])
        found[1:] = known[0] if len(known) > 1 else np.nan
    else:
        found, evidence = _additive(values, calendar, horizon, confidence, work)
        if known.min() > 0 and len(known) >= _LEAST_FOR_GROWTH:
            logs, log_evidence = _additive(np.log(values), calendar, horizon, confidence, work)
            log_evidence -= TRUST * np.log(known[1:]).sum()
            share = 0.5 + 0.5 * np.tanh((TRUST * (log_evidence - evidence) + _LOG_ODDS) / 2)
            # Blended on a scale that is logarithmic far out, so that a small share of runaway growth stays small.
            sums, products = np.arcsinh([found / most, np.exp((logs - np.log(most)).clip(None, 300))])
            found = most * np.sinh(sums + share * (products - sums))
    found[:, is_closed[len(values) :]] = 0
    return found.clip(0 if least >= 0 else None, 0 if most <= 0 else np.inf)


def _closures(values: Array, calendar: Calendar, horizon: int) -> Array:
    """The steps of a phase or holiday that has always been 0, in a series that is otherwise rarely so."""
    steps, is_zero = np.arange(len(values) + horizon), values == 0
    is_closed, is_busy = np.zeros(len(steps), bool), np.abs(values) > 0
    if not is_zero.any():
        return is_closed
    for labels in [*(1 + steps % period for period in calendar.periods), *(calendar.holidays.T > 0).astype(int)]:
        zeros, others = (np.bincount(labels[: len(values)], each, labels.max() + 1) for each in (is_zero, is_busy))
        is_closed |= ((zeros >= _LEAST_CLOSURES) & (others == 0))[labels] & (labels > 0)
    stray_zeros = np.count_nonzero(is_zero & ~is_closed[: len(values)])
    return is_closed & (10 * stray_zeros < np.count_nonzero(is_busy))


def _additive(values: Array, calendar: Calendar, horizon: int, confidence: float, work: Work) -> tuple[Array, float]:
    """The forecast and its bounds, and the log of its weight beside another scale's."""
    past, known = len(values), values[values == values]
    centre, scale = known[-1], np.ptp(known) or 1.0
    rest, parts = (values - centre) / scale, list[Component]()

    def take_out(part: Component | None) -> None:
        work.check()
        if part is not None:
            parts.append(part)
            rest[:] -= part.values[:past]

    take_out(calendar_effects(rest, calendar.holidays, calendar.years, calendar.periods, work.stop))
    for period in calendar.periods:
        take_out(season(rest, period, horizon))
    mean, variance, evidence = extend_trend(rest, horizon, work.stop)
    work.check()

    count, fitted = len(known) - 1, sum(part.parameters for part in parts)
    freedom = max(count - fitted, 1)
    variance = (variance + variance[0] * sum(part.doubt for part in parts)) * count / freedom
    reach = stdtrit(freedom, (1 + confidence) / 2) * np.sqrt(variance) * _WIDENING
    mean += sum(part.values[past:] for part in parts)
    evidence -= TRUST * (count * np.log(scale) + fitted)
    return centre + scale * np.array([mean, mean - reach, mean + reach]), evidence
