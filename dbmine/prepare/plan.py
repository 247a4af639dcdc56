"""The frame of every preparation query: the input, and the tables derived from it.

Inside a plan the input's columns are called c0, c1, ..., so that no user's name can clash with the plan's own.
Functions written in lower case are qualified at the end, so that no user's macro can capture them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from dbmine.bridge import Call, Column, Source, identifier
from dbmine.bridge.source import is_stored
from dbmine.features.feeds import named_columns
from dbmine.runtime import InputError
from dbmine.runtime.quoting import qualified

WIDE = 24
"""For more columns than this, planning a table anew for each of them costs more than keeping it."""


def listed(*items: str) -> str:
    return ", ".join(items)


def aliased(expressions: Mapping[str, str]) -> list[str]:
    return [f"{sql} AS {name}" for name, sql in expressions.items()]


def stacked(queries: Iterable[str]) -> str:
    return " UNION ALL ".join(queries)


def partitioned(*keys: str) -> str:
    return f"PARTITION BY {listed(*keys)}" if keys else ""


def matching(keys: Iterable[str]) -> str:
    return " AND ".join(f"a.{key} IS NOT DISTINCT FROM b.{key}" for key in keys) or "true"


def by_type(columns: Sequence[Column]) -> list[dict[int, Column]]:
    """The columns of each type, by their places. They can share tables, which keeps a wide table's plan small."""
    alike: dict[object, dict[int, Column]] = {}
    for place, column in enumerate(columns):
        alike.setdefault((column.type, column.folds), {})[place] = column
    return list(alike.values())


class Plan:
    """`rows` is the input. A stored table is read again as needed. Anything else is kept after one reading, since a
    second could be slow, or give other rows.
    """

    def __init__(self, call: Call, t: Source, row_ids: Source | None, *, used_once: bool = False) -> None:
        is_table = is_stored(t, row_ids)
        is_wide = "columns" in call.arguments and len(call.arguments["columns"] or t.schema.columns) > WIDE
        self.reads_again = is_table and not is_wide
        self.call = call
        self.columns = t.schema.columns
        self._names = {column: f"c{index}" for index, column in enumerate(self.columns)}
        self._tables: list[str] = []
        self.groups = [self[column] for column in call.group_columns]
        self.ungrouped = [column for column in self.columns if column not in call.group_columns]
        renamed = listed(*(f"{t.ref(column)} AS {name}" for column, name in self._names.items()))
        self.rows = self.table(
            f"SELECT {renamed} FROM {t.sql} WHERE {t.present}", kept=not (used_once or self.reads_again)
        )

    def __getitem__(self, column: Column) -> str:
        return self._names[column]

    def named(self, argument: str) -> list[Column]:
        """The columns that an argument names."""
        return named_columns(self.call, "t", argument)

    @property
    def lists_columns(self) -> bool:
        return self.call.arguments["columns"] is not None

    def chosen(self, by_default: Iterable[Column], kind: str = "column") -> list[Column]:
        """Those of `columns`, or else `by_default` without the groups and the target; less those of `exclude`."""
        taken = dict.fromkeys(self.call.group_columns, "in group_by") | dict.fromkeys(
            self.named("target"), "the target"
        )
        if clash := next((column for column in self.named("columns") if column in taken), None):
            raise InputError(f"'{clash.name}' is {taken[clash]}. Take it out of columns")
        left_out = {*taken, *self.named("exclude")}
        columns = [
            each for each in (self.named("columns") if self.lists_columns else by_default) if each not in left_out
        ]
        if not columns:
            raise InputError(f"there is no {kind} to work on. Name some in columns")
        return columns

    def table(self, query: str, *, kept: bool = True) -> str:
        """The name of a new CTE. One that is not `kept` runs again wherever it is used."""
        name = f"__dbmine_{self.call.name}_{len(self._tables)}"
        self._tables.append(f"{name} AS {'' if kept else 'NOT '}MATERIALIZED ({query})")
        return name

    def per_group(self, rows: str, *selected: str, where: str = "true") -> str:
        """A query with a row for each group, and for each value of those of `selected` that are not aggregates."""
        return f"SELECT {listed(*self.groups, *selected)} FROM {rows} WHERE {where} GROUP BY ALL"

    def joined(self, rows: str, facts: str, *keys: str, how: str = "INNER") -> str:
        """A FROM item of `rows`, each beside the row of `facts` that has its group and its `keys`."""
        keys = (*self.groups, *keys)
        if not keys:
            return f"(SELECT a.*, b.* FROM {rows} a, {facts} b)"
        return f"(SELECT a.*, b.* EXCLUDE ({listed(*keys)}) FROM {rows} a {how} JOIN {facts} b ON {matching(keys)})"

    def filtered(self, rows: str, facts: str, *keys: str, how: Literal["SEMI", "ANTI"]) -> str:
        """A FROM item of those of `rows` that have such a row in `facts`, or that have none."""
        return f"(SELECT a.* FROM {rows} a {how} JOIN {facts} b ON {matching([*self.groups, *keys])})"

    def extended(self, rows: str, own: Mapping[str, str]) -> str:
        """A query of the input's columns and `own`."""
        return f"SELECT {listed(*self._names.values(), *aliased(own))} FROM {rows}"

    def beside(self, rows: str, aggregates: Mapping[str, str]) -> str:
        """A FROM item of `rows`, each beside these aggregates of its group."""
        return self.joined(rows, self.table(self.per_group(rows, *aliased(aggregates))))

    def step(self, function: Callable[..., Any], query: str, **arguments: object) -> str:
        """A FROM item that calls a step on the rows of `query`, for each group."""
        return self.call.step(function, t=self.table(query, kept=False), group_by=self.groups, **arguments)

    def each_row(self, rows: str, own: Mapping[str, str]) -> str:
        """The whole query of a row function. An expression of `own` takes the place of a column of its name."""
        self.call.check_beside_groups(own)
        items = {column.name.lower(): (column.name, self[column]) for column in self.columns}
        items |= {name.lower(): (name, sql) for name, sql in own.items()}
        return self._query(rows, list(items.values()))

    def summary(self, rows: str, own: Mapping[str, str], order: Sequence[str]) -> str:
        """The whole query of a function that returns its groups' columns and then `own`."""
        self.call.check_beside_groups(own)
        groups = [(column.name, self[column]) for column in self.call.group_columns]
        ordering = listed(*(f"found.{key}" for key in (*self.groups, *order)))
        return self._query(f"{rows} found ORDER BY {ordering}", [*groups, *own.items()])

    def _query(self, rows: str, items: Sequence[tuple[str, str]]) -> str:
        selected = listed(*(f"{sql} AS {identifier(name)}" for name, sql in items))
        return qualified(f"WITH {listed(*self._tables)} SELECT {selected} FROM {rows}")
