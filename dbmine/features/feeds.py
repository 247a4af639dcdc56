"""The SQL face of features: which columns a call reads, and those columns as a `RawTable`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from dbmine.bridge import Call, Column, Context, Feed, Label, Rows
from dbmine.features.types import family_of, is_textual, number_sql
from dbmine.runtime import InputError

if TYPE_CHECKING:
    from dbmine.features.raw import RawTable

Features = Annotated[
    list[str] | None, "The columns to learn from; by default all others but constants and text that never repeats."
]
Exclude = Annotated[list[str] | None, "Columns that are not features, such as an id."]
Seed = Annotated[int, "The same rows and seed give the same result."]

_PREFIX = "feature "


@dataclass(frozen=True, kw_only=True)
class Measure(Feed):
    """A number, BOOLEAN, date, time or interval as float64."""

    def select(self, sql: str, column: Column) -> str:
        return number_sql(sql, column.type)


def named_columns(call: Call, relation: str, argument: str) -> list[Column]:
    """The columns that an argument names, if the function has that argument."""
    names = call.arguments.get(argument) or []
    names = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(call.schemas[relation].column(name, argument) for name in names))


def usable_columns(call: Call, relation: str) -> list[Column]:
    return [column for column in call.schemas[relation].columns if family_of(column.type)]


def feature_columns(call: Call, relation: str, *roles: str) -> list[Column]:
    """Those of `features`, or else all but the groups and those that the arguments in `roles` name; less `exclude`."""
    taken = {column: role for role in roles for column in named_columns(call, relation, role)}
    listed = {column: name for name in ("features", "text_features") for column in named_columns(call, relation, name)}
    for column, argument in listed.items():
        if column in taken:
            raise InputError(f"'{column.name}' is the {taken[column]}. Take it out of {argument}")
        if family_of(column.type) is None or (argument == "text_features" and not is_textual(column.type)):
            mend = "Make each element a column" if column.is_list else "Cast it"
            raise InputError(f"{argument} cannot hold '{column.name}', a {column.type}. {mend} in a subquery")
    left_out = {*taken, *named_columns(call, relation, "exclude")}
    if call.arguments.get("features") is None:
        grouped = {column.name.lower() for column in call.group_columns}
        return [
            each for each in usable_columns(call, relation) if each not in left_out and each.name.lower() not in grouped
        ]
    return [column for column in listed if column not in left_out]


def feeds_of(columns: Iterable[Column], relation: str) -> dict[str, Feed]:
    """Feeds that `raw_table` can put together."""
    feeds: dict[str, Feed] = {}
    for column in columns:
        name = _PREFIX + column.name
        if is_textual(column.type):
            feeds[name] = Label(f"{relation} {name}", column=column.name, nullable=True)
        else:
            feeds[name] = Measure(column=column.name)
    return feeds


def raw_table(context: Context, relation: str, rows: Rows) -> "RawTable":
    from dbmine.features.raw import RawColumn, RawTable

    columns = []
    for each in context.call.inputs[relation]:
        if each.name.startswith(_PREFIX):
            texts = context.keys[each.feed.domain].texts() if isinstance(each.feed, Label) else None
            kind = "VARCHAR COLLATED" if each.column.folds else each.column.type
            columns.append(RawColumn(each.column.name, kind, rows[each.name], texts))
    return RawTable(len(rows), columns)
