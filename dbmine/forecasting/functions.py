"""Forecasting in SQL."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

import duckdb
import numpy as np

from dbmine.bridge import (
    Call,
    Column,
    Context,
    Feed,
    Label,
    Number,
    Range,
    Reads,
    Result,
    Rows,
    builtin,
    identifier,
    literal,
    table_function,
)
from dbmine.bridge.schema import NULL_TYPE
from dbmine.runtime import Array, InputError
from dbmine.runtime.arrays import nulls_for_nan

_ZONED = "TIMESTAMP WITH TIME ZONE"
_DATED = re.compile(r"DATE|TIMESTAMP[A-Z_ ]*")
_NO_TIME = np.iinfo(np.int64).max
_DAY = 86_400_000_000


@dataclass(frozen=True, kw_only=True)
class _Time(Feed):
    """int64: a whole number, or microseconds since 1970, on the connection's clock if `is_local`."""

    nullable: bool = False
    is_local: bool = False

    def select(self, sql: str, column: Column) -> str:
        if _DATED.fullmatch(column.type):
            ticks = builtin("epoch_us", f"{sql}::TIMESTAMP" if self.is_local else sql)
        elif column.is_integer or column.type == NULL_TYPE:
            ticks = f"TRY_CAST({sql} AS BIGINT)"
        else:
            name = identifier(column.name)
            parse = f"Parse it in a subquery: strptime({name}, '%Y-%m') reads 1949-01, and '%d/%m/%Y' reads 31/01/1949"
            raise InputError(
                f"column '{column.name}' must be a date, a timestamp or an integer, not {column.type}. "
                + (parse if column.type == "VARCHAR" else "Cast it in a subquery")
            )
        return f"coalesce({ticks}, {_NO_TIME})"


def _time_column(call: Call) -> Column:
    return call.schemas["t"].column(call.arguments["time"], "time")


def _local_feed(call: Call) -> dict[str, Feed]:
    column = _time_column(call)
    return {"local": _Time(column=column.name, is_local=True)} if column.type == _ZONED else {}


def _holiday_feeds(call: Call) -> dict[str, Feed]:
    schema, time = call.schemas["holidays"], _time_column(call)
    grouped = {column.name.lower() for column in call.group_columns}
    fitting = [
        column
        for column in schema.columns
        if (column.is_integer if time.is_integer else _DATED.fullmatch(column.type))
        and column.name.lower() not in grouped
    ]
    named = [column for name in (time.name, "time", "date", "day") if (column := schema.find(name)) in fitting]
    if not named and len(fitting) != 1:
        kind = "integer" if time.is_integer else "DATE"
        raise InputError(
            f"holidays needs one {kind} column, or one named {literal(time.name)}. Select it in a subquery"
        )
    day = (named or fitting)[0]
    assert day
    feeds: dict[str, Feed] = {"day": _Time(column=day.name, is_local=True)}
    for name in "name", "holiday":
        if schema.find(name) not in (None, day) and name not in grouped:
            feeds["name"] = Label("holiday", column=name, nullable=True)
    return feeds


def _returns(call: Call) -> dict[str, str]:
    kind = _time_column(call).type
    return {"time": "BIGINT" if kind == NULL_TYPE else kind} | dict.fromkeys(["forecast", "lower", "upper"], "DOUBLE")


