"""A relation as a `sql_function` gets it: pieces of SQL to write its query with."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from dbmine.bridge.call import Call
from dbmine.bridge.feeds import Reads
from dbmine.bridge.schema import Column
from dbmine.runtime.quoting import identifier, relation_sql


class Source:
    """Write `FROM {source.sql}`. Every other expression refers to that item, whose alias is the parameter's name."""

    def __init__(self, call: Call, relation: str) -> None:
        self.argument = call.sources[relation]  # to pass on to a step
        self.schema = call.schemas[relation]
        self.alias = identifier(relation)
        self.sql = f"{relation_sql(self.argument)} AS {self.alias}"
        self._inputs = {each.name: each for each in call.inputs[relation]}
        self._selected = {
            name: each.feed.select(self.ref(each.column), each.column) for name, each in self._inputs.items()
        }

    def __contains__(self, feed: str) -> bool:
        """False for a feed whose argument is NULL, or that is optional and absent."""
        return feed in self._inputs

    def __getitem__(self, feed: str) -> str:
        return self._selected[feed]

    def column(self, feed: str) -> Column:
        return self._inputs[feed].column

    def ref(self, column: Column) -> str:
        return f"{self.alias}.{identifier(column.name)}"

    @property
    def present(self) -> str:
        """True of a row that has a value in each feed that is not `nullable`."""
        tests = [f"{self.ref(each.column)} IS NOT NULL" for each in self._inputs.values() if not each.feed.nullable]
        return " AND ".join(tests) or "true"

    def with_columns(self, own: Mapping[str, str]) -> str:
        """A select list of all the relation's columns and `own`."""
        return with_columns(self.alias, self.schema.columns, own)


def _row_ids(arguments: Mapping[str, Any]) -> str | None:
    """A query whose column is BIGINT if `t` names a stored table. Nothing else has a rowid to hide the outer one."""
    if not re.fullmatch(r"\w+(\.\w+){0,2}", arguments["t"]):
        return None
    name = ".".join(map(identifier, arguments["t"].split(".")))
    return f"(SELECT (SELECT rowid FROM {name} LIMIT 1) FROM (SELECT '' AS rowid))"


RowIds = Annotated[Source | None, Reads(sql=_row_ids)]
"""A hidden parameter for `is_stored`."""


def is_stored(t: Source, row_ids: Source | None) -> bool:
    """Whether a plan may read `t` twice. Anything but a table could give other rows, or none, the second time."""
    return row_ids is not None and row_ids.schema.columns[0].is_integer and not t.schema.find("rowid")


def with_columns(alias: str, columns: Sequence[Column], own: Mapping[str, str]) -> str:
    """A select list of `columns` and then the expressions of `own`. One with a column's name takes its place."""
    items = {column.name.lower(): f"{alias}.{identifier(column.name)}" for column in columns}
    items |= {name.lower(): f"{sql} AS {identifier(name)}" for name, sql in own.items()}
    return ", ".join(items.values())
