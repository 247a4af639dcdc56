"""Data mining inside DuckDB SQL."""

from typing import TYPE_CHECKING, Any

import duckdb

from dbmine import families as families  # declares every function
from dbmine.bridge.register import register

if TYPE_CHECKING:
    from dbmine.charts.notebook import chart

__all__ = ["chart", "connect", "register"]


def connect(*args: Any, scheduler: str | None = None, **kwargs: Any) -> duckdb.DuckDBPyConnection:
    """Open a DuckDB connection that has dbmine's functions. Takes the arguments of `duckdb.connect` and `register`."""
    connection = duckdb.connect(*args, **kwargs)
    try:
        return register(connection, scheduler)
    except BaseException:
        connection.close()
        raise


def __getattr__(name: str) -> Any:
    """`chart` is imported on first use, to keep start-up short."""
    if name != "chart":
        raise AttributeError(f"module 'dbmine' has no attribute '{name}'")
    from dbmine.charts.notebook import chart

    return chart
