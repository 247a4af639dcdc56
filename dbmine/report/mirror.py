"""Reading a file's tables without running its code.

Views, macros and generated columns are code, and a macro can even take a built-in's place. So the file is attached out
of the search path, and each table gets a view of its stored columns under its own name. Queries then read as they would
in the file itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from dbmine.bridge.register import register
from dbmine.runtime.quoting import identifier, literal
from dbmine_crawler.tables import TABLES, view_queries

_FILE, _MIRROR = "__dbmine_file", "__dbmine_mirror"
_STORED_COLUMNS = f"""
    SELECT schema_name, table_name, list(column_name ORDER BY column_index)
    FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (database_name, schema_name, table_name)
    WHERE database_name = '{_FILE}' AND NOT is_generated
    GROUP BY schema_name, table_name ORDER BY schema_name <> 'main', schema_name, lower(table_name)"""


@dataclass(frozen=True)
class Table:
    schema: str
    name: str
    columns: list[str]

    @property
    def is_model(self) -> bool:
        return {"algorithm", "task", "features", "rows", "model"} <= set(self.columns)


@dataclass(frozen=True)
class Mirror:
    con: duckdb.DuckDBPyConnection
    crawls: list[str]  # their schemas
    tables: list[Table]  # all that are no part of a crawl
    keywords: frozenset[str]

    def spelt(self, *parts: str) -> str:
        """A name as people would type it: in quotes only if it needs them, and without the default schema."""
        plain = [part.isascii() and part.isidentifier() and part.lower() not in self.keywords for part in parts]
        names = [part if is_plain else identifier(part) for part, is_plain in zip(parts, plain, strict=True)]
        return ".".join(names[len(parts) == 2 and parts[0] == "main" and plain[1] :])


@contextmanager
def mirrored(path: Path) -> Iterator[Mirror]:
    with duckdb.connect() as con:
        con.execute(f"""
            SET enable_progress_bar = false;
            ATTACH {literal(path.resolve())} AS {_FILE} (READ_ONLY, TYPE duckdb);
            ATTACH ':memory:' AS {_MIRROR}; USE {_MIRROR}; DETACH memory""")
        tables = [Table(*row) for row in con.execute(_STORED_COLUMNS).fetchall()]
        for table in tables:
            name = f"{identifier(table.schema)}.{identifier(table.name)}"
            columns = ", ".join(map(identifier, table.columns))
            con.execute(f"""CREATE SCHEMA IF NOT EXISTS {_MIRROR}.{identifier(table.schema)};
                CREATE VIEW {_MIRROR}.{name} AS SELECT {columns} FROM {_FILE}.{name}""")
        crawls = [schema for schema in dict.fromkeys(each.schema for each in tables) if _holds_crawl(schema, tables)]
        for schema in map(identifier, crawls):
            for view, query in view_queries(schema).items():
                con.execute(f"CREATE VIEW IF NOT EXISTS {_MIRROR}.{schema}.{view} AS {query}")
        keywords = con.execute("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'")
        reserved = frozenset(word for (word,) in keywords.fetchall())
        others = [table for table in tables if table.schema not in crawls or table.name not in TABLES]
        yield Mirror(register(con), crawls, others, reserved)


def _holds_crawl(schema: str, tables: list[Table]) -> bool:
    found = {table.name: set(table.columns) for table in tables if table.schema == schema}
    return all(found.get(name, set()) >= TABLES[name].keys() for name in ("pages", "links", "crawl_state"))
