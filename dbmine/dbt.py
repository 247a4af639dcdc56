"""A dbt-duckdb plugin. In a profile, `plugins: [{module: dbmine.dbt}]` gives every model dbmine's functions."""

import duckdb
from dbt.adapters.duckdb.plugins import BasePlugin

from dbmine import register


class Plugin(BasePlugin):  # type: ignore[misc]
    def configure_connection(self, conn: duckdb.DuckDBPyConnection) -> None:
        """A crawl writes through a cursor of the first registered connection, which must outlast the other models."""
        register(conn)

    def configure_cursor(self, cursor: duckdb.DuckDBPyConnection) -> None:
        """dbt runs each model on a cursor of its own."""
        register(cursor)
