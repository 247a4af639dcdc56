from pathlib import Path

import duckdb

import dbmine


def connect(database: str | Path, read_only: bool = False, scheduler: str | None = None) -> duckdb.DuckDBPyConnection:
    """A connection without DuckDB's own progress bar, which would be drawn into the results on standard output."""
    connection = dbmine.connect(database, read_only=read_only, scheduler=scheduler)
    connection.execute("SET enable_progress_bar = false")
    return connection
