"""Data mining inside DuckDB SQL."""

from typing import Any

import duckdb

from dbmine import families as families  # declares every function
from dbmine.bridge.register import register

__all__ = ["connect", "register"]


def connect(*args: Any, scheduler: str | None = None, **kwargs: Any) -> duckdb.DuckDBPyConnection:
    """Open a DuckDB connection that has dbmine's functions. Takes the arguments of `duckdb.connect` and `register`."""
    connection = duckdb.connect(*args, **kwargs)
    try:
        return register(connection, scheduler)
    except BaseException:
        connection.close()
        raise
