"""From rows of time and value to an evenly spaced series, and from its forecast back to times."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dbmine.forecasting.model import Calendar, predict
from dbmine.forecasting.seasons import find_period
from dbmine.forecasting.timeline import DAY, HOUR, MONTH, YEAR, Even, Timeline, first_days, months_of, timeline_of
from dbmine.runtime import Array, InputError, Work
from dbmine.runtime.blas import one_blas_thread

_MOST_STEPS_A_ROW = 1000
_BYTES_A_STEP = 300
_BYTES_A_TERM = 48  # for each step, in the regression on holidays and a yearly season
_YEARLY_TERMS = 50


class Holidays(NamedTuple):
    days: Array  # since 1970, or plain numbers if the times are
    names: Array


@dataclass(frozen=True)
class Settings:
    horizon: int
    confidence: float
    step: int | None
    months: int | None
    seasons: list[int] | None
    repeats: Literal["mean", "sum"]
    gaps: Literal["missing", "zero"]


class Forecast(NamedTuple):
    times: Array
    values: Array  # three rows: forecast, lower and upper
    is_local: bool = False  # whether the times are what the local clock will show


def forecast_numbered(times: Array, values: Array, holidays: Holidays, settings: Settings, work: Work) -> Forecast:
    """Times that are whole numbers. Those that all read as 202403 or as 20240315 are months or days."""
    if settings.step or (moments := _spelt_dates(times)) is None:
        if int(times.max()) - int(times.min()) >= 1 << 61:
            raise InputError("the times span too wide a range. Give them a coarser unit")
        timeline = timeline_of(np.unique(times), False, settings.step)
        return Forecast(*_forecast(timeline, times, values, holidays, settings, work))
    if len(holidays.days):
        if (days := _spelt_dates(holidays.days)) is None:
            raise InputError(f"the times are dates such as {times.max()}, so write the holidays in the same way")
        holidays = Holidays(days // DAY, holidays.names)
    future, found = _forecast(timeline_of(np.unique(moments), True), moments, values, holidays, settings, work)
    months = months_of(future)
    spelt = (months // 12 + 1970) * 100 + months % 12 + 1
    return Forecast(spelt if times[0] < 1e6 else spelt * 100 + future // DAY - first_days(months) + 1, found)


def forecast_timed(
    instants: Array, local: Array, values: Array, holidays: Holidays, settings: Settings, work: Work
) -> Forecast:
    """`local` is what the clock showed at each instant. Steps and seasons follow that clock, unless the rows do not."""
    shifts = local - instants
    shift = shifts[instants.argmax()]
    if (shifts != shift).any():
        is_local = _clock_times(local) <= _clock_times(instants)
    else:  # no change of the clocks tells, but midnight does
        is_local = bool(shift == 0 or (instants % DAY).any())
    times = local if is_local else instants + shift
    timeline = timeline_of(np.unique(times), True, settings.step, settings.months)
    step = timeline.step if isinstance(timeline, Even) else DAY
    if is_local and step <= HOUR and (shifts != shift).any():
        is_kept = ~(np.isin(times, times[shifts == shifts.min()]) & (shifts > shifts.min()))
        times, values = times[is_kept], values[is_kept]  # the hour that a clock repeats counts once
    future, found = _forecast(timeline, times, values, holidays, settings, work)
    # Hours go on evenly through a change of the clocks; days and opening hours keep their time of day.
    if is_local and (step > HOUR or (isinstance(timeline, Even) and len(timeline.is_open) > 1)):
        return Forecast(future, found, is_local=True)
    return Forecast(future - shift, found)


def _clock_times(times: Array) -> int:
    return len(np.unique(times % DAY))


def _spelt_dates(numbers: Array) -> Array | None:
    if numbers.min() >= 190001 and numbers.max() <= 219912:
        numbers = numbers * 100 + 1
    if numbers.min() < 19000101 or numbers.max() > 21991231:
        return None
    years, month, day = numbers // 10000, numbers // 100 % 100, numbers % 100
    months = (years - 1970) * 12 + month - 1
    moments: Array = (first_days(months) + day - 1) * DAY
    return moments if ((month >= 1) & (month <= 12) & (months_of(moments) == months)).all() else None


@one_blas_thread()
def _forecast(
    timeline: Timeline, times: Array, values: Array, holidays: Holidays, settings: Settings, work: Work
) -> tuple[Array, Array]:
    slots = timeline.slots(times)
    first, past = int(slots.min()), int(np.ptp(slots)) + 1
    if past > _MOST_STEPS_A_ROW * max(len(slots), 100):
        raise InputError(
            f"its {len(slots):,} rows are spread over {past:,} steps. Filter out stray times, or set a longer step"
        )
    steps = past + settings.horizon
    if int(times.max()) + timeline.length * (settings.horizon + 1) >= (9e18 if timeline.is_clock else 1 << 63):
        raise InputError("the horizon reaches past the greatest possible time. Lower it")
    has_years = timeline.is_clock and timeline.length < MONTH and settings.seasons is None
    terms = len(np.unique(holidays.names)) + _YEARLY_TERMS * (has_years and past * timeline.length > YEAR)
    work.need(steps * (_BYTES_A_STEP + _BYTES_A_TERM * terms), "set a longer step or a lower horizon")

    sums, counts = np.bincount(slots - first, values), np.bincount(slots - first)
    series = sums / counts.clip(1) if settings.repeats == "mean" else sums
    if settings.gaps == "missing":
        series[counts == 0] = np.nan
    periods = settings.seasons
    if periods is None:
        periods = timeline.periods if timeline.is_clock else find_period(series)
    all_slots = np.arange(first, first + steps)
    all_times = timeline.times(all_slots)
    calendar = Calendar(
        sorted(period for period in set(periods) if 1 < period <= past),
        all_times / YEAR if has_years else None,
        _holiday_counts(holidays, timeline, all_slots),
    )
    return all_times[past:], predict(series, calendar, settings.horizon, settings.confidence, work)


def _holiday_counts(holidays: Holidays, timeline: Timeline, slots: Array) -> Array:
    """How many days of each name each slot covers."""
    names = np.unique(holidays.names)
    counts = np.zeros((len(slots), len(names)))
    first, end = timeline.days(slots) if len(names) else (slots, slots)
    for column, name in enumerate(names):
        days = np.unique(holidays.days[holidays.names == name])
        counts[:, column] = np.searchsorted(days, end) - np.searchsorted(days, first)
    return counts
