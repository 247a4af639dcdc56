"""The catalog `dbmine`, through which any cursor can call `dbmine.f()`.

It is read-only, since a table made there would be lost with the connection. DuckDB has no read-only database in memory,
so the macros go into a temporary file, which is deleted as soon as it is open.
"""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from dbmine.runtime.quoting import builtin, literal

_DRAFT = "__dbmine_draft"
_SMALL_FILE = "READ_WRITE, BLOCK_SIZE 16384, RECOVERY_MODE no_wal_writes, STORAGE_VERSION 'latest'"

_files: dict[str, bytes] = {}  # by their macros: opening one is ten times quicker than creating those


def attach_prefix(cursor: duckdb.DuckDBPyConnection, macros: str) -> None:
    """`macros` creates them in the current catalog. The name is left alone if the user has taken it."""
    names = cursor.execute(f"SELECT database_name, schema_name FROM {builtin('duckdb_schemas')}").fetchall()
    if any(name.lower() == "dbmine" for pair in names for name in pair):
        return
    if cursor.execute(f"SELECT {builtin('current_setting', literal('enable_external_access'))}").fetchall()[0][0]:
        with suppress(OSError, duckdb.Error), TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            if macros not in _files:
                _files[macros] = _write(cursor, macros, Path(folder, "draft.duckdb"))
            (path := Path(folder, "dbmine.duckdb")).write_bytes(_files[macros])
            cursor.execute(f"ATTACH {literal(path)} AS dbmine (READ_ONLY)")
            return
    cursor.execute(f"ATTACH ':memory:' AS dbmine (READ_WRITE); USE dbmine; {macros}")


def _write(cursor: duckdb.DuckDBPyConnection, macros: str, path: Path) -> bytes:
    cursor.execute(f"ATTACH {literal(path)} AS {_DRAFT} ({_SMALL_FILE})")
    try:
        with cursor.cursor() as writer:
            writer.execute(f"USE {_DRAFT}; {macros}; CHECKPOINT {_DRAFT}")
    finally:
        cursor.execute(f"DETACH {_DRAFT}")
    return path.read_bytes()