@table_function(_returns, parallel=True)
def forecast(
    context: Context,
    t: Annotated[Rows, Reads(_local_feed, time=_Time(), value=Number(nullable=False)), "The history."],
    time: Annotated[str, "The column of dates, timestamps or whole numbers."],
    value: Annotated[str, "The column to forecast."],
    horizon: Annotated[int, Range(1), "How many steps to forecast after the last value."],
    holidays: Annotated[
        Rows | None,
        Reads(_holiday_feeds),
        "Past and future holidays: a column of dates, and optionally `holiday` or `name` for an effect of their own.",
    ] = None,
    confidence: Annotated[float, Range(above=0, below=1), "The chance that a value lies within its bounds."] = 0.95,
    step: Annotated[int | str | None, Range(1), "An INTERVAL or a number; by default found from the times."] = None,
    seasons: Annotated[
        list[int] | None, "The lengths of the seasons, in steps, or [] for none; by default the calendar's."
    ] = None,
    repeats: Annotated[Literal["mean", "sum"], "How the rows of one step become one value."] = "mean",
    gaps: Annotated[Literal["missing", "zero"], "What a step without rows stands for."] = "missing",
) -> Iterator[Result]:
    """The next values of a series, from its trend, seasons and holidays, with `lower` and `upper` bounds.

    Example:
        CREATE TABLE sales AS
        SELECT DATE '2024-01-01' + i::INTEGER AS day, 100 + i + 30 * (i % 7 = 5)::INTEGER + i * i % 11 AS units
        FROM range(70) r(i);
        FROM forecast('sales', 'day', 'units', 7);
    """
    from dbmine.forecasting.series import Holidays, Settings, forecast_numbered, forecast_timed

    column = _time_column(context.call)
    settings = Settings(horizon, confidence, *_step_and_months(step, column), seasons, repeats, gaps)
    if any(period < 1 for period in seasons or []):
        raise InputError(f"seasons must be lengths of at least 1, not {seasons}")
    # In a fixed order, sums do not depend on how the rows arrived.
    rows = np.lexsort((t["value"], t["time"]))
    rows = rows[~np.isnan(t["value"][rows])]
    if len(rows) == 0:
        return
    times, values = t["time"][rows], t["value"][rows]
    for name, is_wrong in (time, times[-1] == _NO_TIME), (value, np.abs(values).max() > 1e300):
        if is_wrong:
            raise InputError(f"column {literal(name)} holds an infinite or vast value. Filter those rows out")
    context.work.need_rows(horizon, "lower horizon")

    days = np.empty(0, np.int64) if holidays is None else holidays["day"]
    names = np.zeros(len(days), int) if holidays is None else holidays.columns.get("name", np.zeros(len(days), int))
    if column.is_integer:
        found = forecast_numbered(times, values, Holidays(days, names), settings, context.work)
    else:
        local = t["local"][rows] if column.type == _ZONED else times
        found = forecast_timed(times, local, values, Holidays(days // _DAY, names), settings, context.work)
    numbers = (nulls_for_nan(each) for each in found.values)
    yield {
        "time": _typed(found.times, column, found.is_local),
        **dict(zip(["forecast", "lower", "upper"], numbers, strict=True)),
    }


def _typed(times: Array, column: Column, is_local: bool) -> Any:
    """Times as the bridge casts them to the column's type. It reads text without an offset on the local clock."""
    if not column.is_integer:
        zone: Literal["UTC", "naive"] = "UTC" if column.type == _ZONED and not is_local else "naive"
        return np.datetime_as_string(times.astype("M8[us]"), "D" if column.type == "DATE" else "us", zone).tolist()
    bits = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32}.get(column.type.removeprefix("U"), 64)
    if times[-1] >= 2 ** (bits - (not column.type.startswith("U"))):
        raise InputError(f"the horizon reaches past the greatest {column.type}. Cast '{column.name}' to BIGINT")
    return times


def _step_and_months(step: int | str | None, column: Column) -> tuple[int | None, int | None]:
    if step is None or (column.is_integer and isinstance(step, int)):
        return step, None
    months, ticks = _interval(step) if isinstance(step, str) and not column.is_integer else (0, 0)
    if min(months, ticks) != 0 or max(months, ticks) == 0 or (column.type == "DATE" and ticks % _DAY):
        units = "whole months or whole days" if column.type == "DATE" else "whole months or a fixed length"
        kind = "a whole number" if column.is_integer else f"an INTERVAL of {units}"
        raise InputError(f"step must be {kind}, as '{column.name}' is {column.type}, not {literal(step)[:80]}")
    return ticks or None, months or None


@lru_cache(maxsize=64)
def _interval(text: str) -> tuple[int, int]:
    """Its months, and the microseconds beside them; both 0 for text that is no INTERVAL."""
    with duckdb.connect() as scratch:
        parts = scratch.sql(f"SELECT TRY_CAST({literal(text)} AS INTERVAL)").to_arrow_table()[0][0].as_py()
    return (parts.months, parts.days * _DAY + parts.nanoseconds // 1000) if parts else (0, 0)
