"""Patterns that repeat after a whole number of steps: finding one, and measuring it by statsmodels' STL."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc
from statsmodels.tsa.seasonal import STL

from dbmine.forecasting.trend import EXACT
from dbmine.runtime import Array

WINDOW = 15
"""How many cycles shape the season at one time, so that it can change slowly."""

SIGNIFICANCE = 0.1
_LONGEST_SOUGHT = 400
_STEPS_SEARCHED = 4000
_FILLING_ROUNDS = 4


class Component(NamedTuple):
    """Part of a series, over its past and its future."""

    values: Array
    parameters: float  # how many numbers were fitted, in effect
    doubt: Array | float  # the variance of its future values, as a share of the noise's


def phase_means(values: Array, period: int) -> Array:
    """Each step's mean over the steps that are a whole number of periods away, without NaNs; 0 if there are none."""
    phases, is_known = np.arange(len(values)) % period, values == values
    sums = np.bincount(phases, np.where(is_known, values, 0))
    return np.asarray(sums / np.bincount(phases, is_known).clip(1))[phases]


def season(values: Array, period: int, horizon: int) -> Component | None:
    """None unless the values hold two cycles and the pattern stands out. A faint one is shrunk."""
    is_known = values == values
    count, steps = np.count_nonzero(is_known), np.arange(len(values))
    if len(values) < 2 * period or count < period + 3:
        return None
    pattern = phase_means(values - _moving_mean(values, period), period) if count < len(values) else 0 * values
    for _ in range(_FILLING_ROUNDS if count < len(values) else 1):
        trend, pattern = _decompose(pattern + np.interp(steps, steps[is_known], (values - pattern)[is_known]), period)
    strength, chance = _contrast(values - trend, period, len(values) / period / 2)
    if chance > SIGNIFICANCE:
        return None
    kept = 1 - 1 / strength
    cycles = min(count / period, 0.7 * WINDOW)
    future = np.resize(pattern[-period:], horizon)
    return Component(kept * np.append(pattern, future), kept * count / cycles * (1 - 1 / period), kept / cycles)


def find_period(values: Array) -> list[int]:
    """The period that best explains what neither a line nor the step before does, if chance cannot account for it."""
    values = values[-_STEPS_SEARCHED:]
    steps = np.flatnonzero(values == values)
    if len(steps) < 8:
        return []
    rest = values - np.polyval(np.polyfit(steps, values[steps], 1), np.arange(len(values)))
    memory = max(float(np.nansum(rest[1:] * rest[:-1]) / (np.nansum(rest**2) + EXACT)), 0)
    news = rest[1:] - memory * rest[:-1]
    count = int(np.count_nonzero(news == news))
    periods = range(2, min(len(values) // 2, count - 3, _LONGEST_SOUGHT) + 1)
    merits = {}
    for period in periods:
        strength, chance = _contrast(news, period, 0)
        if chance < 0.01 / len(periods):
            merits[period] = count * np.log1p(strength * (period - 1) / (count - period)) - 3 * period
    return [max(merits, key=merits.__getitem__)] if merits else []


def _contrast(values: Array, period: int, spent: float) -> tuple[float, float]:
    """The F ratio of the differences between phases, and its p-value. `spent` degrees of freedom went on a trend."""
    is_known = values == values
    means, known = phase_means(values, period)[is_known], values[is_known]
    freedom = max(len(known) - period - spent, 1)
    between, within = means - known.mean(), known - means
    strength = (between @ between / (period - 1)) / (within @ within / freedom + EXACT)
    return strength, fdtrc(period - 1, freedom, strength)


def _moving_mean(values: Array, period: int) -> Array:
    is_known = values == values
    sums, counts = (np.append(0, np.cumsum(each)) for each in (np.where(is_known, values, 0), is_known))
    starts = (np.arange(len(values)) - period // 2).clip(0, len(values) - period)
    return np.asarray((sums[starts + period] - sums[starts]) / (counts[starts + period] - counts[starts]).clip(1))


def _decompose(values: Array, period: int) -> tuple[Array, Array]:
    """Trend and season."""
    trend, low_pass = int(1.5 * period / (1 - 1.5 / WINDOW)) + 1 | 1, period + 1 | 1
    # Smoothing every few points and joining them by lines is several times quicker, and as good.
    jumps = {"seasonal_jump": WINDOW // 4, "trend_jump": -(-trend // 4), "low_pass_jump": -(-low_pass // 2)}
    passes = 2 if len(values) > 5 * period else 4
    fit = STL(values, period, WINDOW, trend, low_pass, seasonal_deg=0, **jumps).fit(inner_iter=passes)
    return fit.trend, fit.seasonal
