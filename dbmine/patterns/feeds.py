"""Input that several of the family's functions share: items, items named in an argument, and rows that must fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from dbmine.bridge import Call, Column, Key, KeyList, Rows, literal
from dbmine.bridge.schema import NULL_TYPE
from dbmine.runtime import Lists, Work
from dbmine.runtime.quoting import builtin


def named_column(call: Call, argument: str) -> Column:
    """The column of the main relation that an argument names."""
    return call.schemas["t"].column(call.arguments[argument], argument)


def item_feed(call: Call) -> Key:
    return KeyList("item") if named_column(call, "item").is_list else Key("item")


def in_memory(rows: Rows, bytes_a_line: int, work: Work) -> Rows:
    """For a method that needs all its rows at once. They wait on disk till now, so a refusal can say what would fit."""
    columns = {name: own for name, own in rows.columns.items() if own is not None}
    lines = max(len(own.values if isinstance(own, Lists) else own) for own in columns.values())
    on_disk = sum(own.nbytes for own in columns.values()) if rows.is_on_disk else 0
    size = on_disk + bytes_a_line * lines
    fitting = len(rows) * work.memory_limit // max(work.memory_limit - work.free_bytes + size, 1)
    work.need(size, f"pass at most about {int(float(f'{0.95 * fitting:.2g}')):,} of these {len(rows):,} rows")
    return Rows(len(rows), {**rows.columns, **{name: own[:] for name, own in columns.items()}}) if on_disk else rows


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
