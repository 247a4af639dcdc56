"""What the caller asked for, and the columns that there are to draw it from."""

import re
from dataclasses import dataclass
from typing import Any

from dbmine.bridge import Column, identifier, literal
from dbmine.bridge.schema import Schema
from dbmine.runtime import InputError

_ID = re.compile(r"(?i:(^|[_ ])id)$|[a-z]I[dD]$")
_LARGEST = 1e150  # its square is still finite
_LATEST = 1e15  # milliseconds; JavaScript's dates end soon after


@dataclass(frozen=True)
class Request:
    schema: Schema
    options: dict[str, Any]

    def has(self, *names: str) -> bool:
        return all(self.schema.find(name) for name in names)

    def given(self, option: str) -> Column | None:
        """The column that an option names, if it is set."""
        name = self.options[option]
        return None if name is None else self.schema.column(name, option)

    def named(self, option: str) -> Column:
        """The same, or else the column that is named like the option."""
        return self.given(option) or self.schema.column(option, option)

    def first(self, *names: str) -> Column | None:
        return next(filter(None, map(self.schema.find, names)), None)

    def top(self, default: int) -> int:
        return int(self.options["top"] or default)

    @property
    def free(self) -> list[Column]:
        """The columns that no option names."""
        taken = [self.given(option) for option in ("x", "y", "color", "label", "actual")]
        taken += [self.schema.column(name, "group_by") for name in self.options["group_by"] or []]
        return [column for column in self.schema.columns if column not in taken]

    @property
    def measures(self) -> list[Column]:
        """Free numbers that measure something, or else those that only name a row or a cluster."""
        numbers = [column for column in self.free if column.is_number]
        return [each for each in numbers if not _ID.search(each.name) and each.name.lower() != "cluster"] or numbers

    @property
    def times(self) -> list[Column]:
        return [column for column in self.free if is_time(column)]

    @property
    def labels(self) -> list[Column]:
        return [column for column in self.free if not is_continuous(column)]

    def pick(self, option: str, candidates: list[Column], what: str) -> Column:
        if column := self.given(option) or next(iter(candidates), None):
            return column
        raise InputError(f"t has no {what} for {option}. Set {option} to a column's name, or choose another kind")


def is_time(column: Column) -> bool:
    return column.type.startswith(("DATE", "TIMESTAMP")) and not column.is_list


def is_continuous(column: Column) -> bool:
    return column.is_number or is_time(column)


def ref(column: Column) -> str:
    return f"t.{identifier(column.name)}"


def number(column: Column, sql: str | None = None) -> str:
    """A DOUBLE, with a time as milliseconds, and NULL for what has no place on an axis."""
    if is_time(column):
        moment = f"TRY(epoch_ms({ref(column)}::TIMESTAMP)::DOUBLE)"
        return f"IF(abs({moment}) < {_LATEST}, {moment}, NULL)"
    if not column.is_number and column.type != "BOOLEAN":
        raise InputError(f"column {literal(column.name)} must be numeric, not {column.type}. Cast it in a subquery")
    value = f"{sql or ref(column)}::DOUBLE"
    return f"IF(abs({value}) < {_LARGEST}, {value}, NULL)"


def text(column: Column) -> str:
    """A list reads as its items."""
    if column.is_list:
        return f"array_to_string({ref(column)}::VARCHAR[], ', ')"
    return f"{ref(column)}::VARCHAR"
