"""The stored format: creating a crawl's tables, and recognising them later."""

import uuid
from contextlib import suppress

import duckdb

from dbmine_crawler.errors import CrawlError
from dbmine_crawler.reply import HTML_TYPES

FORMAT_VERSION = 1

TABLES = {
    "pages": {
        "url": "VARCHAR",
        "status": "INTEGER",
        "content_type": "VARCHAR",
        "depth": "INTEGER",
        "fetched_at": "TIMESTAMP",
        "title": "VARCHAR",
        "text": "VARCHAR",
        "html": "VARCHAR",
        "redirect_to": "VARCHAR",
        "error": "VARCHAR",
        "canonical": "VARCHAR",
        "robots": "VARCHAR",
        "etag": "VARCHAR",
        "last_modified": "VARCHAR",
        "retry": "BOOLEAN",
        "trap_steps": "INTEGER",
    },
    "links": {
        "source": "VARCHAR",
        "target": "VARCHAR",
        "anchor": "VARCHAR",
        "nofollow": "BOOLEAN",
        "navigation": "BOOLEAN",
        "trap": "BOOLEAN",
    },
    "crawl_seeds": {"url": "VARCHAR"},
    "crawl_sitemaps": {
        "url": "VARCHAR",
        "fetched_at": "TIMESTAMP",
        "error": "VARCHAR",
        "retry": "BOOLEAN",
        "pages": "VARCHAR[]",
        "sitemaps": "VARCHAR[]",
    },
    "crawl_unchanged": {"url": "VARCHAR", "fetched_at": "TIMESTAMP"},
    "crawl_state": {"name": "VARCHAR", "value": "VARCHAR"},
}
_VIEWS = {"graph": "NOT nofollow", "content_graph": "NOT nofollow AND NOT navigation"}
# Left to choose, DuckDB spends more time on trying out codecs than the crawler on fetching. Queries mostly read `text`.
_CODECS = {"html": "USING COMPRESSION zstd", "text": "USING COMPRESSION uncompressed"}

_COUNT_SCHEMAS = "SELECT count(*) FROM system.main.duckdb_schemas() WHERE database_name = current_database()"
_GRAPH = """
WITH RECURSIVE landing(url, page) AS (
    SELECT url, url FROM {schema}.pages
    WHERE status BETWEEN 200 AND 299 AND error IS NULL AND redirect_to IS NULL AND content_type IN {html_types}
    UNION ALL
    SELECT hop.url, landing.page FROM {schema}.pages hop JOIN landing ON hop.redirect_to = landing.url
)
SELECT DISTINCT link.source, arrival.page AS target
FROM {schema}.links link
JOIN landing arrival ON arrival.url = link.target
SEMI JOIN landing departure ON departure.page = link.source
WHERE {condition} AND link.source <> arrival.page
"""


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def view_queries(schema: str) -> dict[str, str]:
    """The query of each of a crawl's views, given the quoted name of its schema."""
    return {
        view: _GRAPH.format(schema=schema, html_types=HTML_TYPES, condition=condition)
        for view, condition in _VIEWS.items()
    }


def open_schema(cursor: duckdb.DuckDBPyConnection, schema: str) -> tuple[str, str]:
    """Create a crawl's tables, or check those that are there. Returns their schema's full name and their file."""
    if not schema:
        raise CrawlError("schema must be a name, such as 'web'")
    [(catalog, path, read_only)] = cursor.execute(
        "SELECT database_name, path, readonly FROM system.main.duckdb_databases() "
        "WHERE database_name = system.main.current_database()"
    ).fetchall()
    if read_only:
        raise CrawlError(f"the database '{catalog}' is read-only. Open it for writing")
    if schema.lower() == catalog.lower() and not _columns(cursor, schema):
        schema = "main"  # in web.duckdb, a schema called web would make `web.pages` ambiguous
    found = _columns(cursor, schema)
    full_name = f"{quote(catalog)}.{quote(schema)}"
    if found.keys().isdisjoint([*TABLES, *_VIEWS]):
        _create(cursor, full_name, quote(schema))
    else:
        _check(cursor, full_name, schema, found)
    return full_name, path or ""


