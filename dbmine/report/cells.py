"""A query's result as the cells of a table on the page."""

from dataclasses import dataclass, field
from typing import Any

import duckdb

from dbmine.bridge import Column, identifier
from dbmine.charts.conditions import readable
from dbmine.charts.words import counted, figure, short

_MOST_CHARACTERS = 300
_MOST_ITEMS = 12


@dataclass(frozen=True)
class Cell:
    lines: list[str] = field(default_factory=list)
    bars: list[tuple[float, str]] = field(
        default_factory=list
    )  # a histogram: each bar's height in percent, and its tip


@dataclass(frozen=True)
class Grid:
    columns: list[Column]
    rows: list[list[Cell]]
    total: int


def grid_of(con: duckdb.DuckDBPyConnection, table: str, most_rows: int | None) -> Grid:
    result = con.table(table)
    columns = [Column(name, str(type)) for name, type in zip(result.columns, result.types, strict=True)]
    limit = "" if most_rows is None else f"LIMIT {most_rows}"
    rows = con.execute(f"SELECT {', '.join(map(_fetched, columns))} FROM {table} {limit}").fetchall()
    [(total,)] = con.execute(f"SELECT count(*) FROM {table}").fetchall()
    return Grid(columns, [list(map(_cell, row, columns)) for row in rows], total)


def _fetched(column: Column) -> str:
    """DuckDB spells all but amounts, since Python has no value for some of its types."""
    name = identifier(column.name)
    if column.type in ("DOUBLE", "BIGINT", "MAP(VARCHAR, BIGINT)"):
        return name
    return f"{name}::VARCHAR[]" if column.is_list else f"{name}::VARCHAR"


def _cell(value: Any, column: Column) -> Cell:
    if isinstance(value, dict):
        tallest = max((count or 0 for count in value.values()), default=0) or 1
        return Cell(
            bars=[(100 * (n or 0) / tallest, f"{short(bar, 80)}: {counted(n or 0, 'row')}") for bar, n in value.items()]
        )
    if isinstance(value, list):
        items = [short(item, _MOST_CHARACTERS) for item in value[:_MOST_ITEMS]]
        items += [f"and {len(value) - _MOST_ITEMS:,} more"] * (len(value) > _MOST_ITEMS)
        return Cell(items if any("://" in item for item in items) else [", ".join(items)])
    if isinstance(value, int | float):
        return Cell([figure(value)])
    if column.name == "condition" and value:
        value = readable(value)
    return Cell([short(value, _MOST_CHARACTERS)] if value else [])
