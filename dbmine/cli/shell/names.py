"""The names in a database that can be completed."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb

from dbmine.bridge import builtin, identifier

_TABLES = f"""
    SELECT database_name, schema_name, table_name,
        {builtin("in_search_path", "database_name", "schema_name")}, database_name = {builtin("current_database")},
        {builtin("list", "column_name ORDER BY column_index")}
    FROM {builtin("duckdb_columns")} WHERE NOT internal GROUP BY ALL ORDER BY 4 DESC, 5 DESC, 1, 2, 3"""
_FUNCTIONS = f"""
    SELECT DISTINCT function_name, function_type IN ('table', 'table_macro') FROM {builtin("duckdb_functions")}
    WHERE function_type != 'pragma' AND function_name SIMILAR TO '[a-z]\\w*' AND schema_name != 'pg_catalog'
    ORDER BY ALL"""


@dataclass(frozen=True)
class Table:
    path: tuple[str, ...]  # as short as the search path allows
    columns: list[str]


class Names:
    """Each list is read when it is first needed, so make a new one after any statement."""

    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self._con = con

    @cached_property
    def tables(self) -> list[Table]:
        return [
            Table((database, schema, name)[2 if is_searched else 1 if is_current else 0 :], columns)
            for database, schema, name, is_searched, is_current, columns in self._rows(_TABLES)
        ]

    @cached_property
    def functions(self) -> list[tuple[str, bool]]:
        """Each name, and whether it returns a table."""
        return self._rows(_FUNCTIONS)

    @cached_property
    def keywords(self) -> dict[str, str]:
        return dict(sorted(self._rows(f"SELECT keyword_name, keyword_category FROM {builtin('duckdb_keywords')}")))

    def spell(self, *path: str) -> str:
        """A name as it is typed, in quotes only where it needs them."""
        return ".".join(part if self._is_plain(part) else identifier(part) for part in path)

    def _is_plain(self, name: str) -> bool:
        is_free = self.keywords.get(name.lower(), "unreserved") in ("unreserved", "column_name")
        return is_free and re.fullmatch(r"[^\W\d]\w*", name) is not None

    def _rows(self, query: str) -> list[Any]:
        try:
            return self._con.execute(query).fetchall()
        except duckdb.Error:  # an aborted transaction answers nothing until its ROLLBACK
            return []