def drop_if_empty(cursor: duckdb.DuckDBPyConnection, full_name: str) -> None:
    counts = " + ".join(f"(SELECT count(*) FROM {full_name}.{table})" for table in TABLES if table != "crawl_state")
    if cursor.execute(f"SELECT {counts}").fetchall() == [(0,)]:
        made_schema = cursor.execute(f"FROM {full_name}.crawl_state WHERE name = 'made the schema'").fetchall()
        drops = [f"DROP VIEW {full_name}.{view}" for view in _VIEWS] + [f"DROP TABLE {full_name}.{t}" for t in TABLES]
        cursor.execute(f"BEGIN; {'; '.join(drops)}; COMMIT")
        if made_schema:
            with suppress(duckdb.DependencyException):  # the user has put something there since
                cursor.execute(f"DROP SCHEMA {full_name}")


def _columns(cursor: duckdb.DuckDBPyConnection, schema: str) -> dict[str, dict[str, str]]:
    rows = cursor.execute(
        "SELECT schema_name, table_name, column_name, data_type FROM system.main.duckdb_columns() "
        "WHERE NOT internal AND database_name = system.main.current_database()"
    ).fetchall()
    found: dict[str, dict[str, str]] = {}
    for schema_name, table, column, kind in rows:
        if schema_name.lower() == schema.lower():
            found.setdefault(table.lower(), {})[column] = kind
    return found


def _create(cursor: duckdb.DuckDBPyConnection, full_name: str, schema: str) -> None:
    with suppress(duckdb.BinderException):  # files in the format of DuckDB 1.1 or older have no zstd
        return _create_with(cursor, full_name, schema, _CODECS)
    cursor.rollback()
    return _create_with(cursor, full_name, schema, {})


def _create_with(cursor: duckdb.DuckDBPyConnection, full_name: str, schema: str, codecs: dict[str, str]) -> None:
    cursor.begin()
    schemas = cursor.execute(_COUNT_SCHEMAS).fetchall()
    cursor.execute(f"CREATE SCHEMA IF NOT EXISTS {full_name}")
    is_new = cursor.execute(_COUNT_SCHEMAS).fetchall() != schemas
    for table, columns in TABLES.items():
        definitions = [f"{quote(name)} {kind} {codecs.get(name, '')}" for name, kind in columns.items()]
        cursor.execute(f"CREATE TABLE {full_name}.{table} ({', '.join(definitions)})")
    for view, query in view_queries(schema).items():  # without the catalog's name, which changes with the file's
        cursor.execute(f"CREATE VIEW {full_name}.{view} AS {query}")
    state = f"('format', '{FORMAT_VERSION}'), ('id', '{uuid.uuid4()}')" + ", ('made the schema', 'true')" * is_new
    cursor.execute(f"INSERT INTO {full_name}.crawl_state VALUES {state}; COMMIT")


def _check(cursor: duckdb.DuckDBPyConnection, full_name: str, schema: str, found: dict[str, dict[str, str]]) -> None:
    versions = []
    if found.get("crawl_state") == TABLES["crawl_state"]:
        versions = cursor.execute(f"SELECT value FROM {full_name}.crawl_state WHERE name = 'format'").fetchall()
    if not versions:
        name = next(name for name in [*TABLES, *_VIEWS] if name in found)
        raise CrawlError(f"{schema}.{name} exists, and the crawler did not create it. Pass another schema")
    if versions != [(str(FORMAT_VERSION),)]:
        raise CrawlError(f"the crawl in {schema} has format {versions[0][0]}, from a later release. Upgrade dbmine")
    for table, columns in TABLES.items():
        if not columns.items() <= found.get(table, {}).items():
            raise CrawlError(
                f"{schema}.{table} is missing, or is not the table that the crawler created. "
                f"Pass another schema, or drop all of this crawl's tables to start again"
            )
