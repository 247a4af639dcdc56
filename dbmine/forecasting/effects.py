"""Holidays, and a yearly season that is no whole number of steps, by regression with the trend's own errors."""

import numpy as np

from dbmine.forecasting.seasons import Component
from dbmine.forecasting.trend import EXACT, filtered, whitened
from dbmine.runtime import Array

_HARMONICS = (0, 1, 2, 3, 4, 6, 9, 13, 18, 25)
_LEAST_YEARS = 1.5
_PENALTY = 3.0  # on twice the log-likelihood, for each term of the yearly season
_NAME_RIDGE = 0.1  # pulls each holiday's effect towards the one that all share
_FREE_RIDGE = 1e-6


def calendar_effects(
    values: Array, holidays: Array, years: Array | None, periods: list[int], stop: Array
) -> Component | None:
    """`holidays` has a column for each name, and `years` is each step's time in years. Both run on into the future."""
    past, is_known = len(values), values == values
    count = np.count_nonzero(is_known)
    choices = [0]
    if years is not None and years[past - 1] - years[0] >= _LEAST_YEARS:
        months = np.unique((years[:past][is_known] % 1 * 12).astype(int))
        most = min(count / 8, past / (years[past - 1] - years[0]) / 2 - 0.5) if len(months) == 12 else 0
        choices = [harmonics for harmonics in _HARMONICS if harmonics <= most]
    if not holidays[:past][is_known].any() or count < 4:
        holidays = holidays[:, :0]
    if holidays.shape[1] > 1:
        holidays = np.column_stack([holidays.max(1), holidays])
    fixed = holidays.shape[1]
    if fixed + choices[-1] == 0:
        return None

    terms = np.column_stack([holidays, _waves(years, choices[-1])]) if years is not None else holidays
    # What a season explains is no evidence of an effect: Christmas says nothing in a monthly series.
    table = np.column_stack([terms[:past], values])
    period = max((each for each in periods if 2 * each <= count), default=1)
    table = _without_line_and_season(table, is_known, period)
    ridge = np.full(terms.shape[1], _FREE_RIDGE)
    ridge[1:fixed] = _NAME_RIDGE

    known, fits = table[is_known], []
    plain = known.T @ known
    models = set()
    for harmonics in {0, choices[len(choices) // 2], choices[-1]}:
        size = fixed + 2 * harmonics
        rest = table[:, -1] - table[:, :size] @ _solve(plain, ridge, size)[0]
        models.add(int(np.argmax(filtered(np.where(is_known, rest, np.nan), stop).log_weights)))
    for model in sorted(models):
        errors, log_sizes = whitened(model, table, is_known)
        products = errors.T @ errors
        for harmonics in choices:
            size = fixed + 2 * harmonics
            squares = _solve(products, ridge, size)[1]
            cost = (count - 1) * np.log(squares / count + EXACT) + log_sizes + _PENALTY * 2 * harmonics
            fits.append((cost, size, products))
    _, size, products = min(fits, key=lambda fit: fit[0])
    if size == 0:
        return None
    future = terms[past:, :size]
    doubt = np.einsum(
        "ij,ji->i", future, np.linalg.solve(products[:size, :size] + np.diag(ridge[:size] + 0.5), future.T)
    )
    return Component(terms[:, :size] @ _solve(products, ridge, size)[0], min(size, count / 2), doubt)


def _waves(years: Array, harmonics: int) -> Array:
    turns = np.exp(2j * np.pi * years)[:, None].repeat(harmonics, 1).cumprod(1)
    return np.asarray(turns.view(np.float64))


def _without_line_and_season(table: Array, is_known: Array, period: int) -> Array:
    """Rows that are not known become 0."""
    steps, size = np.flatnonzero(is_known), len(table)
    cycles = np.zeros((-(-size // period), period, table.shape[1] + 1))
    rows = cycles.reshape(-1, cycles.shape[2])
    rows[steps, :-1], rows[steps, -1] = table[steps], steps
    cycles -= cycles.sum(0) / np.bincount(steps % period, minlength=period).clip(1)[:, None]
    table = rows[:size]
    table[~is_known] = 0
    line = table[:, -1]
    return np.asarray(table[:, :-1] - np.outer(line, line @ table[:, :-1] / (line @ line + EXACT)))


def _solve(products: Array, ridge: Array, size: int) -> tuple[Array, float]:
    """The coefficients of the first `size` columns for the last one, and the sum of squares that they leave."""
    coefficients = np.linalg.solve(products[:size, :size] + np.diag(ridge[:size]), products[:size, -1])
    return coefficients, max(products[-1, -1] - coefficients @ products[:size, -1], 0)
