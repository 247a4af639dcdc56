"""Reading and writing a crawl's tables. One thread at a time uses a store.

There is no frontier table: what is left to fetch follows from the seeds, sitemaps, links and redirects that were
committed, so it can never disagree with them.
"""

import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from dbmine_crawler.errors import CrawlError
from dbmine_crawler.links import NAVIGATION, NOFOLLOW, TRAP, Links
from dbmine_crawler.page import Page
from dbmine_crawler.reply import Reply
from dbmine_crawler.tables import TABLES, drop_if_empty, open_schema
from dbmine_crawler.traps import MOST_STEPS

RANKS_A_DEPTH = MOST_STEPS + 1
"""A rank is `depth * RANKS_A_DEPTH + trap_steps`. The best way to a URL is the one of least rank."""

_MANY_PAGES = 10_000
_ARROW = {
    "VARCHAR": pa.large_string(),
    "VARCHAR[]": pa.large_list(pa.large_string()),
    "INTEGER": pa.int32(),
    "BOOLEAN": pa.bool_(),
    "TIMESTAMP": pa.timestamp("us"),
}
_LEADS = f"""
    SELECT url, min(rank) AS rank FROM (
        SELECT url, 0 AS rank FROM {{schema}}.crawl_seeds
        UNION ALL SELECT unnest(pages), {RANKS_A_DEPTH} FROM {{schema}}.crawl_sitemaps
        UNION ALL SELECT redirect_to, depth * {RANKS_A_DEPTH} + trap_steps FROM {{schema}}.pages WHERE error IS NULL
        UNION ALL SELECT canonical, (depth + 1) * {RANKS_A_DEPTH} FROM {{schema}}.pages
            WHERE coalesce(robots, '') NOT LIKE '%nofollow'
        UNION ALL SELECT target, (depth + 1) * {RANKS_A_DEPTH} + if(trap, least(trap_steps + 1, {MOST_STEPS}), 0)
            FROM {{schema}}.links link JOIN {{schema}}.pages page ON page.url = link.source WHERE NOT link.nofollow
    ) WHERE url IS NOT NULL AND rank IS NOT NULL GROUP BY url"""

_INSERT_LINKS = f"""
    INSERT INTO {{schema}}.links BY NAME
    SELECT source, target, anchor, flag & {NOFOLLOW} > 0 AS nofollow, flag & {NAVIGATION} > 0 AS navigation,
           flag & {TRAP} > 0 AS trap
    FROM (
        SELECT source, unnest(string_split(targets, chr(10))) AS target,
               unnest(string_split(anchors, chr(10))) AS anchor, unnest(string_split(flags, ''))::TINYINT AS flag
        FROM __crawl_links WHERE flags <> ''
    )"""

_busy: set[tuple[str, str]] = set()
_busy_lock = threading.Lock()


class SitemapRow(NamedTuple):
    url: str
    fetched_at: int
    error: str | None
    retry: bool
    pages: list[str]
    sitemaps: list[str]


@dataclass
class Batch:
    """What one transaction writes."""

    pages: dict[str, Page] = field(default_factory=dict)
    replaced: list[str] = field(default_factory=list)
    unchanged: dict[str, int] = field(default_factory=dict)  # when each was fetched
    sitemaps: list[SitemapRow] = field(default_factory=list)
    state: dict[str, str | None] = field(default_factory=dict)
    replies: list[Reply] = field(default_factory=list)  # for the WARC file
    size: int = 0


