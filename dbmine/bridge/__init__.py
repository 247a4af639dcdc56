"""Turns declared Python functions into SQL. This is what a family's `functions.py` imports; see docs/extending.md."""

from dbmine.bridge.arguments import Range
from dbmine.bridge.call import Call
from dbmine.bridge.context import Context
from dbmine.bridge.declare import Result, Setup, scalar_function, table_function
from dbmine.bridge.feeds import Feed, Key, KeyList, KeyOf, Number, Reads, Rows, Text
from dbmine.bridge.quoting import identifier, literal
from dbmine.bridge.schema import Column

__all__ = [
    "Call",
    "Column",
    "Context",
    "Feed",
    "Key",
    "KeyList",
    "KeyOf",
    "Number",
    "Range",
    "Reads",
    "Result",
    "Rows",
    "Setup",
    "Text",
    "identifier",
    "literal",
    "scalar_function",
    "table_function",
]
