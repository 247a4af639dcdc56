"""Feeds that several of the family's functions share: items, and items named in an argument."""

from collections.abc import Sequence
from dataclasses import dataclass

from dbmine.bridge import Call, Column, Key, KeyList, literal
from dbmine.bridge.schema import NULL_TYPE
from dbmine.runtime.quoting import builtin


def named_column(call: Call, argument: str) -> Column:
    """The column of the main relation that an argument names."""
    return call.schemas["t"].column(call.arguments[argument], argument)


def item_feed(call: Call) -> Key:
    return KeyList("item") if named_column(call, "item").is_list else Key("item")


def names_sql(names: Sequence[object]) -> str:
    """A relation with the `name` and `place` of each value in an argument."""
    texts = f"{literal([str(name) for name in names])}::VARCHAR[]"
    return f"(SELECT unnest({texts}) AS name, unnest({builtin('range', len(names))}) AS place)"


@dataclass(frozen=True, kw_only=True)
class Named(Key):
    """Text from an argument, compared as a value of the type of a key column. Text that is no such value is -1."""

    type: str
    lookup: bool = True

    def select(self, sql: str, column: Column) -> str:
        return "NULL" if self.type == NULL_TYPE else f"TRY_CAST({sql} AS {self.type})"
