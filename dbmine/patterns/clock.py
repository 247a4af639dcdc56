"""Times of any SQL type as whole ticks, and lengths of time in the same ticks, so that comparing them is exact."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import duckdb
import numpy as np

from dbmine.bridge import Column, Feed, literal
from dbmine.bridge.quoting import builtin
from dbmine.runtime import Array, InputError

_TEMPORAL = re.compile(r"DATE|INTERVAL|TIME(_NS)?|TIMESTAMP(_S|_MS|_NS| WITH TIME ZONE)?")
_SHORT_DECIMAL = re.compile(r"DECIMAL\((?:1[0-8]|\d),(\d+)\)")
_FLOAT_DIGITS = 15
_DAY = 86_400


@dataclass(frozen=True, kw_only=True)
class Time(Feed):
    """int64 ticks, or float64 for numbers of no fixed precision."""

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
        if column.is_integer:
            return f"{sql}::BIGINT"
        return f"{sql}::VARCHAR::DOUBLE" if column.type == "FLOAT" else f"{sql}::DOUBLE"  # a FLOAT's 0.1 stays 0.1


class Clock:
    """`ticks` count from the first time, up to `span`. `reach` is a length that must fit beside them."""

    def __init__(self, column: Column, times: Array, reach: float | str = 0) -> None:
        self._column = column
        self._is_temporal = _TEMPORAL.fullmatch(column.type) is not None
        digits = (9 if column.type.endswith("_NS") else 6) if self._is_temporal else 0
        if decimal := _SHORT_DECIMAL.fullmatch(column.type):
            digits = int(decimal[1])
        if times.dtype.kind == "f":
            largest = float(np.abs(times).max())
            if not math.isfinite(largest):
                raise InputError(f"time column '{column.name}' holds infinity or NaN. Filter those rows out")
            largest = max(largest, 0 if isinstance(reach, str) else reach / 1000) or 1
            digits = min(_FLOAT_DIGITS - 1 - math.floor(math.log10(largest)), 300)
            times = np.rint(times * 10.0**digits).astype(np.int64)
        self._unit = Fraction(10) ** digits  # the ticks in 1, or in a second
        first = int(times.min())
        self.span = int(times.max()) - first
        if self.span >= 1 << 61:
            raise InputError(f"time column '{column.name}' spans too wide a range. Give it a coarser unit")
        self.ticks = times - first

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
        return Fraction(repr(value)) * self.default_step

    def limit(self, argument: str, value: float | str | None) -> int:
        """The most ticks that an optional limit allows."""
        return self.span if value is None else min(self.span, math.floor(self.length(argument, value)))


@lru_cache(maxsize=64)
def _seconds(interval: str) -> Fraction | None:
    with duckdb.connect() as scratch:
        [(seconds,)] = scratch.execute("SELECT epoch(TRY_CAST(? AS INTERVAL))", [interval]).fetchall()
    return None if seconds is None else Fraction(round(Fraction(seconds) * 10**6), 10**6)
