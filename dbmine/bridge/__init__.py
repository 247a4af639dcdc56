"""Turns declared Python functions into SQL. This is what a family's `functions.py` imports; see docs/extending.md."""

from dbmine.bridge.call import Call
from dbmine.bridge.context import Context
from dbmine.bridge.declare import (
    Accepts,
    Result,
    Setup,
    row_function,
    scalar_function,
    sql_function,
    sql_scalar,
    table_function,
)
from dbmine.bridge.feeds import Feed, Fingerprint, Key, KeyList, KeyOf, Label, Number, Reads, Room, Rows, Text
from dbmine.bridge.schema import Column
from dbmine.bridge.source import Source
from dbmine.runtime.arguments import Range
from dbmine.runtime.quoting import builtin, identifier, literal

__all__ = [
    "Accepts",
    "Call",
    "Column",
    "Context",
    "Feed",
    "Fingerprint",
    "Key",
    "KeyList",
    "KeyOf",
    "Label",
    "Number",
    "Range",
    "Reads",
    "Result",
    "Room",
    "Rows",
    "Setup",
    "Source",
    "Text",
    "builtin",
    "identifier",
    "literal",
    "row_function",
    "scalar_function",
    "sql_function",
    "sql_scalar",
    "table_function",
]