class Store:
    def __init__(self, cursor: duckdb.DuckDBPyConnection, schema: str) -> None:
        self._cursor = cursor
        self._schema, self._path = open_schema(cursor, schema)
        self._interruptible = False
        self.state: dict[str, str] = dict(self.query("SELECT name, value FROM {schema}.crawl_state"))

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """DuckDB keeps other processes out. Two calls in this one would each store every page."""
        key = self._path, self.state.get("id", "")
        with _busy_lock:
            if key in _busy:
                raise CrawlError("another call is writing to this schema. Wait for it, or pass another schema")
            _busy.add(key)
        try:
            yield
        finally:
            _busy.discard(key)

    def drop_if_unused(self) -> None:
        with self.exclusively():
            drop_if_empty(self._cursor, self._schema)

    def query(self, sql: str, **tables: Any) -> list[Any]:
        """Run SQL in which {schema} is the crawl's, and each Arrow table is `__crawl_` plus its name."""
        for name, table in tables.items():
            self._cursor.register(f"__crawl_{name}", table)
        rows = self._cursor.execute(sql.replace("{schema}", self._schema)).fetchall()
        for name in tables:
            self._cursor.unregister(f"__crawl_{name}")
        return rows

    @contextmanager
    def _interruptible_work(self) -> Iterator[None]:
        """Marks work that may be dropped, because the next call would do it again."""
        self._interruptible = True
        try:
            yield
        finally:
            self._interruptible = False

    def interrupt(self) -> None:
        if self._interruptible:
            self._cursor.interrupt()

    def prepare(self, seeds: Iterable[str]) -> None:
        """Note the seeds, and drop the links of pages that the user has deleted to have them fetched again."""
        self._add_seeds(seeds)
        with self._interruptible_work():
            self.query("DELETE FROM {schema}.links WHERE source NOT IN (SELECT url FROM {schema}.pages)")

    def _add_seeds(self, seeds: Iterable[str]) -> None:
        self.query(
            "INSERT INTO {schema}.crawl_seeds BY NAME FROM __crawl_urls ANTI JOIN {schema}.crawl_seeds USING (url)",
            urls=_urls(seeds),
        )

    def write(self, batch: Batch) -> None:
        """Never an UPDATE: after one, DuckDB keeps all new rows in memory until the calling statement has ended."""
        with self._no_merging(), self._transaction():
            self._write(batch)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._cursor.begin()
        try:
            yield
            self._cursor.commit()
        except BaseException:
            with suppress(duckdb.Error):
                self._cursor.rollback()
            raise

    @contextmanager
    def _no_merging(self) -> Iterator[None]:
        """Beside a reader, a checkpoint only appends. Alone, it rewrites up to 122,880 pages into one row group."""
        with self._cursor.cursor() as reader:
            reader.execute(f"BEGIN; FROM {self._schema}.crawl_state").fetchall()
            yield

    def empty_log(self) -> None:
        """Spare a large crawl the merging checkpoint that closing the file would make."""
        if self.query("SELECT count(*) FROM {schema}.pages")[0][0] >= _MANY_PAGES:
            with self._no_merging(), suppress(duckdb.TransactionException):
                self.write(Batch(state={"id": self.state.get("id")}))  # the reader must be older than some commit
                self._cursor.execute("CHECKPOINT")

    def finish(self) -> None:
        """Make the changes that need an UPDATE."""
        self.empty_log()
        self._mark_redirect_loops()
        if self.query("FROM {schema}.crawl_unchanged LIMIT 1"):
            with self._transaction():
                self.query(
                    "UPDATE {schema}.pages page SET fetched_at = seen.fetched_at FROM "
                    "(SELECT url, max(fetched_at) AS fetched_at FROM {schema}.crawl_unchanged GROUP BY url) seen "
                    "WHERE seen.url = page.url AND seen.fetched_at > page.fetched_at"
                )
                self.query("DELETE FROM {schema}.crawl_unchanged")

    def _write(self, batch: Batch) -> None:
        self._delete("pages", "url", batch.replaced)
        self._delete("links", "source", batch.replaced)
        if pages := list(batch.pages.values()):
            self._insert("pages", [[getattr(page, name) for page in pages] for name in TABLES["pages"]])
            packed = zip(*((page.url, *page.links) for page in pages), strict=True)
            self.query(_INSERT_LINKS, links=pa.table(list(map(_texts, packed)), ["source", *Links._fields]))
        self._insert("crawl_unchanged", [list(batch.unchanged), list(batch.unchanged.values())])
        self._delete("crawl_sitemaps", "url", [row.url for row in batch.sitemaps])
        self._insert("crawl_sitemaps", list(zip(*batch.sitemaps, strict=True)))
        self._delete("crawl_state", "name", list(batch.state))
        self._insert("crawl_state", list(zip(*(pair for pair in batch.state.items() if pair[1]), strict=True)))

    def _delete(self, table: str, column: str, values: list[str]) -> None:
        if values:
            self.query(f"DELETE FROM {{schema}}.{table} WHERE {column} IN (FROM __crawl_keys)", keys=_urls(values))

    def _insert(self, table: str, columns: list[Any]) -> None:
        if columns and columns[0]:
            kinds = TABLES[table].items()
            arrays = {name: _column(name, kind, values) for (name, kind), values in zip(kinds, columns, strict=True)}
            self.query(f"INSERT INTO {{schema}}.{table} BY NAME FROM __crawl_rows", rows=pa.table(arrays))

    def chunks(self, sql: str) -> Iterator[list[Any]]:
        """A long result in pieces. Commit nothing until it has been read."""
        with self._interruptible_work():
            self._cursor.execute(sql.replace("{leads}", _LEADS).replace("{schema}", self._schema))
        while rows := self._cursor.fetchmany(10_000):
            yield rows

    def settle_depths(self) -> None:
        """Give each page the depth of the shortest way to it, which a slower host may have shown only later."""
        update = f"""
            UPDATE {{schema}}.pages page SET depth = lead.rank // {RANKS_A_DEPTH} FROM ({_LEADS}) lead
            WHERE lead.url = page.url AND (page.depth IS NULL OR lead.rank // {RANKS_A_DEPTH} < page.depth)"""
        with self._interruptible_work():
            while self.query(update) != [(0,)]:
                pass

    def derive_depths(self, first_pages: list[str]) -> None:
        """An archive names no seeds. Its first page is one, and so is a site's first page that nothing led to."""
        for candidates in first_pages[:1], first_pages[1:]:
            unreached = "SELECT url FROM {schema}.pages SEMI JOIN __crawl_urls USING (url) WHERE depth IS NULL"
            self.settle_depths()
            self._add_seeds(url for (url,) in self.query(unreached, urls=_urls(candidates)))
        self.settle_depths()
        if self.query("UPDATE {schema}.pages SET depth = 1 WHERE depth IS NULL") != [(0,)]:  # as if from a sitemap
            self.settle_depths()

    def _mark_redirect_loops(self) -> None:
        targets = dict(self.query("SELECT url, redirect_to FROM {schema}.pages WHERE redirect_to IS NOT NULL"))
        looping: list[str] = []
        for start in list(targets):
            trail: dict[str, None] = {}
            url = start
            while url in targets:
                trail[url] = None
                url = targets.pop(url)
            if url in trail:
                looping += list(trail)[list(trail).index(url) :]
        if looping:
            self.query(
                "UPDATE {schema}.pages SET error = 'redirect loop' WHERE error IS NULL AND url IN (FROM __crawl_urls)",
                urls=_urls(looping),
            )

    def totals(self) -> tuple[int, int, int]:
        """Pages, links and errors."""
        sql = "SELECT count(*), (SELECT count(*) FROM {schema}.links), count(error) FROM {schema}.pages"
        [(pages, links, errors)] = self.query(sql)
        return pages, links, errors


def _urls(urls: Iterable[str]) -> Any:
    return pa.table({"url": _texts(urls)})


def _texts(values: Iterable[str]) -> Any:
    return pa.array(list(values), pa.large_string())


def _column(name: str, kind: str, values: list[Any]) -> Any:
    if name not in ("text", "html"):
        return pa.array(values, _ARROW[kind])
    # These are valid UTF-8 already. As views, DuckDB reads them where they lie.
    present = pa.array([value is not None for value in values]).buffers()[1]
    pieces = [value or b"" for value in values]
    views = b"".join(
        struct.pack("<i4sii", len(piece), piece[:4], index, 0)
        if len(piece) > 12
        else struct.pack("<i12s", len(piece), piece)
        for index, piece in enumerate(pieces)
    )
    return pa.Array.from_buffers(pa.string_view(), len(values), [present, *map(pa.py_buffer, [views, *pieces])])
