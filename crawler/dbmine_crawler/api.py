"""The two calls."""

import glob
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import duckdb
import httpx

from dbmine_crawler import runner
from dbmine_crawler.addresses import Resolver, system_resolver
from dbmine_crawler.engine import Crawl
from dbmine_crawler.errors import CrawlError
from dbmine_crawler.options import MAX_BYTES, SCHEMA, Options, as_list
from dbmine_crawler.spread import Workers
from dbmine_crawler.store import Store
from dbmine_crawler.tables import quote
from dbmine_crawler.urls import read_typed
from dbmine_crawler.warc_import import Import
from dbmine_crawler.warc_writer import WarcWriter


class Summary(NamedTuple):
    """The stored crawl's totals, and how the call went."""

    pages: int
    links: int
    errors: int
    pending: int
    seconds: float
    note: str | None


def crawl(
    connection: duckdb.DuckDBPyConnection,
    seeds: str | Iterable[str] | None = None,
    *,
    seed_table: str | None = None,
    progress: runner.Progress | None = None,
    transport: httpx.AsyncBaseTransport | None = None,
    resolver: Resolver = system_resolver,
    workers: Workers | None = None,
    **options: Any,
) -> Summary:
    """Fetch pages into the connection's current database. Takes the options of SQL's `crawl`.

    `progress` is called with the pages stored and the pages expected. `transport` and `resolver` replace the network.
    `workers` fetch and parse in place of this process.
    """
    began, chosen = time.monotonic(), Options(**options)
    with _clear_errors():
        if not connection.execute("SELECT system.main.current_setting('enable_external_access')").fetchall()[0][0]:
            raise CrawlError("enable_external_access is off, so no page may be fetched")
        typed = [seeds] if isinstance(seeds, str) else list(seeds or [])
        credentials_by_seed: dict[str, str | None] = {}
        for text in filter(str.strip, typed + _read_seeds(connection, seed_table)):
            url, credentials = read_typed(text, "seeds", bool(chosen.headers))
            credentials_by_seed[url] = credentials or credentials_by_seed.get(url)
        if not credentials_by_seed:
            raise CrawlError("there is no seed. Pass a URL, or a seed_table whose url column has one")
        named = [] if isinstance(chosen.sitemaps, bool) else as_list(chosen.sitemaps)
        sitemaps = [read_typed(text, "sitemaps", bool(chosen.headers))[0] for text in named]
        work = Crawl(credentials_by_seed, sitemaps, chosen, transport, resolver, workers)
        with _open_store(connection, chosen.schema) as store:
            warc = None if chosen.warc is None else _open_warc(connection, os.fspath(chosen.warc), store)
            pending, note = runner.run(work, store, warc, progress)
            return Summary(*store.totals(), pending, round(time.monotonic() - began, 3), note)


def import_warc(
    connection: duckdb.DuckDBPyConnection,
    path: str | os.PathLike[str],
    *,
    schema: str = SCHEMA,
    max_bytes: int = MAX_BYTES,
    progress: runner.Progress | None = None,
) -> Summary:
    """Fill a crawl's tables from the WARC files that a path or a glob names."""
    began = time.monotonic()
    with _clear_errors():
        if not (paths := _local_files(connection, os.fspath(path))):
            raise CrawlError(f"'{os.fspath(path)}' matches no file")
        with _open_store(connection, schema) as store:
            pending, note = runner.run(Import(paths, max_bytes), store, None, progress)
            return Summary(*store.totals(), pending, round(time.monotonic() - began, 3), note)


@contextmanager
def _clear_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.TransactionException as error:
        if "conflict" not in str(error).lower():
            raise _cannot_write(error) from error
        raise CrawlError("an open transaction has changed the crawl's schema. COMMIT or ROLLBACK it first") from error
    except (duckdb.IOException, duckdb.FatalException, duckdb.OutOfMemoryException, OSError) as error:
        raise _cannot_write(error) from error
    except duckdb.Error as error:
        raise CrawlError(str(error).splitlines()[0]) from error


def _cannot_write(error: Exception) -> CrawlError:
    cause = str(error).splitlines()[0]
    return CrawlError(f"cannot store more pages ({cause}). Make room, open the database again and repeat the call")


@contextmanager
def _open_store(connection: duckdb.DuckDBPyConnection, schema: str) -> Iterator[Store]:
    whereabouts = "SELECT system.main.current_database(), system.main.current_transaction_id()"
    first, second = (connection.execute(whereabouts).fetchall()[0] for _ in range(2))
    if first == second:
        raise CrawlError("cannot run in an open transaction, since pages are committed as they come. COMMIT first")
    with connection.cursor() as cursor:
        cursor.execute(f"USE {quote(first[0])}.main")
        store = Store(cursor, schema)
        with store.exclusively():
            yield store


def _read_seeds(connection: duckdb.DuckDBPyConnection, relation: str | None) -> list[str]:
    if relation is None:
        return []
    source = "query" if relation.lstrip().startswith("(") else "query_table"
    sql = f"SELECT seed_table.url::VARCHAR FROM system.main.{source}(?) seed_table WHERE seed_table.url IS NOT NULL"
    return [url for (url,) in connection.execute(sql, [relation]).fetchall()]


def _local_files(connection: duckdb.DuckDBPyConnection, pattern: str) -> list[str]:
    """DuckDB does the looking, so that its settings on file access hold."""
    if "://" in pattern:
        raise CrawlError("a WARC file must be a local file")
    paths = [path for (path,) in connection.execute("FROM system.main.glob(?) ORDER BY ALL", [pattern]).fetchall()]
    for path in paths:  # a match may be a link to somewhere else
        connection.execute("FROM system.main.glob(?)", [glob.escape(os.path.realpath(path))]).fetchall()
    return paths


def _open_warc(connection: duckdb.DuckDBPyConnection, path: str, store: Store) -> WarcWriter:
    _local_files(connection, path)
    return WarcWriter(os.path.expanduser(path), store.state)
