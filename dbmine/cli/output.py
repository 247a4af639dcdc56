"""Printing a result as a table, CSV or JSON. Values are spelt by DuckDB, so they read back as they were."""

import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import duckdb
import pyarrow as pa

from dbmine.bridge.schema import Column
from dbmine.runtime.quoting import builtin

TABLE_ROWS = 200
_TABLE_CHARACTERS = 5_000  # of one column, shared by its rows
_CELL_CHARACTERS = 200
_BATCH_ROWS = 50_000
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STRING_OR_NOT_FINITE = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|-?Infinity)')

Printer = Callable[[duckdb.DuckDBPyRelation], None]


def disarm(text: str) -> str:
    """Spell out the characters that could command a terminal. The spelling is also right inside a JSON string."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def print_table(result: duckdb.DuckDBPyRelation) -> None:
    from dbmine.cli.grid import print_grid

    columns = [Column(disarm(name), str(kind)) for name, kind in zip(result.columns, result.types, strict=True)]
    rows: list[tuple[str | None, ...]] = []
    total = 0
    for batch in _text_batches(result):
        rows += _rows(batch[: max(TABLE_ROWS - total, 0)])
        total += len(batch)
    if result.columns == ["explain_key", "explain_value"]:  # a drawing, which folding would spoil
        _write("".join(disarm(plan or "") for _, plan in rows))
        return
    most = max(_TABLE_CHARACTERS // max(len(rows), 1), _CELL_CHARACTERS)
    notes = [f"The first {TABLE_ROWS} of {total:,} rows."] * (total > TABLE_ROWS)
    if any(value and len(value) > most for row in rows for value in row):
        notes.append(f"Values are cut at {most:,} characters.")
    cells = [[value and disarm(value[:most]) + "\u2026" * (len(value) > most) for value in row] for row in rows]
    print_grid(columns, cells, " ".join([*notes, "CSV and JSON output have it all."]) if notes else "")


def print_csv(result: duckdb.DuckDBPyRelation) -> None:
    header = _csv_lines([pa.array([name]) for name in result.columns])
    for batch in _text_batches(result):
        _write(header + _csv_lines(batch.columns))  # held back, so that a query that fails at once prints nothing
        header = ""
    _write(header)


def _csv_lines(columns: list[Any]) -> str:
    """As DuckDB writes them. Python's `csv` would write NULL and '' alike, and Arrow's would quote every number."""
    import pyarrow.compute as pc

    fields = []
    for column in columns:
        texts = column.cast(pa.string())
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        fields.append(pc.if_else(pc.match_substring_regex(texts, '^$|[",\r\n]'), quoted, texts).fill_null(""))
    return "\n".join(pc.binary_join_element_wise(*fields, ",").to_pylist()) + "\n"


def print_json(result: duckdb.DuckDBPyRelation) -> None:
    objects = result.project(builtin("to_json", builtin("struct_pack", "*COLUMNS(*)")))
    separator = "[\n"
    for batch in _text_batches(objects):
        _write(separator + _strict_json(",\n".join(batch[0].to_pylist())))
        separator = ",\n"
    _write("[]\n" if separator == "[\n" else "\n]\n")


PRINTERS: dict[str, Printer] = {"table": print_table, "csv": print_csv, "json": print_json}


def _text_batches(result: duckdb.DuckDBPyRelation) -> Iterator[Any]:
    return (batch for batch in result.project("COLUMNS(*)::VARCHAR").to_arrow_reader(_BATCH_ROWS) if len(batch))


def _rows(batch: Any) -> Iterator[tuple[str | None, ...]]:
    return zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _strict_json(text: str) -> str:
    """JSON has no NaN or Infinity, so they go in quotes."""
    if "NaN" not in text and "Infinity" not in text:
        return text
    return _STRING_OR_NOT_FINITE.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], text)


def _write(text: str) -> None:
    sys.stdout.buffer.write((disarm(text) if sys.stdout.isatty() else text).encode())
    sys.stdout.buffer.flush()
