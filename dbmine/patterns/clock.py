"""Times of any SQL type as whole ticks, and lengths of time in the same ticks, so that comparing them is exact."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import duckdb
import numpy as np

from dbmine.bridge import Call, Column, Feed, Rows, literal
from dbmine.patterns.feeds import named_column
from dbmine.runtime import Array, InputError
from dbmine.runtime.quoting import builtin

_TEMPORAL = re.compile(r"DATE|INTERVAL|TIME(_NS)?|TIMESTAMP(_S|_MS|_NS| WITH TIME ZONE)?")
_SHORT_DECIMAL = re.compile(r"DECIMAL\((?:1[0-8]|\d),(\d+)\)")
_FLOAT_DIGITS = 15
_PLACES = 18
_TOO_FINE = 2 * 10**_PLACES
_DAY = 86_400


@dataclass(frozen=True, kw_only=True)
class Time(Feed):
    """int64 ticks, float64 for floats, or the whole part of a DECIMAL that is too long for ticks."""

    nullable: bool = False

    def select(self, sql: str, column: Column) -> str:
        if _TEMPORAL.fullmatch(column.type):
            return builtin("epoch_ns" if column.type.endswith("_NS") else "epoch_us", sql)
        if not column.is_number:
            raise InputError(
                f"time column '{column.name}' must be a number, date or timestamp, not {column.type}. "
                "Cast it in a subquery"
            )
        if decimal := _SHORT_DECIMAL.fullmatch(column.type):
            return f"({sql}::DECIMAL(38, {decimal[1]}) * {10 ** int(decimal[1])})::BIGINT"
        if column.type.startswith("DECIMAL"):
            return f"{builtin('trunc', sql)}::BIGINT"
        if column.is_integer:
            return f"{sql}::BIGINT"
        return f"{sql}::VARCHAR::DOUBLE" if column.type == "FLOAT" else f"{sql}::DOUBLE"  # a FLOAT's 0.1 stays 0.1


@dataclass(frozen=True, kw_only=True)
class _Places(Feed):
    """The digits after the point of a long DECIMAL, as int64."""

    def select(self, sql: str, column: Column) -> str:
        part = f"({sql} - {builtin('trunc', sql)})"
        kept = f"{part}::DECIMAL(38, {_PLACES})"
        return f"CASE WHEN {kept} = {part} THEN ({kept} * {10**_PLACES})::BIGINT ELSE {_TOO_FINE} END"


def time_feeds(call: Call) -> dict[str, Feed]:
    column = named_column(call, "time")
    if _is_long_decimal(column):
        return {"time": Time(), "places": _Places(column=column.name)}
    return {"time": Time()}


def _is_long_decimal(column: Column) -> bool:
    return column.type.startswith("DECIMAL") and not _SHORT_DECIMAL.fullmatch(column.type)


class Clock:
    """`ticks` count from the first time, up to `span`. `reach` is a length that must fit beside them.

    Ticks measure lengths, and may be rounded. `moments` order the times, and are equal only where the times are.
    """

    def __init__(self, column: Column, rows: Rows, reach: float | str = 0) -> None:
        self._column = column
        self._is_temporal = _TEMPORAL.fullmatch(column.type) is not None
        times, moments, reach = rows["time"], None, 0 if isinstance(reach, str) else reach
        digits = (9 if column.type.endswith("_NS") else 6) if self._is_temporal else 0
        if decimal := _SHORT_DECIMAL.fullmatch(column.type):
            digits = int(decimal[1])
        elif _is_long_decimal(column):
            times, digits, moments = self._decimal_ticks(times, rows["places"], reach)
        elif times.dtype.kind == "f":
            moments = times
            times, digits = self._float_ticks(times, reach)
        self._unit = Fraction(10) ** digits  # the ticks in 1, or in a second
        self.span = self._span(times)
        self.ticks = times - times.min()
        self.moments = self.ticks if moments is None else moments

    def _span(self, ticks: Array) -> int:
        span = int(ticks.max()) - int(ticks.min())
        if span >= 1 << 61:
            raise InputError(f"time column '{self._column.name}' spans too wide a range. Give it a coarser unit")
        return span

    def _float_ticks(self, times: Array, reach: float) -> tuple[Array, int]:
        """Rounding to 15 digits drops the noise of arithmetic. More are kept where the times plainly mean them."""
        largest = float(np.abs(times).max())
        if not math.isfinite(largest):
            raise InputError(f"time column '{self._column.name}' holds infinity or NaN. Filter those rows out")
        largest = max(largest, reach / 100) or 1
        digits = min(_FLOAT_DIGITS - 1 - math.floor(math.log10(largest)), 300)
        if digits < 0 and largest <= 2**53 and (times == np.rint(times)).all():
            return times.astype(np.int64), 0
        finer, noise = 10.0 ** (digits + 1), math.ulp(largest)
        if 4 * noise * finer <= 1 and np.abs(np.rint(times * finer) / finer - times).max() <= noise:
            digits += 1
        return np.rint(times * 10.0**digits).astype(np.int64), digits

    def _decimal_ticks(self, wholes: Array, places: Array, reach: float) -> tuple[Array, int, Array | None]:
        """Ticks with as many digits after the point as fit, that number, and the times' ranks if digits were lost."""
        if places.max() == _TOO_FINE:
            name = self._column.name
            raise InputError(f"time column '{name}' has more than {_PLACES} decimal places. Round it in a subquery")
        digits = max(0, len(str((1 << 60) // math.ceil(max(self._span(wholes) + 2, reach)))) - 1)
        kept, lost = np.divmod(places, 10 ** (_PLACES - digits))
        ticks = (wholes - wholes.min()) * 10**digits + kept
        if not lost.any():
            return ticks, digits, None
        order, ranks = np.lexsort((lost, ticks)), np.zeros(len(ticks), np.int64)
        ranks[order[1:]] = ((np.diff(ticks[order]) != 0) | (np.diff(lost[order]) != 0)).cumsum()
        return ticks, digits, ranks

    @property
    def default_step(self) -> Fraction:
        return self._unit * (_DAY if self._column.type == "DATE" else 1)

    def length(self, argument: str, value: float | str) -> Fraction:
        """The ticks in a number, or in the text of an INTERVAL."""
        name, kind = self._column.name, self._column.type
        if isinstance(value, str):
            if not self._is_temporal:
                raise InputError(f"{argument} must be a number, as time column '{name}' is {kind}")
            seconds = _seconds(value)
            if seconds is None or seconds < 0:
                raise InputError(f"{argument} must be an INTERVAL that is not negative, not {literal(value[:80])}")
            return seconds * self._unit
        if self._is_temporal and kind != "DATE":
            raise InputError(f"{argument} must be an INTERVAL, such as INTERVAL 5 MINUTE, as '{name}' is a {kind}")
        ticks = Fraction(repr(value)) * self.default_step
        if ticks < 1 and self.moments is not self.ticks and len(np.unique(self.ticks)) < len(np.unique(self.moments)):
            raise InputError(
                f"{argument} is finer than the {float(1 / self._unit):g} to which time column '{name}' can be "
                "measured. Round the times, or pass a narrower range of them"
            )
        return ticks

    def limit(self, argument: str, value: float | str | None) -> int:
        """The most ticks that an optional limit allows."""
        return self.span if value is None else min(self.span, math.floor(self.length(argument, value)))


@lru_cache(maxsize=64)
def _seconds(interval: str) -> Fraction | None:
    with duckdb.connect() as scratch:
        [(seconds,)] = scratch.execute("SELECT epoch(TRY_CAST(? AS INTERVAL))", [interval]).fetchall()
    return None if seconds is None else Fraction(round(Fraction(seconds) * 10**6), 10**6)
