"""Laying out a table for the width of the terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from dbmine.bridge.schema import Column

Cells = Sequence[Sequence[str | None]]

_NARROWEST_TEXT = 16
_GUTTER = 3
_ROW_NUMBER = Column("#", "BIGINT")


def print_grid(columns: Sequence[Column], rows: Cells, note: str) -> None:
    """Columns that do not fit side by side go on in further tables, whose rows are numbered alike."""
    console = Console()
    widths = [_width(column, [row[index] for row in rows]) for index, column in enumerate(columns)]
    if sum(widths) + _GUTTER * len(widths) < console.width:
        console.print(_table(columns, rows))
    else:
        digits = len(str(len(rows)))
        for band in _bands(widths, console.width - digits - _GUTTER):
            numbered = [[str(number), *row[band]] for number, row in enumerate(rows, 1)]
            console.print(_table([_ROW_NUMBER, *columns[band]], numbered))
    if note:
        console.print(Text(note, "dim"))


def _width(column: Column, values: list[str | None]) -> int:
    """What a column needs at least. Text may fold, and numbers may not."""
    widest = max(cell_len("NULL" if value is None else value) for value in [column.name, *values])
    return widest if column.is_number else min(widest, _NARROWEST_TEXT)


def _bands(widths: list[int], room: int) -> Iterator[slice]:
    start = used = 0
    for index, width in enumerate(widths):
        if index > start and used + width + _GUTTER >= room:
            yield slice(start, index)
            start, used = index, 0
        used += width + _GUTTER
    yield slice(start, None)


def _table(columns: Sequence[Column], rows: Cells) -> Table:
    table = Table(box=box.ROUNDED)
    for column in columns:
        side: JustifyMethod = "right" if column.is_number else "left"
        table.add_column(Text(column.name), justify=side, overflow="fold", no_wrap=column.is_number)
    for row in rows:
        table.add_row(*(Text("NULL", "dim") if value is None else Text(value) for value in row))
    return table
